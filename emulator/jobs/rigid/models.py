"""The speed of a rigid job by its model and the type of its GPUs."""

from typing import NotRequired, TypedDict, cast

from emulator.cluster.mixed_nodes import type_held
from emulator.engine.job import Job
from emulator.engine.world import World
from emulator.jobs.rigid.params import ModelParams
from emulator.jobs.rigid.throughputs import Throughputs, table_file, throughputs
from emulator.protocol import ConstraintsDescription
from emulator.support.errors import InputError, excerpt
from emulator.traces.rigid import RigidSpec

Rates = dict[str, float]
"""The seconds of a job's `duration` that it does in a second, on each of the cluster's types."""


class RigidDeclared(TypedDict):
    model: NotRequired[str]
    rates: NotRequired[Rates]


class ModelRates:
    """A job with rates holds one type at a time. Any other follows `cluster.gpu_speeds`."""

    def __init__(self, world: World) -> None:
        self._world, params = world, world.params
        self._types = list(dict.fromkeys(name for node in world.nodes for name in node.gpu_types))
        self._gpu_speeds = {name: params.cluster.gpu_speed(name) for name in self._types}
        settings = params.section(ModelParams)
        self._given = {model: self._checked(model, own) for model, own in settings.rates.items()}
        self._table: Throughputs | None = None
        if settings.catalogue:
            if params.workload.profiles and not table_file(params):
                raise params.error("workload.profiles", "should be Gavel's JSON file, not a folder")
            self._table = throughputs(params)
            if lack := self._lack(self._table.types):
                raise InputError(f"{self._table.source}: line 1: {lack}")
        self._known: dict[tuple[str, float], Rates | None] = {}

    def rates(self, spec: RigidSpec) -> Rates | None:
        if "model" not in spec or not spec["gpus"]:
            return None
        key = spec["model"], spec["gpus"]
        if key not in self._known:
            self._known[key] = self._given.get(key[0]) or self._from_table(*key)
        return self._known[key]

    def narrowed(self, spec: RigidSpec, asked: ConstraintsDescription) -> ConstraintsDescription:
        """The job's constraints, with one type at a time of those that it can run on."""
        if (rates := self.rates(spec)) is None or len(rates) == 1:
            return asked
        usable = [name for name in asked.get("gpu_types", rates) if rates.get(name)]
        return {**asked, "gpu_types": usable, "one_gpu_type": True} if usable else asked

    def rejection_reason(self, spec: RigidSpec) -> str | None:
        if "model" not in spec or not spec["gpus"] or not (self._given or self._table):
            return None
        if (rates := self.rates(spec)) is None:
            unknown = self._table and self._table.why_unknown(spec["model"], spec["gpus"])
            return unknown or f"models.rates has no model {excerpt(spec['model'])}"
        asked = spec.get("gpu_types", "").lower().split("|")
        if any(rate and (name.lower() in asked or asked == [""]) for name, rate in rates.items()):
            return None
        return f"{spec['model']} has no rate above 0 on any type of GPU that the job accepts"

    def declared(self, spec: RigidSpec) -> RigidDeclared | None:
        declared: RigidDeclared = {"model": spec["model"]} if "model" in spec else {}
        if rates := self.rates(spec):
            declared["rates"] = rates
        elif self._world.params.cluster.gpu_speeds and spec["gpus"]:
            declared["rates"] = self._gpu_speeds
        return declared or None

    def speed(self, job: Job) -> float | None:
        """The rate of a placed job, if its model gives one. A slow node still slows it."""
        if (rates := self.rates(cast(RigidSpec, job.spec))) is None:
            return None
        nodes = [self._world.nodes[node] for node, _, _ in job.placement]
        slowest = min(node.speed / self._gpu_speeds.get(node.gpu_type or "", 1) for node in nodes)
        return slowest * rates[type_held(self._world.ledger, job.id, job.placement)]

    def _checked(self, model: str, given: Rates) -> Rates:
        rates = {name.lower(): rate for name, rate in given.items()}
        if lack := self._lack(tuple(rates)):
            raise self._world.params.error(f"models.rates.{model}", lack)
        return {name: rates[name.lower()] for name in self._types}

    def _lack(self, known: tuple[str, ...]) -> str | None:
        for node in self._world.nodes:
            if node.capacity.get("gpu") and not node.gpu_types:
                return f"gives rates by type of GPU, but {node.name} has no gpu_type"
        for name in self._types:
            if name.lower() not in known:
                return f"lacks the cluster's type {name}; it has {', '.join(known) or 'none'}"
        return None if self._types else "gives rates by type of GPU, but no node has a gpu_type"

    def _from_table(self, model: str, gpus: float) -> Rates | None:
        """A job's `duration` is its run time on the table's fastest type for it."""
        if self._table is None or self._table.why_unknown(model, gpus):
            return None
        steps = self._table.rates[model][int(gpus)]
        return {name: steps[name.lower()] / max(steps.values()) for name in self._types}
