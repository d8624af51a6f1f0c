"""Confidence intervals for the mean of paired differences."""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

CONFIDENCE = 0.95
BATCHES = 5
"""Few and long, since a queue ties a job's wait to that of many before it."""
_SHORT_BATCHES = 20
"""For the skewness, which five values would not show."""
LEAST_JOBS = 5 * BATCHES


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 if it holds zero, so that the difference may be noise."""
        return (self.low > 0) - (self.high < 0)


def over_seeds(differences: Sequence[float]) -> Interval | None:
    """Student's t, for independent differences. None with fewer than two."""
    if len(differences) < 2:
        return None
    mean = statistics.fmean(differences)
    reach = _quantile(len(differences)) * _standard_error(differences)
    return Interval(mean - reach, mean + reach)


def over_jobs(differences: Sequence[float]) -> Interval | None:
    """Batch means, for the differences of one workload's jobs in order of submission.

    A few long queues make such means lopsided, and Student's interval then falls short on that
    side. Willink's correction for skewness stretches it there.
    """
    if len(differences) < LEAST_JOBS:
        return None
    mean, t = statistics.fmean(differences), _quantile(BATCHES)
    error = _standard_error(_batch_means(differences, BATCHES))
    a = _skewness(_batch_means(differences, _SHORT_BATCHES)) / (6 * math.sqrt(_SHORT_BATCHES))

    def corrected(r: float) -> float:
        return (math.cbrt(1 + 6 * a * (r - a)) - 1) / (2 * a) if abs(a) > 1e-9 else r

    return Interval(mean - max(t, corrected(t)) * error, mean - min(-t, corrected(-t)) * error)


def _quantile(count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))


def _standard_error(values: Sequence[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


def _batch_means(values: Sequence[float], count: int) -> list[float]:
    edges = [n * len(values) // count for n in range(count + 1)]
    return [statistics.fmean(values[start:end]) for start, end in pairwise(edges)]


def _skewness(values: Sequence[float]) -> float:
    count, mean, deviation = len(values), statistics.fmean(values), statistics.stdev(values)
    if not deviation:
        return 0.0
    cubes = sum(((value - mean) / deviation) ** 3 for value in values)
    return cubes * count / ((count - 1) * (count - 2))
