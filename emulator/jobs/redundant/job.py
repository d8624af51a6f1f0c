"""A redundant job, and what a model of stragglers must do with its tasks."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from emulator.cluster.ledger import UNLIMITED, Ledger
from emulator.cluster.shape import Shape
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.jobs.redundant.fields import (
    RedundantSpec,
)
from emulator.support.saved import Stateful

PRIMARY, REDUNDANT = "worker", "redundant"
"""The roles of the first k tasks and of the others."""


class RedundantJob(Job):
    """`work` is the base duration, and `done` the time for which the job has run."""

    __slots__ = (
        "cancelled",
        "launched",
        "launched_at",
        "missing",
        "relaunch_after",
        "saved",
        "states",
        "task_cpus",
    )
    if TYPE_CHECKING:
        spec: RedundantSpec

    def __init__(self, spec: RedundantSpec, kind: Kind[Any], shape: Shape) -> None:
        Job.__init__(self, spec, kind, shape, spec["base_duration"])
        self.task_cpus = spec["task_cpus"]
        self.missing = spec["tasks"]
        """How many more results it needs."""
        self.states: list[Any] = []
        """While it runs, the model's state of each task in the placement."""
        self.saved: list[float] | None = None
        """While it is stopped, the seconds of work left in each task; 0 in those that are done."""
        self.launched = 0
        self.launched_at = 0.0
        self.relaunch_after = math.inf
        """Seconds from `launched_at` until its unfinished tasks start afresh."""
        self.cancelled = 0.0
        """Core-seconds spent on tasks that gave no result."""

    @property
    def needed(self) -> int:
        """The fewest tasks that it can go on with. A launch always takes k."""
        return self.missing if self.states else self.spec["tasks"]


class StragglerModel(Stateful, ABC):
    """Keeps `job.states`, and knows when a task ends."""

    @abstractmethod
    def launch(self, job: RedundantJob) -> float:
        """Start a task for each entry of the placement, the first ones from `job.saved`.

        Returns `next_end`.
        """

    @abstractmethod
    def next_end(self, job: RedundantJob) -> float:
        """When the job's next task ends, or inf if that is not known yet."""

    @abstractmethod
    def work_left(self, job: RedundantJob, nodes: list[int]) -> list[float]:
        """The seconds of work left in each task. They run on `nodes`."""

    def speeds_changed(self, job: RedundantJob) -> None:
        """One of the job's nodes has a new speed."""


def reserved_fraction(ledger: Ledger, node: int, apart_from: int = 0) -> float:
    """The share of a node's cores that is reserved, `apart_from` so many millionths."""
    pool = ledger.pools.get("cpu")
    if pool is None or not 0 < pool.capacity[node] < UNLIMITED:
        return 0.0
    return 1 - (pool.free[node] + apart_from) / pool.capacity[node]
