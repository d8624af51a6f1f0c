"""Shared tasks, in a batch at the start of each slot."""

import itertools
import math
from collections.abc import Iterator
from random import Random
from typing import Annotated, Self

from pydantic import Field, model_validator

from emulator.config.distributions import AnyDistribution, Choice, Lognormal
from emulator.config.fields import key_error, setting
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.jobs.shared.fields import TaskSpec
from emulator.support.streams import stream

_LEAST_BATCH = 1e-3


class Settings(WorkloadParams):
    """Shared tasks, in a Poisson batch at the start of each slot."""

    jobs: int | None = setting(  # type: ignore[assignment]
        None, "Draw exactly so many tasks, whatever `intervals` says", ge=0
    )
    intervals: int = setting(200, "For how long batches arrive", "slots", ge=1, le=10**9)
    batch: list[Annotated[float, Field(ge=0, le=1e6)]] = setting(
        [1.5, 10.0], "The mean batch size in each phase; the phases repeat", "tasks", min_length=1
    )
    phase: int = setting(25, "The length of a phase", "slots", ge=1, le=10**9)
    applications: list[Annotated[float, Field(gt=0, le=1e12)]] = setting(
        [4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0],
        "The mean work of each application, all equally likely",
        "s at speed 1",
        min_length=1,
    )
    noise: AnyDistribution = setting(
        Lognormal.model_construct(mean=1.0, sigma=0.3),
        "A task's work over its application's mean: a distribution",
        "×",
    )
    deadline: AnyDistribution = setting(
        Choice.model_construct(values=[25.0, 30.0, 35.0]),
        "From a task's submission to its deadline: a distribution",
        "s",
    )

    @model_validator(mode="after")
    def _some_tasks(self) -> Self:
        if max(self.batch) < _LEAST_BATCH:
            raise key_error("batch", f"should have a mean of at least {_LEAST_BATCH} in some phase")
        return self


def generate(settings: Settings, params: Params) -> Workload:
    count = settings.jobs or sum(_batches(settings, params.seed))
    if not count:
        raise params.error("workload.intervals", "no task arrives in so few, with this seed")
    return Workload(
        lambda: itertools.islice(_tasks(settings, params.seed, params.clock.slot), count),
        count,
        ("shared",),
        arrival="batches",
        distribution=settings.noise.model_dump()["dist"],
    )


def _batches(settings: Settings, seed: int) -> Iterator[int]:
    random, means = stream(seed, "workload/arrival"), settings.batch
    for interval in itertools.count() if settings.jobs else range(settings.intervals):
        yield _poisson(random, means[interval // settings.phase % len(means)])


def _poisson(random: Random, mean: float) -> int:
    """How many events of a unit-rate process fall within `mean`."""
    count = 0
    while (mean := mean + math.log(1.0 - random.random())) > 0:
        count += 1
    return count


def _tasks(settings: Settings, seed: int, slot: float) -> Iterator[TaskSpec]:
    pick = stream(seed, "workload/application").randrange
    noise = settings.noise.sampler(stream(seed, "workload/work"))
    deadline = settings.deadline.sampler(stream(seed, "workload/deadline"))
    means, mean_noise, numbers = settings.applications, settings.noise.moment(1), itertools.count(1)
    for interval, size in enumerate(_batches(settings, seed)):
        for _ in range(size):
            application = pick(len(means))
            yield {
                "id": f"j{next(numbers)}",
                "kind": "shared",
                "submit": interval * slot,
                "application": f"app{application + 1}",
                "work": means[application] * noise(),
                "estimate": means[application] * mean_noise,
                "deadline": deadline(),
            }


GENERATOR = WorkloadGenerator(Settings, generate)
