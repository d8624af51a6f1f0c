# cython: annotation_typing=True
"""A rigid job's slowdown and bounded slowdown (Feitelson et al., JSSPP 1997)."""

from collections.abc import Set

from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.services.measuring import MeasureParams
from emulator.support.saved import Nested, Saved
from emulator.support.tally import Tally

_BATCH = 1024


class Slowdowns(Service):
    """The JCT over the job's `duration`. Bounded, it is at least 1, and a short job's is capped."""

    name = "slowdowns"
    order = 120
    columns: tuple[str, ...] = ("slowdown", "bounded_slowdown")
    saved = Saved(
        plain=Nested("_plain"),
        bounded=Nested("_bounded"),
        pending=["_plain_values", "_bounded_values"],
        missed_some="_missed_some",
        rebuilt="columns _start _end _floor",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        window = world.params.section(MeasureParams)
        self._start, self._end, self._floor = window.start, window.end, window.slowdown_floor
        self._plain, self._bounded = Tally(), Tally()
        self._plain_values: list[float] = []
        self._bounded_values: list[float] = []
        """These two go to the tallies in batches, since a call for each job is costly."""
        self._missed_some = False
        if "rigid" not in world.services:
            self.columns = ()

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "duration" in fields

    def start(self) -> None:
        # A checkpoint of version 0.1 has no slowdowns of the jobs that had ended by then.
        self._missed_some = self.world.submitted > len(self.world.jobs)

    def job_ended(self, job: Job, status: str) -> Fields | None:
        if status != COMPLETED or job.kind.name != "rigid" or not job.work:
            return None
        jct = job.since - job.submitted
        plain, bounded = jct / job.work, max(1.0, jct / max(job.work, self._floor))
        if self._start <= job.submitted < self._end and job.order < self.world.reported:
            self._plain_values.append(plain)
            self._bounded_values.append(bounded)
            if len(self._plain_values) == _BATCH:
                self._tally()
        return {"slowdown": plain, "bounded_slowdown": bounded}

    def summary(self) -> Fields:
        if self._missed_some or not self.columns:
            return {}
        self._tally()
        return self._plain.figures("slowdown") | self._bounded.figures("bounded_slowdown")

    def _tally(self) -> None:
        self._plain.extend(self._plain_values)
        self._bounded.extend(self._bounded_values)
        self._plain_values, self._bounded_values = [], []
