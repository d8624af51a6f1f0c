# cython: annotation_typing=True
"""Rigid jobs: a fixed size for a fixed duration."""

from typing import Any

from emulator.cluster.shape import Shape, role
from emulator.engine.job import Job, JobSpec
from emulator.engine.kind import Kind
from emulator.engine.world import World
from emulator.services.quotas.params import QuotaParams
from emulator.support.data import Data
from emulator.traces.rigid import TOTALS, task_count

_CONSTRAINTS = ("max_nodes", "gpu_types", "exclusive")
_SHAPE_FIELDS = (*TOTALS.values(), *_CONSTRAINTS, "tasks")
_BEYOND_GPUS = frozenset(_SHAPE_FIELDS[1:])


class Rigid(Kind[Job]):
    """A spec has `duration` and totals for the job: `gpus`, `cpus`, `mem`, `bw`.

    It may have `max_nodes`, `exclusive`, and `gpu_types` (alternatives joined by `|`).
    The totals are split evenly over `tasks` workers: by default one a GPU, or else one a core.
    """

    name = "rigid"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._shapes: dict[Any, Shape] = {}
        params = world.params
        self._spellings = {n.gpu_type.lower(): n.gpu_type for n in world.nodes if n.gpu_type}
        self._gpu_speeds = {t: params.cluster.gpu_speed(t) for t in self._spellings.values()}
        self._quotas = params.section(QuotaParams) if params.has(QuotaParams) else None

    def create(self, spec: JobSpec) -> Job:
        plain = _BEYOND_GPUS.isdisjoint(spec)
        key = spec["gpus"] if plain else tuple(map(spec.get, _SHAPE_FIELDS))
        shape = self._shapes.get(key)
        if shape is None:
            shape = self._shapes[key] = self._shape(spec)
        return Job(spec, self, shape, spec["duration"])

    def declare(self, job: Job) -> Data | None:
        if (quotas := self._quotas) is None:
            return None
        quota = quotas.tenants.get(job.spec.get("tenant", ""), quotas.default)
        return None if quota is None else {"quota": {quotas.resource: quota}}

    def truth(self, job: Job) -> Data:
        if "recorded_start" in job.spec:
            return {"duration": job.work, "recorded_start": job.spec["recorded_start"]}
        return {"duration": job.work}

    def run(self, job: Job) -> None:
        world: World = self.world
        if world.uniform_speed:
            world.set_rate(job, 1.0)
        elif job.gpus:
            world.set_rate(job, world.speed(job.placement))
        else:  # a node's speed includes that of its GPUs, which this job does not use
            nodes = (world.nodes[node] for node, _, _ in job.placement)
            speeds = self._gpu_speeds
            world.set_rate(job, min(n.speed / speeds.get(n.gpu_type or "", 1.0) for n in nodes))

    def _shape(self, spec: JobSpec) -> Shape:
        tasks = task_count(spec)
        demand = {}
        for resource, field in TOTALS.items():
            if amount := spec.get(field, 0) / tasks:
                demand[resource] = int(amount) if amount.is_integer() else amount
        constraints = {name: spec[name] for name in _CONSTRAINTS if spec.get(name)}
        if "gpu_types" in constraints:
            types = constraints["gpu_types"].split("|")
            constraints["gpu_types"] = sorted({self._spellings.get(t.lower(), t) for t in types})
        if constraints.get("max_nodes", 0) >= tasks:
            del constraints["max_nodes"]  # it cannot bind, and plain shapes are placed faster
        return self.world.shape({"worker": role(demand, tasks, tasks, tasks)}, constraints)
