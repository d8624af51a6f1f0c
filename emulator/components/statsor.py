"""The Statsor: a line for each timeslot, a row for each job, and the summary."""

import time
from collections.abc import Callable
from contextlib import suppress

from emulator.hub.message import FAILED, HUB, STATSOR, TIMER, Component, Message
from emulator.outputs.figures import Figures
from emulator.outputs.sink import Sink
from emulator.support.data import Data, pack
from emulator.support.errors import RunError

PROGRESS_SECONDS = 0.1


class Statsor(Component):
    name = STATSOR

    def __init__(
        self, figures: Figures, sink: Sink, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__()
        self._figures, self._sink, self._clock = figures, sink, clock
        self._began = self._reported_at = clock()
        self._closed = False

    def on_records(self, t: float, records: Data) -> list[Message]:
        for batch in records["batches"]:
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
        return [self._report(t, self._figures.progress())]

    def on_reached(self, t: float, reached: Data) -> list[Message]:
        status = self._figures.progress() | reached
        return [self._report(t, status), (t, STATSOR, TIMER, "reached", reached)]

    def on_checkpoint(self, t: float, states: Data) -> list[Message]:
        if self._closed:
            return []
        self._sink.save({**states, "time": t, self.name: pack(self.snapshot())})
        return [(t, STATSOR, TIMER, "reached", {"next": states["next"], "saved": True})]

    def on_end(self, t: float, end: Data) -> list[Message]:
        if self._closed:
            return []
        self._closed = True
        if "batches" in end:
            with suppress(RunError):  # the sink remembers it, and the summary is still worth trying
                self.on_records(t, end)
        if self._sink.failure and end["status"] != FAILED:
            end = {**end, "status": FAILED, "reason": self._sink.failure}
        summary = self._figures.summary(end, self._clock() - self._began)
        self._sink.close(summary)
        return [(t, STATSOR, HUB, "closed", summary)]

    def _report(self, t: float, status: Data) -> Message:
        self._reported_at = self._clock()
        self._sink.flush()
        return (t, STATSOR, HUB, "status", {**status, "time": t})

    def snapshot(self) -> Data:
        return {"figures": self._figures.snapshot(), "runtime": self._clock() - self._began}

    def restore(self, state: Data) -> None:
        self._figures.restore(state["figures"])
        self._began = self._clock() - state["runtime"]
