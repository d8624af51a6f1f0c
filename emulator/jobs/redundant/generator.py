"""Redundant jobs that arrive as a Poisson process, at a rate set by the offered load."""

import math
from collections.abc import Iterator

from emulator.config.distributions import AnyDistribution, Distribution, Fixed, Pareto, Zipf
from emulator.config.fields import setting
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.jobs import arrivals
from emulator.jobs.redundant.fields import RedundantSpec
from emulator.jobs.redundant.params import StragglerParams
from emulator.support.streams import stream

RESERVED_PER_RATE = 1.109004
"""The mean of Normal(1, 0.7) cut to [0, 8]."""

_SMALLEST = 1e-6


class Settings(WorkloadParams):
    """Redundant jobs. Arrivals go on until the first `jobs` of them have finished."""

    load: float = setting(
        0.5, "The share of all cores that the jobs would take with no redundancy", ge=1e-6, le=100
    )
    tasks: AnyDistribution = setting(
        Zipf.model_construct(high=10), "The k results that a job needs: a distribution"
    )
    base_duration: AnyDistribution = setting(
        Pareto.model_construct(low=10.0, alpha=3.0),
        "How long a job's tasks take with no slowdown: a distribution",
        "s",
    )
    task_cpus: AnyDistribution = setting(
        Fixed.model_construct(value=1.0), "What each of a job's tasks reserves: a distribution"
    )
    task_work: AnyDistribution | None = setting(
        None,
        "In place of `base_duration`, that × `task_cpus`: a distribution",
        "core-seconds",
    )
    task_rate: AnyDistribution | None = setting(
        None,
        "In place of `task_cpus`, a nominal rate of which a task reserves 1.109 times:"
        " a distribution",
        "cores",
    )


def generate(settings: Settings, params: Params) -> Workload:
    _check(settings, params)
    rate = arrival_rate(settings, params)
    return Workload(
        lambda: _jobs(settings, params.seed, rate),
        settings.jobs,
        ("redundant",),
        arrival="poisson",
        distribution=(settings.task_work or settings.base_duration).model_dump()["dist"],
    )


def arrival_rate(settings: Settings, params: Params) -> float:
    """Jobs a second: load × cores / (E[k] × E[work of a task] × E[slowdown])."""
    groups = params.cluster.filled_groups()
    cores = sum(group.nodes * (group.cpu or 0) * (group.speed or 1) for group in groups)
    cpus, scale = reservation(settings)
    work = cpus.moment(1) * scale * settings.base_duration.moment(1)
    if settings.task_work:
        work = settings.task_work.moment(1)
    stragglers = params.section(StragglerParams)
    slowdown = stragglers.slowdown.moment(1) if stragglers.model == "tasks" else 1.0
    return settings.load * cores / (settings.tasks.moment(1) * work * slowdown)


def reservation(settings: Settings) -> tuple[Distribution, float]:
    """What a task reserves is a draw from the distribution, times the number."""
    return (
        (settings.task_rate, RESERVED_PER_RATE) if settings.task_rate else (settings.task_cpus, 1)
    )


def _check(settings: Settings, params: Params) -> None:
    if not params.cluster.size:
        raise params.error("cluster.nodes", "is required, unless cluster.groups is given")
    groups = params.cluster.filled_groups()
    if any(group.cpu is None for group in groups):
        raise params.error("cluster.cpu", "is required, since workload.load is a share of it")
    for key in ("base_duration", "task_cpus", "task_work", "task_rate"):
        if (given := getattr(settings, key)) and given.moment(1) < _SMALLEST:
            raise params.error(f"workload.{key}", "should have a mean above 0")
    fewest, most = settings.tasks.bounds()
    if fewest < 1 or not settings.tasks.whole():
        cause = "should give whole numbers from 1 up, as zipf, discrete-uniform and choice can"
        raise params.error("workload.tasks", cause)
    if most > params.cluster.size:
        cause = (
            f"{most:.0f} tasks need a node each, but the cluster has {params.cluster.size} nodes"
        )
        raise params.error("workload.tasks", cause)
    cpus, scale = reservation(settings)
    largest = max(group.cpu or 0 for group in groups)
    least, greatest = (bound * scale for bound in cpus.bounds())
    # The rare draws of an unbounded distribution that fit nowhere are rejected one by one.
    if (asked := greatest if greatest < math.inf else least) > largest or not largest:
        raise params.error(
            "workload.task_rate" if settings.task_rate else "workload.task_cpus",
            f"a task may need {asked:g} cores, but the largest node has {largest:g}",
        )


def _jobs(settings: Settings, seed: int, rate: float) -> Iterator[RedundantSpec]:
    times = arrivals.poisson(stream(seed, "workload/arrival"), 1 / rate)
    tasks = settings.tasks.sampler(stream(seed, "workload/tasks"))
    by_work = settings.task_work is not None
    length = (settings.task_work or settings.base_duration).sampler(
        stream(seed, "workload/duration")
    )
    reserved, scale = reservation(settings)
    cores = reserved.sampler(stream(seed, "workload/cpus"))
    varies = not isinstance(reserved, Fixed)
    cpus = cores() * scale
    # A bound, so that a run also ends under a policy that starves a job for as long as others come.
    for number, time in zip(range(1, 20 * settings.jobs + 100_001), times, strict=False):
        if varies:
            # Each distinct amount of cores makes a new shape, so round to three digits.
            cpus = max(float(f"{cores() * scale:.3g}"), _SMALLEST)
        duration = length() / cpus if by_work else length()
        yield {
            "id": f"j{number}",
            "kind": "redundant",
            "submit": time,
            "tasks": int(tasks()),
            "base_duration": duration if duration > _SMALLEST else _SMALLEST,
            "task_cpus": cpus,
        }


GENERATOR = WorkloadGenerator(Settings, generate)
