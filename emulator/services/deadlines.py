"""Deadlines, for jobs of every kind. They are counted, and nothing enforces them."""

from collections.abc import Set

from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED, UNFINISHED
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.services.measuring import MeasureParams
from emulator.support.saved import Saved

_ROUNDING = 1e-6
"""Seconds by which a job may miss its deadline through rounding alone."""


class Deadlines(Service):
    """A job meets its deadline by completing in time. One that is rejected or stopped misses it.

    A job that is unfinished at the run's end counts only if its deadline has passed.
    """

    name = "deadlines"
    order = 130
    columns = ("deadline", "missed_deadline")
    saved = Saved(counts=["_decided", "_met"], missed_some="_missed_some", rebuilt="_window")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._window = world.params.section(MeasureParams)
        self._decided = self._met = 0
        self._missed_some = False

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "deadline" in fields

    def start(self) -> None:
        # A checkpoint of version 0.1 has no count of the jobs that had ended by then.
        self._missed_some = self.world.submitted > len(self.world.jobs)

    def annotate(self, job: Job) -> Fields | None:
        return {"deadline": job.spec["deadline"]} if "deadline" in job.spec else None

    def job_ended(self, job: Job, status: str) -> Fields | None:
        if (deadline := job.spec.get("deadline")) is None:
            return None
        late = job.since - job.submitted > deadline + _ROUNDING
        missed = None if status == UNFINISHED and not late else int(late or status != COMPLETED)
        measured = job.order < self.world.reported and self._window.covers(job.submitted)
        if measured and missed is not None:
            self._decided += 1
            self._met += not missed
        if "missed_deadline" in job.kind.columns:
            return None
        return {"deadline": float(deadline), "missed_deadline": missed}

    def summary(self) -> Fields:
        if self._missed_some:
            return {}
        share = round(self._met / self._decided, 6) if self._decided else None
        return {"deadlines": self._decided, "deadlines_met": self._met, "deadline_met_share": share}
