"""The fields of a shared task: in its spec, and on the wire."""

from typing import NotRequired, TypedDict

from emulator.protocol import JobSpec


class TaskFields(TypedDict):
    work: float
    """In seconds on one core of speed 1, as is its `estimate`."""
    application: NotRequired[str]
    deadline: NotRequired[float]
    """In seconds after `submit`."""


class TaskSpec(JobSpec, TaskFields):
    pass


class TaskDeclared(TypedDict):
    application: str
    deadline: float | None
    estimate: float


class CostWeights(TypedDict):
    """A node's label `cost`."""

    per_watt: float
    per_delay: float
    top_speed: float
    effort_price: float
