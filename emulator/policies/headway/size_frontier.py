"""The sizes worth offering to a parameter-server job, from what its family has measured."""

from typing import NamedTuple

import numpy as np

from emulator.policies import JobView, View
from emulator.policies.headway.marginal_value import Floats
from emulator.policies.headway.surface import estimate, sizes_to
from emulator.policies.ps.budget import Budget
from emulator.policies.ps.measurements import Size, SpeedBook, family, size_of
from emulator.support.data import Data

_EXPECTED_NOISE = 0.05
_MOST_DOUBT = 0.25
_TASK_SHARE = 1e-9
"""So that no task is free, even where the cluster limits nothing."""


class SizeFrontier(NamedTuple):
    """Sizes by rising share of the cluster, each faster than the one before."""

    sizes: list[Size]
    speeds: Floats
    shares: Floats
    everywhere: dict[Size, float]
    """The speed at sizes that are not on the frontier too."""


class SizeFrontiers:
    def __init__(self, optimism: float) -> None:
        self._optimism = optimism
        self.book = SpeedBook()
        self._scatter = [_EXPECTED_NOISE**2, 1]
        """The summed relative variance of repeated measurements, and how many there were."""
        self._noises: dict[str, float] = {}
        """By family: the noise as estimated at its latest measurement."""
        self._frontiers: dict[str, tuple[object, tuple[SizeFrontier, SizeFrontier]]] = {}

    def read(self, view: View) -> None:
        for job, speed in self.book.read(view):
            mean, count = self.book.points[family(job)][size_of(job)]
            if count > 1 and mean:
                self._scatter[0] += (speed / mean - 1) ** 2 * count / (count - 1)
                self._scatter[1] += 1
            self._noises[family(job)] = (self._scatter[0] / self._scatter[1]) ** 0.5
            self._frontiers.pop(family(job), None)

    def of(self, job: JobView, budget: Budget, hopeful: bool) -> SizeFrontier:
        """A `hopeful` frontier overrates the sizes about which little is known."""
        name, version = family(job), (job.shape.id, *budget.totals.values())
        if name not in self._frontiers or self._frontiers[name][0] != version:
            points = self.book.points.get(name, {})
            grid = sizes_to(job.roles["worker"].max)
            sizes = grid + sorted(points.keys() - set(grid))
            speeds, doubts = estimate(points, sizes, self._noises.get(name, _EXPECTED_NOISE))
            hopes = speeds * np.exp(self._optimism * np.minimum(doubts, _MOST_DOUBT))
            shares = _shares(job, sizes, budget)
            self._frontiers[name] = (
                version,
                (_frontier(sizes, speeds, shares), _frontier(sizes, hopes, shares)),
            )
        return self._frontiers[name][1][hopeful]

    def snapshot(self) -> Data:
        return {"book": self.book.snapshot(), "scatter": self._scatter, "noises": self._noises}

    def restore(self, state: Data) -> None:
        self.book.restore(state["book"])
        self._scatter, self._noises = state["scatter"], state["noises"]


def _shares(job: JobView, sizes: list[Size], budget: Budget) -> Floats:
    counts = np.array(sizes)
    shares = np.zeros(len(sizes))
    for resource, total in budget.totals.items():
        needs = [dict(job.roles[role].needs).get(resource, 0) for role in ("ps", "worker")]
        shares = np.maximum(shares, counts @ np.array(needs, float) / float(max(total, 1)))
    dominant: Floats = shares + _TASK_SHARE * counts.sum(axis=1)
    return dominant


def _frontier(sizes: list[Size], speeds: Floats, shares: Floats) -> SizeFrontier:
    order = np.lexsort((-speeds, shares))
    order = order[shares[order] < 1 + 1e-6]
    before = np.maximum.accumulate(np.concatenate([[0], speeds[order]]))[:-1]
    kept = order[speeds[order] > before]
    everywhere = dict(zip(sizes, speeds.tolist(), strict=True))
    return SizeFrontier([sizes[index] for index in kept], speeds[kept], shares[kept], everywhere)
