"""Rigid jobs that each train one of the models with known rates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from emulator.config.schema import Params
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.jobs.rigid import generator
from emulator.jobs.rigid.params import ModelParams
from emulator.jobs.rigid.throughputs import throughputs
from emulator.support.streams import stream
from emulator.traces.rigid import RigidSpec


class Settings(generator.Settings):
    """Rigid jobs, each with a `model` drawn evenly from those that `[models]` has at its size."""


def generate(settings: Settings, params: Params) -> Workload:
    plain, models = generator.generate(settings, params), params.section(ModelParams)
    table = throughputs(params) if models.catalogue else None
    if not (table or models.rates):
        raise params.error("workload.generator", "needs models.rates or models.catalogue")

    def jobs() -> Iterator[RigidSpec]:
        random = stream(params.seed, "workload/model")
        for spec in cast(Iterator[RigidSpec], plain.jobs()):
            known = set(models.rates)
            if table:
                known.update(m for m in table.rates if not table.why_unknown(m, spec["gpus"]))
            # With none at its size, any will do: the job is rejected with the reason.
            yield {**spec, "model": random.choice(sorted(known or (table.rates if table else ())))}

    return replace(plain, jobs=jobs, fields=plain.fields | {"model"})


GENERATOR = WorkloadGenerator(Settings, generate)
