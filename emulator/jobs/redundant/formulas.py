"""Closed forms for one job whose tasks have Pareto(1, alpha) slowdowns, with no queueing.

From Aktas and Soljanin (arXiv:1906.05345). Latency is in base durations, and cost in base
durations × the cores of one task.
"""

import math


def latency(n: int, k: int, alpha: float, order: int = 1) -> float:
    """A moment of the time until k of n tasks have ended; infinite if the tail is too heavy."""
    _check(n, k, alpha)
    shift = order / alpha
    if n - k + 1 <= shift:
        return math.inf
    return math.exp(
        math.lgamma(n + 1)
        + math.lgamma(n - k + 1 - shift)
        - math.lgamma(n - k + 1)
        - math.lgamma(n + 1 - shift)
    )


def cost(n: int, k: int, alpha: float) -> float:
    """The mean time that all n tasks run for, the cancelled ones included."""
    return (n * alpha - (n - k) * latency(n, k, alpha)) / (alpha - 1)


def replicated_latency(k: int, copies: int, alpha: float) -> float:
    """The mean latency when each of k tasks needs the first of its own copies."""
    return latency(k, k, copies * alpha)


def replicated_cost(k: int, copies: int, alpha: float) -> float:
    """The mean cost of the same."""
    return copies * cost(k, k, copies * alpha)


def relaunch_latency(k: int, after: float, alpha: float) -> float:
    """The mean latency when the unfinished ones of k tasks start afresh once, at `after`."""
    from scipy.special import betainc

    plain = latency(k, k, alpha)
    if after <= 1:  # no task has ended by then
        return after + plain
    late = math.pow(after, -alpha)
    restarted = float(betainc(1 - 1 / alpha, k, late))
    return after * (1 - (1 - late) ** k) + plain * (1 + (1 / after - 1) * restarted)


def relaunch_cost(k: int, after: float, alpha: float) -> float:
    """The mean cost of the same."""
    if after <= 1:
        return k * after + cost(k, k, alpha)
    return cost(k, k, alpha) + k * math.pow(after, -alpha) * (alpha - after) / (alpha - 1)


def _check(n: int, k: int, alpha: float) -> None:
    if not 1 <= k <= n:
        raise ValueError(f"k should be from 1 to n, not {k} of {n}")
    if alpha <= 1:
        raise ValueError(f"alpha should be above 1, or the mean is infinite, not {alpha}")
