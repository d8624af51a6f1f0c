"""Finish-time fairness (Mahajan et al., Themis, NSDI 2020)."""

from collections.abc import Set

from emulator.config.schema import Params
from emulator.engine.abilities import KnowsTimeAlone
from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.support.saved import Nested, Saved
from emulator.support.tally import Tally

_FIGURE = "finish_time_fairness"


class FinishTimeFairness(Service):
    """A job's JCT over its time alone on an equal share of the GPUs. Above 1, sharing hurt it.

    The share is the inverse of the jobs per GPU, averaged over the job's life. The figure is
    given for the jobs of any kind that is a `KnowsTimeAlone`.
    """

    name = _FIGURE
    order = 30
    columns = (_FIGURE,)
    saved = Saved(
        ratios=Nested("_ratios"),
        at_submission="_at_submission",
        counts=["_jobs", "_nodes"],
        contention=["_integral", "_since", "_jobs_per_gpu"],
        rebuilt="_kinds",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._kinds = {n: s for n, s in world.services.items() if isinstance(s, KnowsTimeAlone)}
        self._ratios = Tally()
        self._at_submission: dict[str, float] = {}
        self._jobs = self._nodes = 0
        self._integral = self._since = self._jobs_per_gpu = 0.0

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "application" in fields

    def record_state(self) -> None:
        world = self.world
        if world.census.visible != self._jobs or world.ledger.size != self._nodes:
            self._integral, self._since = self._contention(), world.now
            self._jobs, self._nodes = world.census.visible, world.ledger.size
            self._jobs_per_gpu = self._jobs / max(1.0, world.ledger.capacity("gpu"))

    def job_submitted(self, job: Job) -> None:
        if job.kind.name in self._kinds:
            self._at_submission[job.id] = self._contention()

    def job_ended(self, job: Job, status: str) -> Fields | None:
        before = self._at_submission.pop(job.id, None)
        if before is None or status != COMPLETED:
            return None
        contention = self._contention() - before
        share = (self.world.now - job.submitted) / contention if contention > 0 else 1.0
        ratio = (job.since - job.submitted) / self._kinds[job.kind.name].time_alone(job, share)
        if job.order < self.world.reported:
            self._ratios.add(ratio)
        return {_FIGURE: ratio}

    def summary(self) -> Fields:
        return self._ratios.figures(_FIGURE)

    def _contention(self) -> float:
        """The integral of jobs per GPU from time 0."""
        return self._integral + (self.world.now - self._since) * self._jobs_per_gpu
