"""The Statsor: a line for each timeslot, a row for each job, and the summary."""

import time
from collections.abc import Callable
from contextlib import suppress

from emulator.engine.records import Batches, CommandRecord, RunEnd, with_named_rows
from emulator.hub.message import CLIENT, FAILED, HUB, STATSOR, TIMER, Component, Message
from emulator.hub.payloads import Status
from emulator.hub.requests import Replies
from emulator.outputs.figures import Figures
from emulator.outputs.sink import Sink
from emulator.protocol import Checkpoint, End, Finished, Reached
from emulator.support.data import Data, pack
from emulator.support.errors import RunError
from emulator.support.saved import Nested, Saved

PROGRESS_SECONDS = 0.1


class Statsor(Component):
    name = STATSOR
    saved = Saved(
        figures=Nested("_figures"), by_hand="_began", rebuilt="_sink _clock _reported_at _closed"
    )

    def __init__(
        self, figures: Figures, sink: Sink, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__()
        self._figures, self._sink, self._clock = figures, sink, clock
        self._began = self._reported_at = clock()
        self._closed = False

    def on_records(self, t: float, records: Batches) -> list[Message]:
        for batch in map(with_named_rows, records["batches"]):
            self._sink.write(batch)
            self._figures.add_jobs(batch.get("jobs", ()))
            if slot := batch.get("slot"):
                now = self._clock()
                lag = 0.0
                if pace := records["pace"]:
                    wall, emulated, speed = pace
                    lag = max(0.0, now - wall - (slot["time"] - emulated) / speed)
                self._sink.write_slot(self._figures.slot_line(slot, now - self._began, lag))
        self._sink.publish_slots()
        if self._clock() - self._reported_at < PROGRESS_SECONDS:
            return []
        last = self._figures.last_slot
        return [self._report(t, {"running": last["running"], "backlog": last["backlog"]})]

    def on_reached(self, t: float, reached: Reached) -> list[Message]:
        status: Status = {
            "next": reached["next"],
            "round": reached["round"],
            "running": reached["running"],
            "backlog": reached["backlog"],
            "resting": "resting" in reached,
        }
        return [self._report(t, status), (t, STATSOR, TIMER, "reached", reached)]

    def on_replies(self, t: float, replies: Replies) -> list[Message]:
        """A command is acknowledged only once it is in the journal, after all that led up to it."""
        if self._closed or self._sink.failure:
            return []
        if record := replies["record"]:
            self._sink.write_commands(CommandRecord(*record))
        else:
            self._sink.flush()  # a job that is missing from the queue then has its row
        return [(t, STATSOR, CLIENT, "replies", Replies(replies=replies["replies"], record=None))]

    def on_checkpoint(self, t: float, states: Checkpoint) -> list[Message]:
        if self._closed:
            return []
        self._sink.save({**states, "time": t, "statsor": pack(self.snapshot())})
        reached = Reached(
            next=states["next"],
            round=states["round"],
            running=states["running"],
            backlog=states["backlog"],
            saved=True,
        )
        return [(t, STATSOR, TIMER, "reached", reached)]

    def on_end(self, t: float, end: RunEnd) -> list[Message]:
        if self._closed:
            return []
        self._closed = True
        if "batches" in end:
            with suppress(RunError):  # the sink remembers it, and the summary is still worth trying
                self.on_records(t, {"batches": end["batches"], "pace": end.get("pace")})
        if self._sink.failure and end["status"] != FAILED:
            end = {**end, "status": FAILED, "reason": self._sink.failure}
        summary = self._figures.summary(end, self._clock() - self._began)
        self._sink.close(summary)
        untold = end.get("untold") or Finished(finished=[], finished_at=[])
        last: End = {"summary": summary, **untold}
        return [(t, STATSOR, HUB, "closed", last)]

    def _report(self, t: float, status: Status) -> Message:
        self._reported_at = self._clock()
        self._sink.flush()
        whole: Status = {**status, "time": t, "accounted": self._figures.accounted}
        return (t, STATSOR, HUB, "status", whole)

    def snapshot(self) -> Data:
        return {**super().snapshot(), "runtime": self._clock() - self._began}

    def restore(self, state: Data) -> None:
        super().restore(state)
        self._began = self._clock() - state["runtime"]
