"""Intervals for a Slurm site, whose seeds only shift the moments at which the scheduler looks.

The real site lives through one such history, and would not repeat it after a change. So a change
counts only if it exceeds the spread between single runs. An interval for the mean would shrink with
each further seed, and call a gain what no administrator could ever observe.
"""

import math
import statistics
from collections.abc import Sequence

from emulator.analysis.compare.intervals import CONFIDENCE, Interval
from emulator.analysis.labels import policy_of
from emulator.analysis.results import Result


def is_jittered(runs: Sequence[Result]) -> bool:
    """Whether the seeds of these runs replay the same jobs of a site, under Slurm's own passes."""
    same_jobs = all("slurm" in r.params and "window" not in r.params.get("trace", ()) for r in runs)
    return same_jobs and any(policy_of(run) == "slurm" for run in runs)


def between_single_runs(ours: Sequence[float], theirs: Sequence[float]) -> Interval | None:
    """Where one more run of ours, less one more of theirs, would fall. None with one seed.

    It is a prediction interval, with Welch's degrees of freedom.
    """
    from scipy.special import stdtrit

    if (count := len(ours)) < 2:
        return None
    if list(ours) == list(theirs):
        return Interval(0.0, 0.0)
    difference = statistics.fmean(ours) - statistics.fmean(theirs)
    one, other = statistics.variance(ours), statistics.variance(theirs)
    if not (spread := one + other):
        return Interval(difference, difference)
    freedom = (count - 1) / ((one / spread) ** 2 + (other / spread) ** 2)
    reach = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(spread * (1 + 1 / count))
    return Interval(difference - reach, difference + reach)


def method(seeds: int) -> str:
    if seeds < 2:
        return "With one seed, a change cannot be told from Slurm's own noise. Run five or more."
    return (
        f"The {seeds} seeds shift the moments at which Slurm schedules. An interval holds 95% of"
        " the differences between one run of each side. If it includes 0, the change is noise."
    )
