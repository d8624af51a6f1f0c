"""The causes of `fit.judge` for all waiting shapes at once, added up over each job's waits.

Sets of shapes are `int`s (`support/bit_sets.py`). A shape that fits answers for all that ask for
less, and one that does not for all that ask for more, so that few are tried at each moment.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from emulator.analysis.explain.fit import (
    FRAGMENTATION,
    NO_CAPACITY,
    PASSED_OVER,
    at_least_size,
    fits,
    supplies,
)
from emulator.analysis.explain.moments import moments
from emulator.analysis.history import DIGITS, History, Span
from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import RESOURCES
from emulator.cluster.shape import Shape
from emulator.policies.fit_filter import FitFilter
from emulator.policies.shape_index import ShapeIndex
from emulator.support.bit_sets import lowest

_TICKS = 10**DIGITS
"""In a second. Sums of whole ticks are exact."""


def seconds_by_cause(
    history: History, waits: Mapping[int, list[Span]]
) -> dict[int, dict[str, list[float]]]:
    """For each shape and cause, the seconds of each of the shape's spans."""
    shapes = sorted((at_least_size(history, shape) for shape in waits if waits[shape]), key=_size)
    positions = {shape.id: position for position, shape in enumerate(shapes)}
    judge, covered, fitting = _Judge(shapes), _Stopwatches(len(shapes)), _Stopwatches(len(shapes))
    ticks = {shape.id: [[0, 0, 0] for _ in waits[shape.id]] for shape in shapes}
    jobs: Counter[int] = Counter()
    waiting = 0
    for time, marks, ledger, changed in moments(history, waits):
        now = round(time * _TICKS)
        for begins, shape, span in marks:
            position, sign, sums = positions[shape], -1 if begins else 1, ticks[shape][span]
            sums[0] += sign * now
            sums[1] += sign * covered.read(position, now)
            sums[2] += sign * fitting.read(position, now)
            jobs[shape] -= sign
            if jobs[shape] == begins:  # the first has begun, or the last has ended
                waiting ^= 1 << position
        judge.update(ledger, waiting, changed)
        covered.run(judge.covered, now)
        fitting.run(judge.fitting, now)
    return {
        shape: {
            NO_CAPACITY: [(whole - enough) / _TICKS for whole, enough, _ in spans],
            FRAGMENTATION: [(enough - fitted) / _TICKS for _, enough, fitted in spans],
            PASSED_OVER: [fitted / _TICKS for _, _, fitted in spans],
        }
        for shape, spans in ticks.items()
    }


class _Judge:
    def __init__(self, shapes: list[Shape]) -> None:
        """The shapes come smallest first."""
        self._shapes, self._index = shapes, ShapeIndex(shapes)
        self._judged = 0
        self.covered = 0
        """The shapes for which enough is free in all."""
        self.fitting = 0
        """Those of them that could be placed."""

    def update(self, ledger: Ledger, waiting: int, changed: bool) -> None:
        if changed:
            self._judged = self.covered = self.fitting = 0
        if new := waiting & ~self._judged:
            covered = self._covered(ledger, new)
            self._judged |= new
            self.covered |= covered
            self.fitting |= self._fitting(ledger, covered)

    def _covered(self, ledger: Ledger, among: int) -> int:
        covered, min_nodes = 0, self._index.column(_min_nodes)
        for example, members in self._index.by_node_filter(among):
            for supply in supplies(ledger, example):
                covered |= self._index.within(members & ~min_nodes.above(supply.nodes), supply.free)
        return covered

    def _fitting(self, ledger: Ledger, doubtful: int) -> int:
        """It tries the largest while they fit, and halves the range after one that does not."""
        index, fitting, surveyed = self._index, 0, False
        position = doubtful.bit_length() - 1
        while doubtful:
            shape = self._shapes[position]
            if fits(ledger, shape):
                fitting |= index.no_larger(doubtful, shape)
                doubtful &= ~fitting
                position = doubtful.bit_length() - 1
            elif doubtful := doubtful ^ index.no_smaller(doubtful, shape):
                if surveyed:
                    half = (lowest(doubtful) + doubtful.bit_length()) // 2
                    position = half + lowest(doubtful >> half)
                else:
                    doubtful, surveyed = index.admitted(doubtful, FitFilter(ledger)), True
                    position = doubtful.bit_length() - 1
        return fitting


class _Stopwatches:
    """One for each shape, in ticks."""

    def __init__(self, count: int) -> None:
        self._ticks: NDArray[np.int64] = np.zeros(count, np.int64)
        self._running = self._since = 0

    def run(self, running: int, now: int) -> None:
        """From now on just these run."""
        if running == self._running:
            return
        if self._running:
            count = len(self._ticks)
            packed = np.frombuffer(self._running.to_bytes(-(-count // 8), "little"), np.uint8)
            ran = np.unpackbits(packed, count=count, bitorder="little")
            self._ticks += ran * np.int64(now - self._since)
        self._running, self._since = running, now

    def read(self, position: int, now: int) -> int:
        return self._ticks.item(position) + (self._running >> position & 1) * (now - self._since)


def _size(shape: Shape) -> list[int]:
    return [shape.totals.get(resource, 0) for resource in RESOURCES]


def _min_nodes(shape: Shape) -> int:
    return shape.constraints.min_nodes
