"""What has happened since the Statsor was last told."""

from emulator.engine.job import Job
from emulator.engine.records import AllocationRecord, Batch, ClusterRecord, JobRecord, JournalRecord
from emulator.protocol import Fields
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved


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
        record = JobRecord(
            job.id,
            job.kind.name,
            status,
            job.submitted,
            job.started,
            finished,
            None if finished is None else finished - job.submitted,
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
        record = AllocationRecord(time, job.id, cause, job.gpus, job.shape.id, job.placement)
        self.allocations.append(record)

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
