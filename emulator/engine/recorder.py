"""What has happened since the Statsor was last told."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.records import (
    AllocationRecord,
    Batch,
    ClusterRecord,
    DecisionRecord,
    JobRecord,
    JournalRecord,
)
from emulator.protocol import Allocate, DecisionExtras, Fields
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved

Values = ParamSpec("Values")
Record = TypeVar("Record")


def _positional(record: Callable[Values, Record]) -> Callable[Values, Record]:
    """A named tuple's constructor without keywords or defaults, at a third of the cost."""
    new_tuple: Callable[..., Record] = tuple.__new__
    return cast("Callable[Values, Record]", lambda *values: new_tuple(record, values))


_job_record = _positional(JobRecord)
_allocation_record = _positional(AllocationRecord)
_decision_record = _positional(DecisionRecord)


class Recorder:
    saved = Saved(
        jobs=Converted("jobs", lambda rows: list(map(JobRecord._make, rows))),
        allocations=Converted("allocations", lambda rows: list(map(AllocationRecord._make, rows))),
        cluster="cluster",
        log="log",
        journal="journal",
    )

    def __init__(self) -> None:
        self._begin()

    def _begin(self) -> None:
        self.jobs: list[JobRecord] = []
        self.allocations: list[AllocationRecord] = []
        self.cluster: list[ClusterRecord] = []
        self.log: list[Data] = []
        self.journal: list[JournalRecord] = []

    def add_job(
        self, job: Job, status: str, finished: float | None, reason: str, extras: Fields | None
    ) -> None:
        record = _job_record(
            job.id,
            job.kind.name,
            status,
            job.submitted,
            job.started,
            finished,
            finished - job.submitted if finished is not None and status == COMPLETED else None,
            job.wait,
            job.run_time,
            job.stall_time,
            job.restarts,
            job.gpu_seconds,
            job.cpu_seconds,
            job.shape.gpus,
            job.shape.id,
            job.spec.get("tenant", ""),
            reason,
            extras,
        )
        self.jobs.append(record)

    def add_allocation(self, time: float, job: Job, cause: str) -> None:
        record = _allocation_record(time, job.id, cause, job.gpus, job.shape.id, job.placement)
        self.allocations.append(record)

    def add_decision(
        self, time: float, number: int, allocate: Allocate, extras: DecisionExtras | None
    ) -> None:
        self.journal.append(_decision_record(time, number, allocate, extras))

    def drain(self) -> Batch:
        """The lists that are not empty. Each starts anew."""
        batch: Batch = {}
        if self.jobs:
            batch["jobs"] = self.jobs
        if self.allocations:
            batch["allocations"] = self.allocations
        if self.cluster:
            batch["cluster"] = self.cluster
        if self.log:
            batch["log"] = self.log
        if self.journal:
            batch["journal"] = self.journal
        self._begin()
        return batch

    def snapshot(self) -> Data:
        return self.saved.export(self)

    def restore(self, state: Data) -> None:
        self.saved.restore(self, state)
