"""Optimus's workload: jobs that train until they converge, arriving uniformly over some slots."""

from emulator.config.fields import setting
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.jobs.ps.catalogue import OPTIMUS_MODELS
from emulator.jobs.ps.fields import PsSpec
from emulator.jobs.ps.speeds import Speeds
from emulator.support.streams import stream


class Settings(WorkloadParams):
    """Parameter-server jobs as in Optimus."""

    slots: int = setting(20, "Each job arrives at the start of one of so many slots", ge=1, le=1e9)
    models: list[str] = setting(list(OPTIMUS_MODELS), "Each is equally likely", min_length=1)
    async_share: float = setting(0.0, "The share of jobs that train asynchronously", ge=0, le=1)


def generate(settings: Settings, params: Params) -> Workload:
    Speeds(params).require(settings.models, ["async" if settings.async_share == 1 else "sync"])
    random, modes = stream(params.seed, "workload/job"), stream(params.seed, "workload/mode")
    specs: list[PsSpec] = [
        {
            "id": str(number),
            "kind": "ps",
            "model": random.choice(settings.models),
            "submit": random.randrange(settings.slots) * params.clock.slot,
            "mode": "async" if modes.random() < settings.async_share else "sync",
        }
        for number in range(1, settings.jobs + 1)
    ]
    return Workload.of(specs, "uniform", "uniform")


GENERATOR = WorkloadGenerator(Settings, generate)
