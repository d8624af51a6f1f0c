"""Choosing one size for each job within a budget: the multiple-choice knapsack problem."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emulator.support.kernels import kernel

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def choose_sizes(values: Sequence[Sequence[float] | Floats], budget: int) -> list[int]:
    """The sizes of greatest summed `values[job][size]` that total at most `budget`.

    Sizes count from 0, whose value must be finite; `-inf` forbids another. Among equal sums the
    last job decides first, preferring its smallest size above 0.
    """
    table = np.full((len(values), max(map(len, values), default=1)), -np.inf)
    for job, own in enumerate(values):
        table[job, : len(own)] = own
    sizes: list[int] = best_sizes(table, max(0, budget)).tolist()
    return sizes


@kernel()
def best_sizes(values: Floats, budget: int) -> Ints:
    jobs, width = values.shape
    budget = min(budget, jobs * (width - 1))
    choices = np.zeros((jobs, budget + 1), np.int32)
    before, after = np.zeros(budget + 1), np.zeros(budget + 1)
    for job in range(jobs):
        idle, smaller = values[job, 0], -np.inf
        after.fill(-np.inf)
        for size in range(1, min(width, budget + 1)):
            value = values[job, size]
            if value > smaller:
                smaller = value
                for left in range(size, budget + 1):
                    if before[left - size] + value > after[left]:
                        after[left], choices[job, left] = before[left - size] + value, size
        for left in range(budget + 1):
            if before[left] + idle > after[left]:
                after[left], choices[job, left] = before[left] + idle, 0
        before, after = after, before
    sizes = np.zeros(jobs, np.int64)
    for job in range(jobs - 1, -1, -1):
        sizes[job] = choices[job, budget]
        budget -= sizes[job]
    return sizes
