"""Backfill's plan: which whole nodes are promised when."""

import math
from bisect import bisect_left, bisect_right, insort
from functools import reduce
from operator import or_

from emulator.policies.slurm.node_sets import NodeSet


class Promises:
    def __init__(self) -> None:
        self._times = [-math.inf]
        self._promised: list[NodeSet] = [0]
        """From each of the times until the next."""
        self._lapses: list[tuple[float, NodeSet]] = []

    def add(self, start: float, end: float, nodes: NodeSet) -> None:
        if start < end:
            low, high = self._cut(start), self._cut(end)
            self._promised[low:high] = [each | nodes for each in self._promised[low:high]]
            insort(self._lapses, (end, nodes))

    def during(self, start: float, end: float) -> NodeSet:
        low, high = bisect_right(self._times, start) - 1, bisect_right(self._times, end)
        return reduce(or_, self._promised[low:high])

    def next_lapse(self, nodes: NodeSet, after: float) -> float:
        for index in range(bisect_right(self._lapses, (after, math.inf)), len(self._lapses)):
            if self._lapses[index][1] & nodes:
                return self._lapses[index][0]
        return math.inf

    def _cut(self, time: float) -> int:
        index = bisect_left(self._times, time)
        if self._times[index : index + 1] != [time]:
            self._times.insert(index, time)
            self._promised.insert(index, self._promised[index - 1])
        return index
