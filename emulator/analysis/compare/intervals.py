"""Confidence intervals for the mean of paired differences."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

CONFIDENCE = 0.95
BATCHES = 5
"""Few and long, since a queue ties a job's wait to that of many before it."""
LEAST_JOBS = 5 * BATCHES


@dataclass(frozen=True)
class Interval:
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 if it holds zero, so that the difference may be noise."""
        return (self.low > 0) - (self.high < 0)


def over_seeds(differences: Sequence[float]) -> Interval | None:
    """Student's t, for independent differences. None with fewer than two."""
    from scipy.special import stdtrit

    if (count := len(differences)) < 2:
        return None
    mean, error = statistics.fmean(differences), statistics.stdev(differences) / math.sqrt(count)
    reach = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * error
    return Interval(mean - reach, mean + reach)


def over_jobs(differences: Sequence[float]) -> Interval | None:
    """Batch means, for the differences of one workload's jobs in order of submission."""
    if (count := len(differences)) < LEAST_JOBS:
        return None
    mean = statistics.fmean(differences)
    batches = [
        differences[n * count // BATCHES : (n + 1) * count // BATCHES] for n in range(BATCHES)
    ]
    means = [statistics.fmean(batch) for batch in batches]
    shift = mean - statistics.fmean(means)  # batches may differ in length by one
    return over_seeds([each + shift for each in means])
