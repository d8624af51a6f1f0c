"""The means and deviations by which a state is standardised."""

import math
from collections.abc import Iterator
from itertools import islice
from statistics import fmean
from typing import cast

from emulator.config.distributions import Distribution
from emulator.jobs.redundant.fields import RedundantSpec
from emulator.jobs.redundant.generator import Settings, reservation
from emulator.jobs.redundant.params import StragglerParams
from emulator.policies.redundant.states import SCALED, STATES, Scales
from emulator.runtime.setup import Setup

_MOST_SAMPLED = 100_000
_QUEUE_SPREAD = 10.0
_FRACTIONS = {"mean": (0.7, 0.15), "min": (0.7, 0.15), "max": (0.7, 0.15), "std": (0.05, 0.05)}


def workload_scales(setup: Setup) -> Scales:
    """Exact for the generator. A trace, or an infinite variance, gives those of its first jobs."""
    by_tasks = setup.params.section(StragglerParams).model == "tasks"
    settings, moments = setup.params.workload, None
    if isinstance(settings, Settings) and settings.trace is None:
        moments = [_exact(settings, by_tasks, order) for order in (1, 2)]
    if moments is None or not all(map(math.isfinite, moments[1])):
        jobs = cast(Iterator[RedundantSpec], setup.workload.jobs())
        sample = [
            (size * job["tasks"] if by_tasks else size, job["tasks"], job["base_duration"])
            for job in islice(jobs, _MOST_SAMPLED)
            for size in [job["base_duration"] * job["task_cpus"]]
        ]
        columns = list(zip(*sample, strict=True))
        moments = [[fmean(x**order for x in column) for column in columns] for order in (1, 2)]
    scales = {}
    for name, mean, square in zip(SCALED, *moments, strict=True):
        deviation = math.sqrt(max(0.0, square - mean**2))
        scales[name] = [float(mean), deviation if deviation > 1e-6 * mean else 1.0]
    return scales


def _exact(settings: Settings, by_tasks: bool, order: int) -> list[float]:
    """A moment of each of `SCALED`."""
    cpus, factor = reservation(settings)
    tasks, duration = settings.tasks.moment(order), settings.base_duration.moment(order)
    work = duration * cpus.moment(order) * factor**order
    if settings.task_work:
        work = settings.task_work.moment(order)
        duration = work * _inverse_moment(cpus, order) / factor**order
    return [work * tasks if by_tasks else work, tasks, duration]


def _inverse_moment(distribution: Distribution, order: int) -> float:
    if not distribution.bounds()[0]:
        return math.inf
    return sum(probability / value**order for value, probability in distribution.points())


def input_scaling(state_size: int, scales: Scales) -> list[tuple[float, float]]:
    """The centre and the spread that bring each part of a state near 0 for a network."""
    known = {"size": (scales["size"][0], scales["size"][1]), "queue": (0.0, _QUEUE_SPREAD)}
    return [(known | _FRACTIONS).get(name, (0.0, 1.0)) for name in STATES[state_size]]
