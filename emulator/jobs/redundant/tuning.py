"""Predicting response time by the M/G/c approximation, and choosing thresholds and relaunch times.

The approximation is that of Aktas and Soljanin (arXiv:1906.05345). Any distribution of slowdowns
will do: Pareto ones use the closed forms, and the others are integrated.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, gammaincc, gammaln

from emulator.config.distributions import Distribution, Pareto
from emulator.jobs.redundant import formulas

Array = NDArray[np.float64]
Expansion = Callable[[int], int]
"""From the k results that a job needs to the n tasks that it launches."""

_THRESHOLDS_TRIED = 200
_RELAUNCH_TIMES_TRIED = 400


class Slowdowns:
    """What the tasks of one job take, per unit of base duration, with no queueing."""

    def __init__(self, distribution: Distribution) -> None:
        self._distribution = distribution
        self._moments: dict[tuple[int, int], tuple[float, float, float]] = {}

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """Rising values, and the probability of exceeding each."""
        values, probabilities = np.array(self._distribution.points(1024), dtype=float).T
        at_least = np.cumsum(probabilities[::-1])[::-1]
        return values, np.append(at_least[1:], 0.0) / at_least[0]

    def moments(self, n: int, k: int) -> tuple[float, float, float]:
        """The mean latency, its second moment and the mean cost, for k results of n tasks."""
        if (n, k) not in self._moments:
            slowdown = self._distribution
            if isinstance(slowdown, Pareto):
                low, alpha = slowdown.low, slowdown.alpha
                first, second = (low**m * formulas.latency(n, k, alpha, m) for m in (1, 2))
                cost = low * formulas.cost(n, k, alpha)
            else:
                means = [self._integrated(n, rank, 1) for rank in range(1, k + 1)]
                first, second = means[-1], self._integrated(n, k, 2)
                cost = sum(means) + (n - k) * first
            self._moments[n, k] = first, second, cost
        return self._moments[n, k]

    def _integrated(self, n: int, rank: int, order: int) -> float:
        values, tails = self._steps
        beyond = betainc(n - rank + 1, rank, tails)
        return float(values**order @ -np.diff(beyond, prepend=1.0))

    def relaunch_latency(self, k: int, after: float) -> float:
        """The mean latency when the unfinished ones of k tasks start afresh once, at `after`."""
        slowdown = self._distribution
        if isinstance(slowdown, Pareto):
            return slowdown.low * formulas.relaunch_latency(k, after / slowdown.low, slowdown.alpha)
        values, tails = self._steps
        early = int(np.searchsorted(values, after, side="right"))
        late = tails[early - 1] if early else 1.0
        times = np.concatenate([values[:early], after + values])
        ended = (1 - np.concatenate([tails[:early], late * tails])) ** k
        return float(times @ np.diff(ended, prepend=0.0))

    def best_relaunch(self, k: int) -> float:
        """The relaunch time, in base durations, with the least latency; inf if none helps."""
        values, tails = self._steps
        plausible = values[tails > 1e-9]
        times = plausible[:: max(1, len(plausible) // _RELAUNCH_TIMES_TRIED)].tolist()
        latency, after = min(
            ((self.relaunch_latency(k, time), time) for time in times), default=(math.inf, 0.0)
        )
        return float(after) if latency < self.moments(k, k)[0] * (1 - 1e-4) else math.inf


@dataclass(frozen=True)
class Service:
    """Means over all jobs, with no queueing."""

    slowdown: float
    time: float
    time_squared: float
    cost: float
    """Core-seconds, those of cancelled tasks included."""


class JobMix:
    """A population of jobs: a sample of them, or their distributions."""

    def __init__(
        self, jobs: Sequence[Sequence[float]], weights: Sequence[float] | None = None
    ) -> None:
        """Each job is its k, the cores of a task, its base duration, and its size."""
        table = np.array(jobs, dtype=float)
        order = np.argsort(table[:, 3], kind="stable")
        self._tasks, self._cpus, self._durations, self._sizes = table[order].T
        given = np.ones(len(table)) if weights is None else np.array(weights)
        self._weights = given[order] / given.sum()

    @classmethod
    def of(cls, tasks: Distribution, cpus: Distribution, duration: Distribution) -> "JobMix":
        """Jobs that draw the three independently, and whose size is their product."""
        points = list(product(tasks.points(), cpus.points(32), duration.points()))
        return cls(
            [(k, cores, base, k * cores * base) for (k, _), (cores, _), (base, _) in points],
            [p * q * r for (_, p), (_, q), (_, r) in points],
        )

    def service(
        self, slowdowns: Slowdowns, expansion: Expansion = int, threshold: float = math.inf
    ) -> Service:
        """When the jobs whose size is below `threshold` expand."""
        return self._services(slowdowns, expansion, [threshold])[0]

    def best_threshold(
        self, slowdowns: Slowdowns, expansion: Expansion, rate: float, capacity: float
    ) -> float:
        """The threshold with the least `mgc_response`: 0 for no job, inf for every job."""
        shares = np.arange(1, _THRESHOLDS_TRIED) / _THRESHOLDS_TRIED
        sizes = self._sizes[np.searchsorted(np.cumsum(self._weights), shares)]
        thresholds = [0.0, *np.unique(sizes).tolist(), math.inf]
        services = self._services(slowdowns, expansion, thresholds)
        # Where no threshold gives a finite response, the cheapest does the least harm.
        ranks = [(mgc_response(service, rate, capacity), service.cost) for service in services]
        return float(thresholds[ranks.index(min(ranks))])

    def _services(
        self, slowdowns: Slowdowns, expansion: Expansion, thresholds: Sequence[float]
    ) -> list[Service]:
        nothing = np.zeros((1, 4))
        below = np.vstack([nothing, np.cumsum(self._terms(slowdowns, expansion), axis=0)])
        above = np.vstack([np.cumsum(self._terms(slowdowns, int)[::-1], axis=0)[::-1], nothing])
        cuts = np.searchsorted(self._sizes, thresholds)
        return [Service(*means) for means in (below[cuts] + above[cuts]).tolist()]

    def _terms(self, slowdowns: Slowdowns, expansion: Expansion) -> Array:
        """Each job's weighted part of the four means."""
        ks, which = np.unique(self._tasks.astype(int), return_inverse=True)
        by_k = np.array([slowdowns.moments(expansion(k), k) for k in ks.tolist()])
        first, second, cost = by_k[which].T
        base = self._durations
        terms = np.stack([first, first * base, second * base**2, cost * base * self._cpus])
        weighted: Array = (terms * self._weights).T
        return weighted


def waiting_probability(servers: float, load: float) -> float:
    """Erlang's C formula, for any number of servers above 0."""
    if not 0 < load < 1:
        return float(load >= 1)
    busy = servers * load
    log_odds = (
        math.log((1 - load) * servers * gammaincc(servers, busy))
        + gammaln(servers)
        + busy
        - servers * math.log(busy)
    )
    return math.exp(-np.logaddexp(0.0, log_odds))


def mgc_response(service: Service, rate: float, capacity: float) -> float:
    """The mean response time at `rate` jobs a second on so many cores; inf if they are too few."""
    load = rate * service.cost / capacity
    if load >= 1:
        return math.inf
    servers = capacity * service.time / service.cost
    if not (chance := waiting_probability(servers, load)):
        return service.time
    variability = service.time_squared / (2 * service.time**2)
    return service.time + variability * chance / (servers / service.time - rate)


def crude_wait(service: Service, rate: float, capacity: float) -> float:
    """A mean wait that depends on the load alone: ρ² / (λ (1 - ρ))."""
    load = rate * service.cost / capacity
    return load**2 / (rate * (1 - load)) if load < 1 else math.inf
