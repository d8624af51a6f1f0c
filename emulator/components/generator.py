"""The Generator: the workload, handed over in batches."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from emulator.hub.message import GENERATOR, PROGRESSOR, STATSOR, Component, Message
from emulator.hub.payloads import Arrivals
from emulator.protocol import Checkpoint, JobSpec
from emulator.support.data import pack
from emulator.support.saved import Saved

BATCH = 256


class Generator(Component):
    name = GENERATOR
    saved = Saved(handed="_handed", rebuilt="_source _jobs _ahead")

    def __init__(self, jobs: Callable[[], Iterator[JobSpec]]) -> None:
        super().__init__()
        self._source = jobs
        self._jobs: Iterator[JobSpec] | None = None
        self._ahead: list[JobSpec] = []
        self._handed = 0

    def on_more(self, t: float, payload: None) -> list[Message]:
        if self._jobs is None:
            # A workload yields the same jobs each time, so a restored run skips those handed over.
            self._jobs = islice(self._source(), self._handed, None)
        batch = self._ahead + list(islice(self._jobs, BATCH + 1 - len(self._ahead)))
        batch, self._ahead = batch[:BATCH], batch[BATCH:]
        self._handed += len(batch)
        following = self._ahead[0]["submit"] if self._ahead else math.inf
        return [(t, GENERATOR, PROGRESSOR, "arrivals", Arrivals(jobs=batch, next=following))]

    def on_checkpoint(self, t: float, states: Checkpoint) -> list[Message]:
        more: Checkpoint = {**states, "generator": pack(self.snapshot())}
        return [(t, GENERATOR, STATSOR, "checkpoint", more)]
