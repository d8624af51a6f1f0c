"""Pollux's objective: a power mean of the jobs' speedups over their fair shares."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from emulator.policies.elastic.knapsack import Floats
from emulator.policies.elastic.search import Cluster, best_allocation

_FLOOR = 1e-3


class Demand(NamedTuple):
    """A job as a search sees it."""

    key: str
    speedups: Floats
    """By GPU count from 0 to the most that it may have: row 0 on one node, row 1 on several."""
    present: Mapping[int, int]
    """Its GPUs by node."""
    restart_factor: float
    """What a move multiplies its speedup by."""

    def speedup(self, row: Mapping[int, int]) -> float:
        return float(self.speedups[int(len(row) > 1), sum(row.values())])


class Objective(NamedTuple):
    fairness: float = -1.0
    """The exponent of the mean."""
    shuffle_factor: float = 1.0
    """A further factor for a job that gains on one node and loses on another."""

    def terms(self, speedups: Floats, cluster: Cluster) -> Floats:
        """What each speedup adds to a sum that rises and falls with the power mean."""
        capacity, power = cluster.capacity, self.fairness
        scaled = speedups * (sum(gpus > 0 for gpus in capacity) / max(1, sum(capacity)))
        if power == 0:
            return np.log(np.maximum(scaled, _FLOOR))
        return (scaled + _FLOOR) ** power if power > 0 else -((scaled + _FLOOR) ** power)


def stacked(demands: Sequence[Demand]) -> tuple[Floats, Floats]:
    """All speedup tables in one array, padded with 0, and the restart factors."""
    speedups = np.zeros((len(demands), 2, max(demand.speedups.shape[1] for demand in demands)))
    for job, demand in enumerate(demands):
        speedups[job, :, : demand.speedups.shape[1]] = demand.speedups
    return speedups, np.array([demand.restart_factor for demand in demands])


def dynamic_search(
    demands: Sequence[Demand], cluster: Cluster, objective: Objective
) -> list[dict[int, int]]:
    speedups, factors = stacked(demands)
    forbidden = speedups <= 0
    forbidden[:, :, 0] = False

    def values(factor: float) -> Floats:
        terms = objective.terms(speedups * (factors * factor)[:, None, None], cluster)
        terms[forbidden] = -np.inf
        return terms

    staying = objective.terms(np.array([d.speedup(d.present) for d in demands]), cluster)
    shuffled = None if objective.shuffle_factor == 1 else values(objective.shuffle_factor)
    return best_allocation(values(1.0), staying, [d.present for d in demands], cluster, shuffled)
