"""Rigid jobs: a fixed size for a fixed duration."""

import math
from typing import Any

from emulator.cluster.job import Job, JobSpec
from emulator.cluster.kind import Kind
from emulator.cluster.shape import Shape, role
from emulator.cluster.world import World
from emulator.support.data import Data

_TOTALS = {"gpu": "gpus", "cpu": "cpus", "mem": "mem", "bw": "bw"}
_CONSTRAINTS = ("max_nodes", "gpu_types", "exclusive")
_SHAPE_FIELDS = (*_TOTALS.values(), *_CONSTRAINTS)


class Rigid(Kind[Job]):
    """A spec has `duration` and totals for the job: `gpus`, `cpus`, `mem`, `bw`.

    It may have `max_nodes`, `exclusive`, and `gpu_types` (alternatives joined by `|`).
    The job is one `worker` a GPU, or with no GPUs one a core; the totals are split evenly.
    """

    name = "rigid"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._shapes: dict[tuple[Any, ...], Shape] = {}

    def create(self, spec: JobSpec) -> Job:
        key = tuple(map(spec.get, _SHAPE_FIELDS))
        shape = self._shapes.get(key)
        if shape is None:
            shape = self._shapes[key] = self._shape(spec)
        return Job(spec, self, shape, spec["duration"])

    def truth(self, job: Job) -> Data:
        return {"duration": job.work}

    def _shape(self, spec: JobSpec) -> Shape:
        tasks = max(1, math.ceil(spec.get("gpus") or spec.get("cpus") or 1))
        demand = {}
        for resource, field in _TOTALS.items():
            if amount := spec.get(field, 0) / tasks:
                demand[resource] = int(amount) if amount.is_integer() else amount
        constraints = {name: spec[name] for name in _CONSTRAINTS if spec.get(name)}
        if "gpu_types" in constraints:
            constraints["gpu_types"] = sorted(constraints["gpu_types"].split("|"))
        return self.world.shape({"worker": role(demand, tasks, tasks, tasks)}, constraints)


KIND = Rigid
