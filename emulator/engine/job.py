"""A job as it truly is, on the Progressor's side."""

from functools import cache
from typing import TYPE_CHECKING, Any

from emulator.cluster.shape import Placement, Shape, as_placement
from emulator.support.data import Data, attributes, set_attributes

if TYPE_CHECKING:
    from emulator.engine.kind import Kind

JobSpec = Data
"""A job as a workload gives it: `id`, `kind`, `submit`, and the fields of its kind.

`tenant`, `priority` and `estimate` are optional for every kind.
"""


class Job:
    """Work that advances at `rate` until `done` reaches `work`.

    A kind may subclass it with further `__slots__`. Snapshots save every slot, so each holds
    plain data, apart from those named in `derived`, which `Kind.create` rebuilds.
    """

    __slots__ = (
        "cpu_seconds",
        "cpus",
        "delayed",
        "done",
        "gpu_seconds",
        "gpus",
        "id",
        "kind",
        "order",
        "placed_at",
        "placement",
        "rate",
        "restarts",
        "run_time",
        "shape",
        "since",
        "spec",
        "stall_time",
        "stalled_gpu_seconds",
        "started",
        "submitted",
        "tasks",
        "timer",
        "visible",
        "wait",
        "work",
    )
    derived = tuple[str, ...]()

    def __init__(self, spec: JobSpec, kind: "Kind[Any]", shape: Shape, work: float) -> None:
        self.spec = spec
        self.kind = kind
        self.shape = shape
        self.work = work
        self.id: str = spec["id"]
        self.submitted: float = spec["submit"]
        self.order = 0
        """Its position among all submissions."""
        self.visible = True
        """Whether the scheduler is told of it."""
        self.placement: Placement = ()
        self.tasks = 0
        self.gpus = self.cpus = 0.0
        self.started: float | None = None
        self.placed_at: float | None = None
        self.restarts = 0
        self.delayed = False
        """Whether it is sitting out a start or restart delay."""
        self.timer = 0
        self.rate = 0.0
        self.since: float = self.submitted
        """The time up to which `done` and the totals below are counted."""
        self.done: float = 0.0
        self.wait = self.stall_time = self.run_time = 0.0
        self.gpu_seconds = self.stalled_gpu_seconds = self.cpu_seconds = 0.0

    def settle(self, now: float) -> None:
        """Bring `done` and the totals up to `now`."""
        elapsed = now - self.since
        if not elapsed:
            return
        self.since = now
        if not self.placement:
            self.wait += elapsed
            return
        if self.rate:
            self.run_time += elapsed
            self.done += elapsed * self.rate
        else:
            self.stall_time += elapsed
            self.stalled_gpu_seconds += elapsed * self.gpus
        self.gpu_seconds += elapsed * self.gpus
        self.cpu_seconds += elapsed * self.cpus

    def done_at(self, now: float) -> float:
        return self.done + (now - self.since) * self.rate

    def snapshot(self) -> Data:
        job_class: type = type(self)
        return attributes(self, _saved_slots(job_class))

    def restore(self, state: Data) -> None:
        set_attributes(self, state)
        self.placement = as_placement(self.placement)


@cache
def _saved_slots(job_class: Any) -> tuple[str, ...]:
    slots = (name for base in job_class.__mro__ for name in getattr(base, "__slots__", ()))
    return tuple(name for name in slots if name not in ("kind", "shape", *job_class.derived))
