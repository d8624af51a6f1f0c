# cython: annotation_typing=True
"""The rigid kind: from a request to a shape, and from a placement to a speed."""

from typing import Any, NotRequired, TypedDict, cast

from emulator.cluster.shape import Shape, role
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.world import World
from emulator.protocol import ConstraintsDescription
from emulator.support.saved import Saved
from emulator.traces.rigid import TOTALS, RigidSpec, task_count, total_of

_CONSTRAINTS = ("max_nodes", "gpu_types", "exclusive")
_SHAPE_FIELDS = (*TOTALS.values(), *_CONSTRAINTS, "tasks")
_BEYOND_GPUS = frozenset(_SHAPE_FIELDS[1:])


class RigidTruth(TypedDict):
    duration: float
    recorded_start: NotRequired[float]


class Rigid(Kind[Job]):
    """A job runs at the speed of its slowest node. Its spec is a `RigidSpec`."""

    name = "rigid"
    saved = Saved(rebuilt="_shapes _spellings _gpu_speeds")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._shapes: dict[Any, Shape] = {}
        params = world.params
        self._spellings = {n.gpu_type.lower(): n.gpu_type for n in world.nodes if n.gpu_type}
        self._gpu_speeds = {t: params.cluster.gpu_speed(t) for t in self._spellings.values()}

    def create(self, spec: RigidSpec) -> Job:
        plain = _BEYOND_GPUS.isdisjoint(spec)
        key = spec["gpus"] if plain else tuple(map(spec.get, _SHAPE_FIELDS))
        shape = self._shapes.get(key)
        if shape is None:
            shape = self._shapes[key] = self._shape(spec)
        return Job(spec, self, shape, spec["duration"])

    def truth(self, job: Job) -> RigidTruth:
        spec, truth = cast(RigidSpec, job.spec), RigidTruth(duration=job.work)
        if "recorded_start" in spec:
            truth["recorded_start"] = spec["recorded_start"]
        return truth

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

    def _shape(self, spec: RigidSpec) -> Shape:
        tasks = task_count(spec)
        demand: dict[str, float] = {}
        for resource in TOTALS:
            if amount := total_of(spec, resource) / tasks:
                demand[resource] = int(amount) if amount.is_integer() else amount
        constraints: ConstraintsDescription = {}
        # A limit that cannot bind is left out, because plain shapes are placed faster.
        if 0 < spec.get("max_nodes", 0) < tasks:
            constraints["max_nodes"] = spec["max_nodes"]
        if spec.get("gpu_types"):
            types = spec["gpu_types"].split("|")
            constraints["gpu_types"] = sorted({self._spellings.get(t.lower(), t) for t in types})
        if spec.get("exclusive"):
            constraints["exclusive"] = True
        return self.world.shape({"worker": role(demand, tasks, tasks, tasks)}, constraints)
