"""Finish-time fairness (Mahajan et al., Themis, NSDI 2020)."""

from collections.abc import Set

from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.records import COMPLETED
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.support.data import Data
from emulator.support.tally import Tally

_FIGURE = "finish_time_fairness"


class FinishTimeFairness(Service):
    """A job's JCT over its time alone on an equal share of the GPUs. Above 1, sharing hurt it.

    The share is the inverse of the jobs per GPU, averaged over the job's life. The figure is
    given for the jobs of any kind that has a method `time_alone(job, share)`.
    """

    name = _FIGURE
    order = 30
    columns = (_FIGURE,)

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._ratios = Tally()
        self._at_submission: dict[str, float] = {}
        self._jobs = self._nodes = 0
        self._integral = self._since = self._jobs_per_gpu = 0.0

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "application" in fields

    def settle(self) -> None:
        world = self.world
        if world.visible != self._jobs or world.ledger.size != self._nodes:
            self._integral, self._since = self._contention(), world.now
            self._jobs, self._nodes = world.visible, world.ledger.size
            self._jobs_per_gpu = self._jobs / max(1.0, world.ledger.capacity("gpu"))

    def job_submitted(self, job: Job) -> None:
        if hasattr(job.kind, "time_alone"):
            self._at_submission[job.id] = self._contention()

    def job_ended(self, job: Job, status: str) -> Data | None:
        before = self._at_submission.pop(job.id, None)
        time_alone = getattr(job.kind, "time_alone", None)
        if before is None or time_alone is None or status != COMPLETED:
            return None
        contention = self._contention() - before
        share = (self.world.now - job.submitted) / contention if contention > 0 else 1.0
        ratio = (job.since - job.submitted) / time_alone(job, share)
        if job.order < self.world.reported:
            self._ratios.add(ratio)
        return {_FIGURE: ratio}

    def summary(self) -> Data:
        return self._ratios.figures(_FIGURE)

    def _contention(self) -> float:
        """The integral of jobs per GPU from time 0."""
        return self._integral + (self.world.now - self._since) * self._jobs_per_gpu

    def snapshot(self) -> Data:
        return {
            "ratios": self._ratios.snapshot(),
            "at_submission": self._at_submission,
            "counts": [self._jobs, self._nodes],
            "contention": [self._integral, self._since, self._jobs_per_gpu],
        }

    def restore(self, state: Data) -> None:
        self._ratios.restore(state["ratios"])
        self._at_submission = state["at_submission"]
        self._jobs, self._nodes = state["counts"]
        self._integral, self._since, self._jobs_per_gpu = state["contention"]
