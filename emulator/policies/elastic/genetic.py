"""Pollux's own search: NSGA-II over matrices of GPUs by job and node, here seeded."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from emulator.policies.elastic.knapsack import Floats, Ints
from emulator.policies.elastic.objective import Demand, Objective, stacked
from emulator.policies.elastic.search import Cluster, as_matrix, as_rows

Front = list[dict[str, list[tuple[int, int]]]]
"""Allocations to start the next search from: each job's `(node, gpus)` pairs, by its key."""

_MOST_MATINGS = 101
_CROSSOVER = 0.9
_MUTATION = 0.1


class GeneticSearch:
    """One decision's search. Earlier demands win a conflict, so order them by priority."""

    def __init__(
        self, demands: Sequence[Demand], cluster: Cluster, objective: Objective, seed: int
    ) -> None:
        self._keys = [demand.key for demand in demands]
        self._cluster, self._objective = cluster, objective
        self._speedups, self._factors = stacked(demands)
        self._most = np.array([demand.speedups.shape[1] - 1 for demand in demands])
        self._capacity = np.array(cluster.capacity)
        self._present = as_matrix([demand.present for demand in demands], len(cluster.capacity))
        self._random = np.random.default_rng(seed)

    def run(self, front: Front, size: int, generations: int) -> tuple[list[dict[int, int]], Front]:
        """The best allocation, and the front that it is from."""
        seeds = [self._present, *map(self._matrix, front)]
        population = _unseen(self._repair(np.array(seeds)), set())
        scores = self._scores(population)
        for _ in range(generations - 1):
            children = self._children(population, scores, size)
            if not len(children):
                break
            population = np.concatenate([population, children])
            scores = np.concatenate([scores, self._scores(children)])
            ranks, crowding = _ranked(scores)
            fittest = np.lexsort((-crowding, ranks))[:size]
            population, scores = population[fittest], scores[fittest]
        best = np.lexsort((-scores[:, 1], -scores[:, 0]))[0]
        front = [
            {key: list(row.items()) for key, row in zip(self._keys, as_rows(member), strict=True)}
            for member in population[_ranked(scores)[0] == 0]
        ]
        return as_rows(population[best]), front

    def _matrix(self, member: dict[str, list[tuple[int, int]]]) -> Ints:
        rows = [dict(member.get(key, ())) for key in self._keys]
        return as_matrix(rows, len(self._capacity))

    def _scores(self, members: Ints) -> Floats:
        """The objective, and speedup for each GPU of the nodes in use."""
        spread = (np.count_nonzero(members, axis=2) > 1).astype(int)
        speedups = self._speedups[np.arange(len(self._keys)), spread, members.sum(axis=2)]
        gains, loses = (members > self._present).any(axis=2), (members < self._present).any(axis=2)
        factors = np.where(gains | loses, self._factors, 1.0)
        factors[gains & loses] *= self._objective.shuffle_factor
        fitness = self._objective.terms(speedups * factors, self._cluster).sum(axis=1)
        in_use = members.any(axis=1) @ self._capacity
        return np.column_stack([fitness, speedups.sum(axis=1) / np.maximum(in_use, 1)])

    def _children(self, population: Ints, scores: Floats, size: int) -> Ints:
        seen = {member.tobytes() for member in population}
        crowding = _ranked(scores)[1]
        broods, wanted = [], size
        for _ in range(_MOST_MATINGS):
            parents = population[self._tournaments(scores, crowding, size + size % 2)]
            broods.append(_unseen(self._repair(self._mutate(self._cross(parents))), seen)[:wanted])
            wanted -= len(broods[-1])
            # A small problem soon has no new children to find, so accept fewer than were asked for.
            if not wanted or (wanted < size and not len(broods[-1])):
                break
        children: Ints = np.concatenate(broods)
        return children

    def _tournaments(self, scores: Floats, crowding: Floats, count: int) -> Ints:
        one, other = (self._random.integers(len(scores), size=count) for _ in range(2))
        better = (scores[one] > scores[other]).any(axis=1)
        worse = (scores[one] < scores[other]).any(axis=1)
        return np.where(
            np.where(better != worse, better, crowding[one] >= crowding[other]), one, other
        )

    def _cross(self, parents: Ints) -> Ints:
        mothers, fathers = np.split(parents, 2)
        pairs, jobs, _ = mothers.shape
        crossed = self._random.random((pairs, 1)) < _CROSSOVER
        cuts = self._random.integers(jobs, size=(pairs, 1)) * crossed
        swapped = (np.arange(jobs) < cuts)[:, :, None]
        return np.concatenate(
            [np.where(swapped, fathers, mothers), np.where(swapped, mothers, fathers)]
        )

    def _mutate(self, members: Ints) -> Ints:
        random, rows = self._random.random, (*members.shape[:2], 1)
        members = np.where(random(rows) < _MUTATION, self._present, members)
        members[(random(rows) < _MUTATION) & (random(members.shape) < _MUTATION)] = 0
        there = members > 0
        anywhere, local = 1 / len(self._keys), there / np.maximum(there.sum(1, keepdims=True), 1)
        redrawn = random(members.shape) < anywhere + local - anywhere * local
        redrawn &= members.sum(axis=1, keepdims=True) < self._capacity
        growth = (random(members.shape) * (self._capacity - members + 1)).astype(np.int64)
        return np.where(redrawn, members + growth, members)

    def _repair(self, members: Ints) -> Ints:
        if self._cluster.avoid_interference:
            spanning = (members > 0) & (np.count_nonzero(members, axis=2) > 1)[:, :, None]
            members = np.where(spanning.cumsum(axis=1) > 1, 0, members)
        job_nodes = self._cluster.job_nodes
        over = (members.sum(axis=2) > self._most) | (np.count_nonzero(members, axis=2) > job_nodes)
        rows = members[over]
        order = self._random.random(rows.shape).argsort(axis=1)
        mixed = np.take_along_axis(rows, order, axis=1)
        mixed[(mixed > 0).cumsum(axis=1) > job_nodes] = 0
        mixed = _trimmed(mixed, self._most[over.nonzero()[1], None])
        np.put_along_axis(rows, order, mixed, axis=1)
        members[over] = rows
        return _trimmed(members, self._capacity)


