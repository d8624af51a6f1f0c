"""The Generator: the workload, handed over in batches."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from emulator.engine.job import JobSpec
from emulator.hub.message import GENERATOR, PROGRESSOR, STATSOR, Component, Message
from emulator.support.data import Data, pack

BATCH = 256


class Generator(Component):
    name = GENERATOR

    def __init__(self, jobs: Callable[[], Iterator[JobSpec]]) -> None:
        super().__init__()
        self._source = jobs
        self._jobs: Iterator[JobSpec] | None = None
        self._ahead: list[JobSpec] = []
        self._handed = 0

    def on_more(self, t: float, payload: None) -> list[Message]:
        if self._jobs is None:
            # A workload repeats itself, so its position is all the state that there is.
            self._jobs = islice(self._source(), self._handed, None)
        batch = self._ahead + list(islice(self._jobs, BATCH + 1 - len(self._ahead)))
        batch, self._ahead = batch[:BATCH], batch[BATCH:]
        self._handed += len(batch)
        following = self._ahead[0]["submit"] if self._ahead else math.inf
        return [(t, GENERATOR, PROGRESSOR, "arrivals", {"jobs": batch, "next": following})]

    def on_checkpoint(self, t: float, states: Data) -> list[Message]:
        return [(t, GENERATOR, STATSOR, "checkpoint", {**states, self.name: pack(self.snapshot())})]

    def snapshot(self) -> Data:
        return {"handed": self._handed}

    def restore(self, state: Data) -> None:
        self._handed = state["handed"]
