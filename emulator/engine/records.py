"""What has happened since the Statsor was last told."""

from typing import Any

from emulator.cluster.shape import Placement
from emulator.engine.job import Job
from emulator.support.data import Data, attributes, set_attributes

COMPLETED, UNFINISHED, REJECTED = "completed", "unfinished", "rejected"

JOB_COLUMNS = (
    "id",
    "kind",
    "status",
    "submitted",
    "started",
    "finished",
    "jct",
    "wait",
    "run_time",
    "stall_time",
    "restarts",
    "gpu_seconds",
    "cpu_seconds",
    "gpus",
    "shape",
    "tenant",
    "reason",
)
ALLOCATION_COLUMNS = ("time", "job", "cause", "gpus", "shape", "placement")
_LISTS = ("jobs", "allocations", "cluster", "log", "journal")


class Records:
    def __init__(self) -> None:
        self.jobs: list[tuple[Any, ...]] = []
        """The values of `JOB_COLUMNS`, then a dict of further columns or None."""
        self.allocations: list[tuple[float, str, str, float, int, Placement]] = []
        self.cluster: list[Data] = []
        self.log: list[Data] = []
        self.journal: list[tuple[Any, ...]] = []

    def add_job(
        self, job: Job, status: str, finished: float | None, reason: str, extras: Data | None
    ) -> None:
        self.jobs.append(
            (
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
        )

    def drain(self) -> Data:
        """The lists that are not empty, by name; each starts anew."""
        drained = {name: rows for name, rows in self.snapshot().items() if rows}
        for name in drained:
            setattr(self, name, [])
        return drained

    def snapshot(self) -> Data:
        return attributes(self, _LISTS)

    def restore(self, state: Data) -> None:
        set_attributes(self, state)
