"""Gavel's shares: the part of its time that each job should spend on each type of GPU.

A job's shares add up to 1 at most, and no type is asked for more GPUs than it has. Its mean rate
is the sum of rate × share over the types.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_RATIO_TOLERANCE = 1e-9


class SolverFailed(Exception):
    """HiGHS found no optimum."""


class Problem(NamedTuple):
    rates: Floats
    """By job and type; 0 where a job cannot run. Each job has one above 0."""
    gpus: Floats
    """By job."""
    capacity: Floats
    """By type."""
    time_limit: float = 60.0
    """Seconds for each linear programme."""

    def mean_rates(self, shares: Floats) -> Floats:
        rates: Floats = (self.rates * shares).sum(axis=1)
        return rates

    def equal_shares(self) -> Floats:
        """Each type's GPUs divided evenly among the jobs."""
        shares = self.capacity / (len(self.gpus) * self.gpus[:, None])
        scaled: Floats = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)
        return scaled


class Solution(NamedTuple):
    shares: Floats
    optimum: float


def max_min(problem: Problem, weights: Floats) -> Solution:
    """The greatest least rate, each relative to the job's weight and to its rate on a mean GPU."""
    usual = problem.rates @ problem.capacity / problem.capacity.sum()
    return _greatest_least(problem, weights * usual / problem.gpus)


def makespan(problem: Problem, left: Floats) -> Solution:
    """The soonest time by which all the work that is left can be done."""
    shares, pace = _greatest_least(problem, left)
    return Solution(shares, 1 / pace)


def finish_time(problem: Problem, left: Floats, ages: Floats, alone: Floats) -> Solution:
    """The least worst ratio of a job's completion time to that on an equal share.

    `alone` is the time that the work done so far would have taken on an equal share.
    """
    from scipy.optimize import brentq

    fair = alone + left / problem.mean_rates(problem.equal_shares())

    def at(ratio: float) -> Solution:
        return _greatest_least(problem, left / (ratio * fair - ages))

    def worst(shares: Floats) -> float:
        return float(((ages + left / problem.mean_rates(shares)) / fair).max())

    # No job beats its fastest type, and equal shares are one answer.
    low, high = float(((ages + left / problem.rates.max(axis=1)) / fair).max()), 0.0
    if (best := at(low)).optimum < 1 - _RATIO_TOLERANCE:
        high = worst(problem.equal_shares()) * 1.001
        best = at(brentq(lambda ratio: at(ratio).optimum - 1, low, high, rtol=_RATIO_TOLERANCE))
    return Solution(best.shares, worst(best.shares) if high else low)


def max_sum(problem: Problem) -> Solution:
    """The greatest sum of rates. Jobs of equal size and rates get equal shares."""
    described = np.column_stack([problem.gpus, problem.rates])
    alike, group, counts = np.unique(described, axis=0, return_inverse=True, return_counts=True)
    grouped = problem._replace(rates=alike[:, 1:] * counts[:, None], gpus=alike[:, 0] * counts)
    shares = _solve(grouped, None)[group.ravel()]
    return Solution(shares, float(problem.mean_rates(shares).sum()))


def fifo(problem: Problem, preference: Floats) -> Floats:
    """In turn, each job has all its time on the type with room that it prefers most.

    Ties go to the earlier type. The first job that fits nowhere ends the pass.
    """
    shares, free = np.zeros_like(problem.rates), problem.capacity.copy()
    for job, gpus in enumerate(problem.gpus):
        roomy = free >= gpus
        if not roomy.any():
            break
        if (usable := roomy & (problem.rates[job] > 0)).any():
            best = int(np.argmax(np.where(usable, preference[job], -np.inf)))
            shares[job, best] = 1
            free[best] -= gpus
    return shares


def _greatest_least(problem: Problem, needs: Floats) -> Solution:
    """The greatest z at which each job's mean rate is z × its need or more."""
    # HiGHS's tolerances are absolute, so make the neediest job's z about 1.
    relative = problem.rates / needs[:, None]
    shares = _solve(problem, relative / relative.max(axis=1).min())
    return Solution(shares, float((relative * shares).sum(axis=1).min()))


def _solve(problem: Problem, relative: Floats | None) -> Floats:
    """Maximise the least of the jobs' mean `relative` rates, or else the sum of their rates."""
    from scipy import sparse
    from scipy.optimize import linprog

    jobs, types = problem.rates.shape
    by_job = sparse.kron(sparse.eye(jobs), np.ones((1, types)), format="csr")
    rows: list[list[Any]] = [[by_job], [sparse.kron(problem.gpus[None, :], sparse.eye(types))]]
    limits, most = [np.ones(jobs), problem.capacity], (problem.rates > 0).ravel().astype(float)
    costs = -problem.rates.ravel() / problem.rates.max()
    if relative is not None:
        # A job that needs next to nothing would only make the programme ill-conditioned.
        bounded = relative / np.maximum(relative.max(axis=1, keepdims=True) / 1e6, 1)
        rows = [[row[0], None] for row in rows]
        rows.append([-by_job.multiply(bounded.ravel()), np.ones((jobs, 1))])
        limits.append(np.zeros(jobs))
        costs, most = np.append(np.zeros(jobs * types), -1.0), np.append(most, np.inf)
    found = linprog(
        costs,
        sparse.bmat(rows),
        np.concatenate(limits),
        bounds=np.column_stack([np.zeros(len(most)), most]),
        options={"time_limit": problem.time_limit},
    )
    if not found.success:
        raise SolverFailed(found.message)
    shares: Floats = found.x[: jobs * types].reshape(jobs, types).clip(0, 1)
    return shares
