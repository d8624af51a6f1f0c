"""Prioritised replay (Schaul et al., ICLR 2016), with DL2's priorities."""

import numpy as np

from emulator.learning.dl2.episodes import Columns, joined
from emulator.support.archive import Array

_FLOOR, _CEILING = 0.01, 4.0


class Replay:
    """The newest samples. With an `exponent` of 0, all are equally likely."""

    def __init__(self, capacity: int, exponent: float) -> None:
        self._capacity, self._exponent = capacity, exponent
        self.columns: Columns = {}

    def add(self, samples: Columns, errors: Array) -> None:
        samples = {**samples, "priority": self._priorities(errors)}
        whole = joined([self.columns, samples]) if self.columns else samples
        self.columns = {name: column[-self._capacity :] for name, column in whole.items()}

    def draw(self, random: np.random.Generator, count: int, beta: float) -> tuple[Array, Array]:
        """Rows in proportion to priority, one from each of `count` equal strata, and weights.

        With a `beta` of 1, the weights undo the bias wholly. Their mean is 1.
        """
        priorities = self.columns["priority"]
        ends = np.cumsum(priorities)
        points = (np.arange(count) + random.random(count)) * (ends[-1] / count)
        rows = np.minimum(np.searchsorted(ends, points), len(ends) - 1)
        weights = priorities[rows] ** -beta
        return rows, (weights / weights.mean()).astype(np.float32)

    def update(self, rows: Array, errors: Array) -> None:
        self.columns["priority"][rows] = self._priorities(errors)

    def state_dict(self) -> Columns:
        return self.columns

    def load_state_dict(self, columns: Columns) -> None:
        self.columns = columns

    def _priorities(self, errors: Array) -> Array:
        sizes = np.abs(errors, dtype=float) + _FLOOR
        priorities: Array = np.fmin(sizes, _CEILING) ** self._exponent
        return priorities
