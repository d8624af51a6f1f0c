"""Sia's placement within one type: a job gets part of one node, or whole nodes."""

import heapq
from collections.abc import Mapping

from emulator.policies import JobView
from emulator.policies.gpu_types import Row


class Packing:
    """Jobs keep their GPUs, unless they stand in the way of a larger one and are evicted."""

    def __init__(self, pool: Row, kept: Mapping[JobView, Row]) -> None:
        self._pool, self._free = pool, dict(pool)
        self._alone_on: dict[int, dict[JobView, int]] = {node: {} for node in pool}
        """For each node, the jobs that are on it and on no other."""
        self._queue: list[tuple[int, int, JobView]] = []
        self.rows: dict[JobView, Row] = {}
        for job, row in kept.items():
            self._put(job, row)

    def place(self, sizes: Mapping[JobView, int]) -> None:
        """Largest first. Together with the kept jobs, they must be within the pool's total."""
        self._queue = sorted((-gpus, job.order, job) for job, gpus in sizes.items())
        while self._queue:
            negated, _, job = heapq.heappop(self._queue)
            row, left = Row(), -negated
            while left:
                node, gpus = self._next_node(left, row)
                row[node] = row.get(node, 0) + gpus
                self._free[node] -= gpus
                left -= gpus
            for node, gpus in row.items():
                self._free[node] += gpus
            self._put(job, row)

    def _put(self, job: JobView, row: Row) -> None:
        self.rows[job] = row
        for node, gpus in row.items():
            self._free[node] -= gpus
            if len(row) == 1:
                self._alone_on[node][job] = gpus

    def _next_node(self, left: int, used: Row) -> tuple[int, int]:
        """A node for as much of a job as one can hold, cleared if need be, and that amount."""
        free = self._free
        wanted = min(
            left, max((n for node, n in self._pool.items() if node not in used), default=1)
        )
        if roomy := [node for node in free if free[node] >= wanted]:
            return min(roomy, key=free.__getitem__), wanted
        clearable = {node: jobs for node in free if (jobs := self._in_the_way(node, wanted))}
        if not clearable:  # nodes of odd sizes, or GPUs that others hold: the job is split
            node = max(free, key=free.__getitem__)
            return node, free[node]
        node = min(clearable, key=lambda node: (len(clearable[node]), -free[node]))
        for job in clearable[node]:
            gpus = self._alone_on[node].pop(job)
            free[node] += gpus
            heapq.heappush(self._queue, (-gpus, job.order, job))
        return node, wanted

    def _in_the_way(self, node: int, wanted: int) -> list[JobView]:
        """The fewest smaller jobs whose eviction would free so many GPUs; empty if none would."""
        residents, free, evicted = self._alone_on[node], self._free[node], []
        for job in sorted(residents, key=lambda job: (-residents[job], -job.order)):
            if residents[job] < wanted and free < wanted:
                evicted.append(job)
                free += residents[job]
        return evicted if free >= wanted else []
