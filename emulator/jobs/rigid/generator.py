"""Rigid jobs with a chosen arrival process, size and duration."""

from collections.abc import Iterator
from math import ceil
from random import Random
from typing import Literal

from emulator.config.distributions import AnyDistribution, Distribution, Exponential, Fixed
from emulator.config.fields import setting
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.engine.workload import FRACTIONS, Workload, WorkloadGenerator
from emulator.jobs import arrivals
from emulator.support.streams import stream
from emulator.traces.rigid import RigidSpec


class Settings(WorkloadParams):
    """Rigid jobs."""

    arrival: Literal["poisson", "uniform", "daily"] = setting(
        "poisson", "Poisson, uniform over `jobs` × `interval`, or Poisson with a daily cycle"
    )
    interval: float = setting(60.0, "The mean time between arrivals", "s", ge=0, le=1e9)
    daily_swing: float = setting(0.8, "How far the daily rate swings about its mean", ge=0, le=1)
    daily_peak: float = setting(14.0, "When the daily rate is highest", "h", ge=0, le=24)
    duration: AnyDistribution = setting(
        Exponential.model_construct(mean=600.0), "A job's run time: a distribution", "s"
    )
    gpus: AnyDistribution = setting(
        Fixed.model_construct(value=1.0), "A job's GPUs: a distribution, rounded up when above 1"
    )
    cpus_per_gpu: float = setting(0.0, "Cores that a job takes with each GPU", ge=0)
    mem_per_gpu: float = setting(0.0, "Memory that a job takes with each GPU", "GiB", ge=0)
    tenants: int = setting(1, "Each job belongs to one of so many tenants, equally likely", ge=1)
    overestimate: AnyDistribution | None = setting(
        None, "A job's estimate over its duration: a distribution; left out, no estimates", "×"
    )


def generate(settings: Settings, params: Params) -> Workload:
    if settings.gpus.moment(1) == 0:
        raise params.error("workload.gpus", "should be above 0")
    return Workload(
        lambda: _jobs(settings, params.seed),
        settings.jobs,
        ("rigid",),
        frozenset(["duration", *[FRACTIONS] * _draws_fractions(settings.gpus)]),
        arrival=settings.arrival,
        distribution=settings.duration.model_dump()["dist"],
    )


def _times(settings: Settings, random: Random) -> Iterator[float]:
    if settings.arrival == "uniform":
        return arrivals.uniform(random, settings.jobs, settings.jobs * settings.interval)
    if settings.arrival == "daily":
        peak = settings.daily_peak * 3600
        return arrivals.daily(random, settings.interval, settings.daily_swing, peak)
    return arrivals.poisson(random, settings.interval)


def _rounded(gpus: float) -> float:
    """Whole GPUs, or hundredths of one."""
    return ceil(gpus) if gpus >= 1 else ceil(round(gpus * 100, 9)) / 100


def _draws_fractions(gpus: Distribution) -> bool:
    given = gpus.model_dump()
    return bool(min(given.get("values") or [given.get("value", given.get("low", 0))]) < 1)


def _jobs(settings: Settings, seed: int) -> Iterator[RigidSpec]:
    # A stream for each quantity, so that changing one leaves the others as they were.
    times = _times(settings, stream(seed, "workload/arrival"))
    duration = settings.duration.sampler(stream(seed, "workload/duration"))
    size = settings.gpus.sampler(stream(seed, "workload/gpus"))
    tenant = stream(seed, "workload/tenant").random
    factor = settings.overestimate and settings.overestimate.sampler(
        stream(seed, "workload/estimate")
    )
    cpus, mem, tenants = settings.cpus_per_gpu, settings.mem_per_gpu, settings.tenants
    fixed = isinstance(settings.gpus, Fixed) and _rounded(size())
    for number, time in zip(range(1, settings.jobs + 1), times, strict=False):
        gpus, run_time = fixed or _rounded(size()), duration()
        spec: RigidSpec = {
            "id": f"j{number}",
            "kind": "rigid",
            "submit": time,
            "gpus": gpus,
            "duration": run_time,
        }
        if cpus:
            spec["cpus"] = cpus * gpus
        if mem:
            spec["mem"] = mem * gpus
        if tenants > 1:
            spec["tenant"] = f"t{int(tenant() * tenants) + 1}"
        if factor:
            spec["estimate"] = run_time * factor()
        yield spec


GENERATOR = WorkloadGenerator(Settings, generate)
