"""Fitting the goodput model's step time to a job's measurements.

The loss and the priors are Pollux's:

    RMS(ln compute − ln(step − sync)) + RMS(ln predicted step − ln step)
    + (γ − 1)² / 1000 + ((β_n / α_n)² + (β_r / α_r)²) / 100

A run refits thousands of times, and SciPy's L-BFGS-B would take most of its time. This is
Levenberg-Marquardt on the logarithms of the α and β, with each RMS term reweighted at every step.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba.extending import register_jitable

from emulator.jobs.elastic.goodput import TINY, Floats, GoodputModel
from emulator.support.kernels import kernel

_TERMS, _GAMMA = 7, 6
_SMOOTHING = 1e-8
"""Added under each root, whose slope would be infinite at an exact fit."""
_MOST_STEPS = 80
_TOLERANCE = 1e-7
_LONGEST_STEP = 1.5


def fit_step_time(steps: Sequence[Sequence[float]]) -> tuple[float, ...]:
    """Fit rows of `[nodes, gpus, local batch, step time, sync time]`.

    What has not been measured is assumed to cost nothing, so that a job is tried at larger sizes.
    """
    start = [0.1, 0.01, 0.1, 0.01, 0.1, 0.01, 1.001]
    fixed: dict[int, float] = {}
    if all(row[2] == steps[0][2] for row in steps):
        fixed[0] = sum(row[3] - row[4] for row in steps) / len(steps) / 2
    spread = any(row[0] > 1 for row in steps)
    if not spread:
        fixed[2] = fixed[3] = TINY
    if not any(row[0] == 1 < row[1] for row in steps):
        fixed[4] = fixed[5] = TINY
    if all(row[1] <= 2 for row in steps):
        fixed[3] = fixed[5] = TINY
    point = [math.log(fixed.get(term, start[term])) for term in range(_GAMMA)]
    free = np.array([term not in fixed for term in range(_TERMS)])
    found = _minimise(np.array(steps, np.float64), np.array([*point, start[_GAMMA]]), free).tolist()
    fit = [*map(math.exp, found[:_GAMMA]), found[_GAMMA]]
    if not spread:
        fit[2], fit[3] = max(fit[2], 1.1 * fit[4]), max(fit[3], 1.1 * fit[5])
    return tuple(fit)


@kernel(GoodputModel)
def _minimise(steps: Floats, point: Floats, free: Floats) -> Floats:
    system, trial_system = np.zeros((_TERMS, _TERMS + 1)), np.zeros((_TERMS, _TERMS + 1))
    trial = np.zeros(_TERMS)
    loss, damping = _linearise(steps, point, system), 1e-2
    for _ in range(_MOST_STEPS):
        _step(point, free, system, damping, trial)
        trial_loss = _linearise(steps, trial, trial_system)
        if trial_loss < loss:
            point, trial, system, trial_system = trial, point, trial_system, system
            gained, loss = loss - trial_loss, trial_loss
            if gained < _TOLERANCE and damping < 1e-3:
                break
            damping = max(damping / 5, 1e-7)
        elif damping > 1e4:
            break
        else:
            damping *= 8
    return point


@register_jitable
def _linearise(steps: Floats, point: Floats, system: Floats) -> float:
    """The loss. `system` receives the Gauss-Newton matrix, with the gradient as its last column."""
    gamma, count = point[_GAMMA], len(steps)
    fit = np.zeros(_GAMMA)
    for term in range(_GAMMA):
        fit[term] = math.exp(point[term])
    # For each of the two RMS terms and each row: the slopes, then the error.
    rows = np.zeros((2, count, _TERMS + 1))
    for row in range(count):
        nodes, gpus, step = steps[row, 0], steps[row, 1], steps[row, 3]
        pair = 2 if nodes > 1 else 4
        compute = fit[0] + fit[1] * steps[row, 2]
        network = fit[pair] + fit[pair + 1] * max(gpus - 2, TINY) if gpus > 1 else TINY
        log_compute, log_ratio = math.log(compute), math.log(network / compute)
        power = math.exp(gamma * log_ratio)
        log_sum, network_share = math.log1p(power), power / (1 + power)
        rows[0, row, 0], rows[0, row, 1] = fit[0] / compute, 1 - fit[0] / compute
        rows[0, row, _TERMS] = log_compute - math.log(step - steps[row, 4])
        rows[1, row, 0] = (1 - network_share) * rows[0, row, 0]
        rows[1, row, 1] = (1 - network_share) * rows[0, row, 1]
        if gpus > 1:
            rows[1, row, pair] = network_share * fit[pair] / network
            rows[1, row, pair + 1] = network_share * (1 - fit[pair] / network)
        rows[1, row, _GAMMA] = (network_share * log_ratio - log_sum / gamma) / gamma
        rows[1, row, _TERMS] = log_compute + log_sum / gamma - math.log(step)

    system.fill(0.0)
    loss = 1e-3 * (gamma - 1) ** 2
    system[_GAMMA, _GAMMA], system[_GAMMA, _TERMS] = 2e-3, 2e-3 * (gamma - 1)
    for alpha in range(2, _GAMMA, 2):
        penalty = 1e-2 * (fit[alpha + 1] / fit[alpha]) ** 2
        loss += penalty
        system[alpha, alpha] = system[alpha + 1, alpha + 1] = system[alpha + 1, _TERMS] = (
            2 * penalty
        )
        system[alpha, alpha + 1] = system[alpha + 1, alpha] = system[alpha, _TERMS] = -2 * penalty
    for part in range(2):
        squares = 0.0
        for row in range(count):
            squares += rows[part, row, _TERMS] ** 2
        rms = math.sqrt(squares / count + _SMOOTHING)
        loss += rms
        for row in range(count):
            for i in range(_TERMS):
                weight = rows[part, row, i] / (count * rms)
                for j in range(_TERMS + 1):
                    system[i, j] += weight * rows[part, row, j]
    return float(loss)


@register_jitable
def _step(point: Floats, free: Floats, system: Floats, damping: float, trial: Floats) -> None:
    """Put a damped step from `point` in `trial`, holding the terms that press on a bound."""
    matrix = system.copy()
    for i in range(_TERMS):
        low, high = (1.0, 10.0) if i == _GAMMA else (math.log(TINY), 30.0)
        slope = system[i, _TERMS]
        if not free[i] or (point[i] <= low and slope > 0) or (point[i] >= high and slope < 0):
            for j in range(_TERMS + 1):
                matrix[i, j] = 0.0
        matrix[i, i] += damping
    # Gauss-Jordan: the matrix is positive definite, so it needs no pivoting.
    for pivot in range(_TERMS):
        for i in range(_TERMS):
            factor = 0.0 if i == pivot else matrix[i, pivot] / matrix[pivot, pivot]
            for j in range(pivot, _TERMS + 1):
                matrix[i, j] -= factor * matrix[pivot, j]
    longest = _LONGEST_STEP
    for i in range(_TERMS):
        longest = max(longest, abs(matrix[i, _TERMS] / matrix[i, i]))
    for i in range(_TERMS):
        low, high = (1.0, 10.0) if i == _GAMMA else (math.log(TINY), 30.0)
        moved = point[i] - matrix[i, _TERMS] / matrix[i, i] * _LONGEST_STEP / longest
        trial[i] = min(max(moved, low), high)
