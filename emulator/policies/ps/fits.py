"""Optimus's two fits (Peng et al., EuroSys 2018, section 3). Each gives None when it fails."""

import math
from collections.abc import Sequence

from emulator.jobs.ps.losses import LossCurve
from emulator.policies.ps.measurements import Points

FEWEST_LOSSES = 3
_MOST_WEIGHT = 16
"""So that one much used size cannot outweigh all the probes."""


def step_terms(ps: int, workers: int, sync: bool) -> tuple[float, ...]:
    """What the coefficients multiply to give 1/speed.

    Sync:  1/f = θ0/w + θ1 + θ2·w/p + θ3·w + θ4·p
    Async: w/f = θ0 + θ1·w/p + θ2·w + θ3·p
    """
    if sync:
        return 1 / workers, 1.0, workers / ps, workers, ps
    return 1 / workers, 1 / ps, 1.0, ps / workers


def fitted_speed(coefficients: Sequence[float], ps: int, workers: int, sync: bool) -> float:
    terms = step_terms(ps, workers, sync)
    return 1 / sum([theta * term for theta, term in zip(coefficients, terms, strict=True)])


def fit_speed(points: Points, sync: bool) -> list[float] | None:
    """Non-negative least squares on relative errors, over the points with a positive speed."""
    from scipy.optimize import nnls

    rows, wanted = [], []
    for (ps, workers), (speed, count) in points.items():
        if speed > 0:
            weight = math.sqrt(min(count, _MOST_WEIGHT))
            rows.append([term * speed * weight for term in step_terms(ps, workers, sync)])
            wanted.append(weight)
    if len(rows) < len(step_terms(1, 1, sync)):
        return None
    try:
        coefficients: list[float] = nnls(rows, wanted)[0].tolist()
    except (RuntimeError, ValueError):
        return None
    return coefficients if 0 < sum(coefficients) < math.inf else None


def fit_loss(losses: Sequence[float]) -> LossCurve | None:
    """Fit the losses after epochs 1, 2 and so on. Their thirds weigh 1, 16 and 256."""
    import numpy as np
    from scipy.optimize import least_squares

    if len(losses) < FEWEST_LOSSES or not 0 < min(losses) < max(losses) < math.inf:
        return None
    values, epochs = np.array(losses), np.arange(1, len(losses) + 1)
    weights = 4.0 ** ((epochs - 1) // math.ceil(len(losses) / 3))

    def errors(x: Sequence[float]) -> object:
        return weights * (1 / (x[0] * epochs + x[1]) + x[2] - values)

    def slopes(x: Sequence[float]) -> object:
        inner = -weights / (x[0] * epochs + x[1]) ** 2
        return np.column_stack([inner * epochs, inner, weights])

    floor = min(losses) / 2
    first, last = 1 / (losses[0] - floor), 1 / (losses[-1] - floor)
    if last <= first:  # the loss has not fallen
        return None
    guess = [(last - first) / len(losses), first, floor]
    found = least_squares(errors, guess, slopes, bounds=(0, np.inf), max_nfev=200)
    return LossCurve(*found.x.tolist()) if found.success else None
