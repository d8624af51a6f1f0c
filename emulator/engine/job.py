"""A job as it truly is, on the Progressor's side."""

from functools import cache
from typing import TYPE_CHECKING, Any

from emulator.cluster.shape import Placement, Shape, as_placement
from emulator.engine.lifecycle import HELD, NEW, QUEUED, RUNNING, STALLED, STARTING, Hold, JobState
from emulator.protocol import JobSpec as JobSpec
from emulator.support.data import Data

if TYPE_CHECKING:
    from emulator.engine.kind import Kind


class Job:
    """Work that advances at `rate` until `done` reaches `work`.

    A kind may subclass it with further `__slots__`. A checkpoint holds each slot under its name,
    so each has plain data, apart from those named in `derived`, which `Kind.create` rebuilds.
    """

    __slots__ = (
        "cpu_seconds",
        "cpus",
        "done",
        "gpu_seconds",
        "gpus",
        "hold",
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
        "state",
        "submitted",
        "tasks",
        "timer",
        "wait",
        "work",
    )
    derived = tuple[str, ...]()

    def __init__(self, spec: JobSpec, kind: "Kind[Any]", shape: Shape, work: float) -> None:
        self.spec = spec
        """The job as its workload gave it. Nobody may change it."""
        self.kind = kind
        """The `Kind` that created it."""
        self.shape = shape
        """What it asks for."""
        self.work = work
        """How much there is to do, in a unit of its kind's choice."""
        self.id: str = spec["id"]
        """Its name, which is unique in the run."""
        self.submitted: float = spec["submit"]
        """When it was submitted."""
        self.order = 0
        """Its position among all submissions."""
        self.state: JobState = NEW
        """Where it is in its life. Only the world changes this."""
        self.hold: Hold | None = None
        """Who keeps it from the scheduler. Only the `Census` changes this and `state`."""
        self.placement: Placement = ()
        """Its `(node, role, count)` entries; empty while it waits."""
        self.tasks = 0
        """How many tasks its placement has."""
        self.gpus = self.cpus = 0.0
        """What its placement holds."""
        self.started: float | None = None
        """When it was first placed."""
        self.placed_at: float | None = None
        """When it got its present placement."""
        self.restarts = 0
        """How often it has been placed again after its first start."""
        self.timer = 0
        self.rate = 0.0
        """The work that it does in a second. `World.set_rate` changes it."""
        self.since: float = self.submitted
        """The time up to which `done` and the totals below are counted."""
        self.done: float = 0.0
        """The work done by `since`."""
        self.wait = self.stall_time = self.run_time = 0.0
        """Its seconds with no placement, placed at a rate of 0, and advancing."""
        self.gpu_seconds = self.stalled_gpu_seconds = self.cpu_seconds = 0.0
        """What it has held: GPUs in all, GPUs at a rate of 0, and cores."""

    @property
    def visible(self) -> bool:
        """Whether the scheduler is told of it. `Kind.create` may clear this."""
        return self.hold is None

    @visible.setter
    def visible(self, visible: bool) -> None:
        if self.state is not NEW:
            raise RuntimeError(f"job {self.id} has arrived, so only World.reveal can show it")
        self.hold = None if visible else Hold(self.kind.name, "its kind places it")

    @property
    def delayed(self) -> bool:
        """Whether it is sitting out a start or restart delay."""
        return self.state is STARTING

    def settle(self, now: float) -> None:
        """The former name of `accrue`."""
        self.accrue(now)

    def accrue(self, now: float) -> None:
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
        """The work done by `now`, at its present rate."""
        return self.done + (now - self.since) * self.rate

    def snapshot(self) -> Data:
        job_class: type = type(self)
        state = {name: getattr(self, name) for name in saved_slots(job_class)}
        return {**state, "visible": self.visible, "delayed": self.delayed, "hold": self.hold}

    def restore(self, state: Data) -> None:
        """Take over a snapshot. The job stays NEW until it enters `saved_state`."""
        job_class: type = type(self)
        for name in saved_slots(job_class):
            setattr(self, name, state[name])
        self.placement = as_placement(self.placement)
        if state.get("hold"):
            self.hold = Hold(*state["hold"])
        elif state["visible"] != self.visible:  # version 0.1 did not say who holds it
            self.hold = None if state["visible"] else Hold("holds", "it is held")

    def saved_state(self, state: Data) -> JobState:
        if not self.placement:
            return QUEUED if self.hold is None else HELD
        return STARTING if state["delayed"] else RUNNING if self.rate else STALLED


@cache
def saved_slots(job_class: Any) -> tuple[str, ...]:
    slots = (name for base in job_class.__mro__ for name in getattr(base, "__slots__", ()))
    apart = ("kind", "shape", "state", "hold", *job_class.derived)
    return tuple(name for name in slots if name not in apart)
