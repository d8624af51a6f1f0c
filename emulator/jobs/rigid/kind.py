# cython: annotation_typing=True
"""The rigid kind: from a request to a shape, and from a placement to a speed."""

from typing import Any, NotRequired, TypedDict, cast

from emulator.cluster.shape import Shape
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.world import World
from emulator.jobs.rigid.models import ModelRates, RigidDeclared
from emulator.jobs.rigid.shapes import ShapeMaker
from emulator.support.saved import Saved
from emulator.traces.rigid import RigidRequest, RigidSpec

_SHAPE_FIELDS = tuple(RigidRequest.__annotations__)
_BEYOND_GPUS = frozenset(_SHAPE_FIELDS) - {"gpus"}


class RigidTruth(TypedDict):
    duration: float
    recorded_start: NotRequired[float]


class Rigid(Kind[Job]):
    """A job runs at the speed of its slowest node. Its spec is a `RigidSpec`."""

    name = "rigid"
    saved = Saved(rebuilt="_shapes _maker _gpu_speeds _models")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._shapes: dict[Any, Shape] = {}
        self._maker = ShapeMaker(world.nodes, world.params)
        cluster = world.params.cluster
        self._models = ModelRates(world)
        self._gpu_speeds = {
            name: cluster.gpu_speed(name) for name in self._maker.gpu_types.values()
        }

    def create(self, spec: RigidSpec) -> Job:
        plain = _BEYOND_GPUS.isdisjoint(spec)
        key = spec["gpus"] if plain else tuple(map(spec.get, _SHAPE_FIELDS))
        shape = self._shapes.get(key)
        if shape is None:
            roles, constraints = self._maker.roles(spec), self._maker.constraints(spec)
            constraints = self._models.narrowed(spec, constraints)
            shape = self._shapes[key] = self.world.shape(roles, constraints)
        return Job(spec, self, shape, spec["duration"])

    def rejection_reason(self, job: Job) -> str | None:
        spec: Any = job.spec
        unrated = self._models.rejection_reason(spec) if "model" in spec else None
        return unrated or self.world.why_unfit(job.shape)

    def declare(self, job: Job) -> RigidDeclared | None:
        spec: Any = job.spec
        return self._models.declared(spec) if self._gpu_speeds or "model" in spec else None

    def truth(self, job: Job) -> RigidTruth:
        spec, truth = cast(RigidSpec, job.spec), RigidTruth(duration=job.work)
        if "recorded_start" in spec:
            truth["recorded_start"] = spec["recorded_start"]
        return truth

    def run(self, job: Job) -> None:
        world: World = self.world
        if "model" in job.spec and (speed := self._models.speed(job)) is not None:
            rate = speed
        elif world.uniform_speed and world.ledger.mixed is None:
            rate = 1.0
        else:
            rate = min([self._speed_on(node, job) for node, _, _ in job.placement])
        if world.network is not None:
            rate *= world.network.rigid_speed(job)
        world.set_rate(job, rate)

    def _speed_on(self, number: int, job: Job) -> float:
        node, speeds = self.world.nodes[number], self._gpu_speeds
        if job.gpus and not node.gpu_counts:
            return node.speed
        # A node's speed includes that of its commonest GPUs, which this job may not use.
        held = self.world.ledger.gpu_types_held(job.id, number) if job.gpus else ()
        own = min([speeds[name] for name in held], default=1.0)
        return node.speed / speeds.get(node.gpu_type or "", 1.0) * own
