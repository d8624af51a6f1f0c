"""The Statsor: a line for each timeslot, a row for each job, and the summary."""

import time
from collections.abc import Callable

from emulator.hub.message import FAILED, HUB, STATSOR, TIMER, Component, Message
from emulator.outputs.figures import Figures
from emulator.outputs.sink import Sink
from emulator.support.data import Data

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
        return self._progress(t)

    def on_reached(self, t: float, payload: Data) -> list[Message]:
        self._sink.flush()
        return [(t, STATSOR, TIMER, "reached", payload), *self._progress(t)]

    def on_end(self, t: float, end: Data) -> list[Message]:
        if self._closed:
            return []
        self._closed = True
        if self._sink.failure and end["status"] != FAILED:
            end = {**end, "status": FAILED, "reason": self._sink.failure}
        summary = self._figures.summary(end, self._clock() - self._began)
        self._sink.close(summary)
        return [(t, STATSOR, HUB, "closed", summary)]

    def _progress(self, t: float) -> list[Message]:
        if (now := self._clock()) - self._reported_at < PROGRESS_SECONDS:
            return []
        self._reported_at = now
        self._sink.flush()
        return [(t, STATSOR, HUB, "progress", {"time": t, **self._figures.progress()})]

    def snapshot(self) -> Data:
        return {"figures": self._figures.snapshot(), "runtime": self._clock() - self._began}

    def restore(self, state: Data) -> None:
        self._figures.restore(state["figures"])
        self._began = self._clock() - state["runtime"]