def _trimmed(counts: Ints, limits: Ints) -> Ints:
    """Cut the last entries along the second axis, so that their sum is within the limits."""
    trimmed: Ints = np.clip(limits - (counts.cumsum(axis=1) - counts), 0, counts)
    return trimmed


def _unseen(members: Ints, seen: set[bytes]) -> Ints:
    fresh = []
    for index, member in enumerate(members):
        if (key := member.tobytes()) not in seen:
            seen.add(key)
            fresh.append(index)
    return members[fresh]


def _ranked(scores: Floats) -> tuple[Ints, Floats]:
    """Each member's front, 0 being the undominated, and its distance from its neighbours there."""
    order = np.lexsort((-scores[:, 1], -scores[:, 0]))
    tails: list[float] = []
    fronts: list[int] = []
    previous = None
    for score in scores[order].tolist():
        # Members come best first by the objective, so only the second score can still dominate.
        front = fronts[-1] if score == previous else bisect_right(tails, -score[1])
        tails[front : front + 1] = [-score[1]]
        fronts.append(front)
        previous = score
    ranks = np.empty(len(scores), np.int64)
    ranks[order] = fronts
    order = order[np.argsort(ranks[order], kind="stable")]
    lined, rank = scores[order], ranks[order]
    ends = np.flatnonzero(np.diff(rank, append=-1))
    extents = np.abs(lined[ends] - lined[np.append(0, ends[:-1] + 1)])
    inner = rank[2:] == rank[:-2]
    gaps = np.abs(lined[2:] - lined[:-2])[inner] / np.maximum(extents[rank[1:-1][inner]], 1e-300)
    crowding = np.full(len(scores), np.inf)
    crowding[order[1:-1][inner]] = gaps.sum(axis=1)
    return ranks, crowding
