"""What a rigid job asks for, which most trace formats and the rigid kind agree on."""

import math
from typing import NotRequired, TypedDict, cast

from emulator.protocol import JobSpec

TOTALS = {"gpu": "gpus", "cpu": "cpus", "mem": "mem", "bw": "bw"}
"""For each resource, the field that has the job's total of it."""


class RigidRequest(TypedDict, total=False):
    """Totals for the whole job, which are split evenly over its tasks."""

    gpus: float
    cpus: float
    mem: float
    bw: float
    tasks: int
    """Left out, one a GPU, or else one a core."""
    max_nodes: int
    gpu_types: str
    """Alternatives, joined by `|`."""
    exclusive: bool


class RigidSpec(JobSpec, RigidRequest):
    """A rigid job: a `JobSpec` with `gpus`, and any other of its columns in the project's CSV."""

    duration: float
    """Its run time on nodes of speed 1."""
    recorded_start: NotRequired[float]
    """When it really started, on the same clock as `submit`."""


def total_of(request: RigidRequest, resource: str) -> float:
    return cast(float, request.get(TOTALS[resource], 0))


def task_count(request: RigidRequest) -> int:
    return request.get("tasks") or math.ceil(request.get("gpus") or request.get("cpus") or 1)
