"""The multiple-choice knapsack."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

_TIE = 1e-12
"""Sums of the same values in another order differ by less than this share."""


def choose_sizes(values: Sequence[ArrayLike], budget: int) -> list[int]:
    """The sizes of greatest total value within the budget; `values[j][w - 1]` is job j's at w.

    Of equal solutions, going from the last job backwards, it takes the smallest positive size,
    and 0 only where it must.
    """
    rows = [np.asarray(row, dtype=float)[:budget] for row in values]
    budget = min(budget, sum(map(len, rows)))
    margin = max(map(len, rows), default=0)
    # best[j, margin + c] is the most that the first j jobs make of c GPUs.
    best = np.full((len(rows) + 1, margin + budget + 1), -np.inf)
    best[0, margin:] = 0.0
    shifted = np.lib.stride_tricks.sliding_window_view(best, budget + 1, axis=1)[:, ::-1]
    for job, row in enumerate(rows):
        with_job = (shifted[job, 1 : len(row) + 1] + row[:, None]).max(axis=0, initial=-np.inf)
        np.maximum(shifted[job, 0], with_job, out=best[job + 1, margin:])
    sizes = [0] * len(rows)
    for job in reversed(range(len(rows))):
        optimum = best[job + 1, margin + budget]
        totals = shifted[job, 1 : len(rows[job]) + 1, budget] + rows[job]
        optimal = np.flatnonzero(totals >= optimum - _TIE * abs(optimum))
        sizes[job] = int(optimal[0]) + 1 if len(optimal) else 0
        budget -= sizes[job]
    return sizes
