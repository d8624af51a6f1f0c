"""Step times from measurements: interpolated where they reach, extrapolated beyond."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from emulator.jobs.elastic.application import Counts, Timing

Point = tuple[int, float, float]
"""A local batch, with its step and sync time."""
Size = tuple[int, int]
"""Nodes and GPUs."""


def canonical(counts: Counts) -> Counts:
    """The least rotation: GPUs form a ring, so only their cyclic order matters."""
    return min(counts[shift:] + counts[:shift] for shift in range(len(counts)))


class MeasuredStepTimes:
    def __init__(
        self, placements: Iterable[tuple[Counts, Point]], scalability: Iterable[tuple[Size, Point]]
    ) -> None:
        self._by_placement: defaultdict[Counts, list[Point]] = defaultdict(list)
        for counts, point in placements:
            self._by_placement[counts].append(point)
        for points in self._by_placement.values():
            points.sort()
        self._scalability = list(scalability)
        self._largest_at: dict[Counts, int | None] = {}
        self.most_nodes = max(
            [*map(len, self._by_placement), *(n for (n, _), _ in self._scalability)]
        )

    def at(self, counts: Counts, local_batch: int) -> Timing:
        if points := self._by_placement.get(canonical(counts)):
            return _along(points, local_batch)
        nodes, gpus = min(len(counts), self.most_nodes), sum(counts)
        return self._inside(nodes, gpus, local_batch) or self._outside(nodes, gpus, local_batch)

    def largest_at(self, counts: Counts) -> int | None:
        """The largest local batch measured at this placement, or else at any larger size."""
        if counts not in self._largest_at:
            points = self._by_placement.get(canonical(counts)) or [
                point
                for (nodes, gpus), point in self._scalability
                if nodes >= len(counts) and gpus >= sum(counts)
            ]
            self._largest_at[counts] = max(points)[0] if points else None
        return self._largest_at[counts]

    def largest_on(self, gpus: int) -> int | None:
        """The same over the measured placements with so many GPUs."""
        return self._largest_on.get(gpus)

    @cached_property
    def _largest_on(self) -> dict[int, int]:
        return dict(sorted((sum(counts), own[-1][0]) for counts, own in self._by_placement.items()))

    @cached_property
    def _cloud(self) -> list[tuple[Size, Point]]:
        """The grid has many Delaunay triangulations, and this order picks Pollux's."""
        alike: defaultdict[tuple[Size, int], list[Point]] = defaultdict(list)
        for counts, points in self._by_placement.items():
            size = len(counts), sum(counts)
            for point in points:
                alike[size, point[0]].append(point)
        return [(size, _mean(alike[size, batch])) for size, batch in sorted(alike)] + (
            self._scalability
        )

    @cached_property
    def _by_size(self) -> dict[Size, list[Point]]:
        by_size = defaultdict(list)
        for size, point in sorted(self._cloud):
            by_size[size].append(point)
        return by_size

    @cached_property
    def _mesh(self) -> Any:
        from scipy.spatial import Delaunay, QhullError

        try:
            return Delaunay([(*size, point[0]) for size, point in self._cloud])
        except QhullError:  # the measurements lie in one plane, as on a single node
            return None

    def _inside(self, nodes: int, gpus: int, local_batch: int) -> Timing | None:
        mesh, at = self._mesh, (nodes, gpus, local_batch)
        simplex = -1 if mesh is None else int(mesh.find_simplex(at))
        if simplex < 0:
            return None
        *rows, origin = mesh.transform[simplex].tolist()
        x, y, z = (value - start for value, start in zip(at, origin, strict=True))
        weights = [a * x + b * y + c * z for a, b, c in rows]
        weights.append(1.0 - weights[0] - weights[1] - weights[2])
        step = sync = 0.0
        for weight, corner in zip(weights, mesh.simplices[simplex].tolist(), strict=True):
            _, corner_step, corner_sync = self._cloud[corner][1]
            step += weight * corner_step
            sync += weight * corner_sync
        return Timing(step, sync)

    def _outside(self, nodes: int, gpus: int, local_batch: int) -> Timing:
        """The nearest measured size, with its sync time scaled as a ring all-reduce's is."""

        def distance(size: Size) -> tuple[bool, float]:
            apart = abs(math.log(size[0] / nodes)) + abs(math.log(size[1] / gpus))
            return (size[0] == 1) != (nodes == 1), apart

        nearest = min(self._by_size, key=distance)
        step, sync, _ = _along(self._by_size[nearest], local_batch)
        scaled = sync * (1 - 1 / gpus) / (1 - 1 / nearest[1]) if nearest[1] > 1 else sync
        return Timing(step - sync + scaled, scaled, extrapolated=True)


def _mean(points: Sequence[Point]) -> Point:
    batches, steps, syncs = zip(*points, strict=True)
    return batches[0], math.fsum(steps) / len(points), math.fsum(syncs) / len(points)


def _along(points: Sequence[Point], local_batch: int) -> Timing:
    """Piecewise linear. Past either end, computing keeps its overall slope and sync its time."""
    above = bisect_left(points, (local_batch,))
    if above < len(points) and points[above][0] == local_batch:
        return Timing(*points[above][1:])
    if 0 < above < len(points):
        (low, step, sync), (high, high_step, high_sync) = points[above - 1], points[above]
        share = (local_batch - low) / (high - low)
        return Timing(step + (high_step - step) * share, sync + (high_sync - sync) * share)
    first, last = points[0], points[-1]
    batch, step, sync = last if above else first
    slope = (step - sync) / batch
    if last[0] > first[0]:
        overall = ((last[1] - last[2]) - (first[1] - first[2])) / (last[0] - first[0])
        slope = min(slope, max(overall, 0.0))
    return Timing(step + slope * (local_batch - batch), sync, extrapolated=True)
