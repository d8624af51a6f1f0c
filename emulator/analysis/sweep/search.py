"""Searching for the smallest cluster that meets a target."""

import operator
import re
import statistics
from collections.abc import Generator, Sequence
from dataclasses import dataclass

from emulator.analysis.measures import SECONDS, SHARE, Measure
from emulator.analysis.naming import Naming
from emulator.analysis.sweep.folder import PointResult
from emulator.support.errors import InputError, excerpt
from emulator.support.units import parse_duration

_TARGET = re.compile(
    r"\s*([\w.-]+)\s*(<=|>=|<|>)\s*(-?\d+\.?\d*(?:e-?\d+)?|-?\.\d+)\s*([a-z%]*)\s*"
)
_RELATIONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}

Search = Generator[int, list[PointResult], int | None]
"""Yields a size to try and is sent its rows, one a seed. Returns the answer, if there is one."""


@dataclass(frozen=True)
class Target:
    figure: Measure
    relation: str
    bound: float

    @classmethod
    def parse(cls, text: str, naming: Naming | None = None) -> "Target":
        if not (found := _TARGET.fullmatch(text)):
            raise InputError(f'--find {excerpt(text)}: should be like "p95_wait<=10min", in quotes')
        key, relation, amount, unit = found.groups()
        figure = (naming or Naming()).measure(key)
        bound: float | None = None
        if not unit:
            bound = float(amount)
        elif figure.unit == SECONDS:
            bound = parse_duration(amount + unit)
        elif figure.unit == SHARE and unit == "%":
            bound = float(amount) * 0.01
        if bound is None:
            raise InputError(f"--find {excerpt(text)}: {key} is not measured in {unit}")
        return cls(figure, relation, bound)

    @property
    def key(self) -> str:
        return self.figure.key

    def __str__(self) -> str:
        return f"{self.figure.label} {self.relation} {self.figure.show(self.bound)}"

    def value(self, rows: Sequence[PointResult]) -> float | None:
        """The mean over seeds; None if a run failed or has no such figure."""
        values = [None if row.error else row.figures.get(self.key) for row in rows]
        return None if None in values else statistics.fmean(v for v in values if v is not None)

    def met_by(self, rows: Sequence[PointResult]) -> bool:
        value = self.value(rows)
        return value is not None and bool(_RELATIONS[self.relation](value, self.bound))


def smallest(sizes: Sequence[int], start: int, targets: Sequence[Target]) -> Search:
    """Double from `start` until the targets are met, then bisect. `sizes` rise."""
    tried: dict[int, list[PointResult]] = {}

    def rejected(size: int) -> int:
        return sum(row.summary.get("rejected", 0) for row in tried[size])

    def suffices(size: int) -> Generator[int, list[PointResult], bool]:
        if size not in tried:
            tried[size] = yield size
        if not all(target.met_by(tried[size]) for target in targets):
            return False
        # A cluster must not meet the target by turning away the jobs that are too big for it.
        if rejected(size) and sizes[-1] not in tried:
            tried[sizes[-1]] = yield sizes[-1]
        return not rejected(size) or rejected(size) <= rejected(sizes[-1])

    last = len(sizes) - 1
    failing, enough = -1, next((n for n, size in enumerate(sizes) if size >= start), last)
    while not (yield from suffices(sizes[enough])):
        if enough == last:
            return None
        failing, enough = enough, min(last, 2 * enough + 1)
    while enough - failing > 1:
        middle = (failing + enough) // 2
        if (yield from suffices(sizes[middle])):
            enough = middle
        else:
            failing = middle
    return sizes[enough]
