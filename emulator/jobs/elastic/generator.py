"""Elastic jobs like the eight-hour samples that Pollux's authors drew from the Philly trace."""

from collections.abc import Iterator
from random import Random

from pydantic import NonNegativeFloat

from emulator.config.fields import setting
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.jobs.arrivals import uniform
from emulator.jobs.elastic import catalogue
from emulator.jobs.elastic.batches import AUTO
from emulator.jobs.elastic.fields import (
    ElasticSpec,
)
from emulator.jobs.elastic.library import Library
from emulator.support.streams import stream

_HOUR = 3600
_JOBS_AN_HOUR = 20
_HOURLY_WEIGHTS = (11, 11, 7, 11, 15, 22, 12, 10)
"""Percent of the submissions in each hour of the published workloads."""


class Settings(WorkloadParams):
    """Elastic training jobs, like those of a busy day in the Philly trace."""

    jobs: int | None = setting(  # type: ignore[assignment]
        None, "How many jobs; left out, 20 × `load` × `hours`", ge=0, le=10_000_000
    )
    load: float = setting(
        1.0, "The arrival rate: at 1, 20 jobs an hour, which suits 64 GPUs", "×", ge=1e-3, le=1e4
    )
    hours: int = setting(8, "How long jobs keep arriving, unless `jobs` is set", "h", ge=1, le=8760)
    mix: dict[str, NonNegativeFloat] = setting(
        {}, "Each application's weight; left empty, the catalogue's Philly-like mix"
    )
    max_gpus: int | None = setting(None, "Larger requests are cut to so many GPUs", ge=1)


def generate(settings: Settings, params: Params) -> Workload:
    entries, library = catalogue.entries(), Library(params)
    mix = settings.mix or {name: entry["workload"]["weight"] for name, entry in entries.items()}
    mix = {name: weight for name, weight in sorted(mix.items()) if weight}
    if not mix:
        raise params.error("workload.mix", "no application has a weight above 0")
    requests = {}
    for name in mix:
        if cause := library.why_unknown(name):
            raise params.error("workload.mix", cause)
        limits = library.get(name).limits
        usual = entries[name]["workload"]["requests"] if name in entries else []
        requests[name] = [each for each in usual if not limits.why_not(each[1])] or [[1, AUTO]]
    rate = _JOBS_AN_HOUR * settings.load
    count = settings.jobs or max(1, round(rate * settings.hours))
    hours = count / rate if settings.jobs else settings.hours

    def jobs() -> Iterator[ElasticSpec]:
        names, weights = list(mix), list(mix.values())
        choice, size = (stream(params.seed, f"workload/{what}") for what in ("application", "gpus"))
        for number, time in enumerate(
            _times(stream(params.seed, "workload/arrival"), count, hours)
        ):
            (name,) = choice.choices(names, weights)
            gpus, batch = size.choice(requests[name])
            yield ElasticSpec(
                id=f"{name}-{number}",
                kind="elastic",
                submit=time,
                application=name,
                gpus=min(gpus, settings.max_gpus or gpus),
                batch_size=batch,
            )

    return Workload(jobs, count, ("elastic",), frozenset({"application"}), "philly", "philly")


def _times(random: Random, count: int, hours: float) -> Iterator[float]:
    """Whole seconds, whose density follows the hourly weights over and over."""

    def weight(hour: int) -> int:
        return _HOURLY_WEIGHTS[hour % len(_HOURLY_WEIGHTS)]

    total = sum(map(weight, range(int(hours)))) + weight(int(hours)) * (hours % 1)
    hour = passed = 0
    for position in uniform(random, count, total):
        while position >= passed + weight(hour):
            passed += weight(hour)
            hour += 1
        yield float(int((hour + (position - passed) / weight(hour)) * _HOUR))


GENERATOR = WorkloadGenerator(Settings, generate)
