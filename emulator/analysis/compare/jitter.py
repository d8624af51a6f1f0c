"""Intervals for a Slurm site, whose seeds only shift the moments at which the scheduler looks.

One second can reorder a queue and so move many jobs' waits at once. Pairing the jobs of two single
runs would mistake that for the effect of a change, so only seeds count as replicates.
"""

from collections.abc import Sequence

from emulator.analysis.compare.intervals import Interval, over_seeds
from emulator.analysis.labels import policy_of
from emulator.analysis.results import Result


def is_jittered(runs: Sequence[Result]) -> bool:
    """Whether the seeds of these runs replay the same jobs of a site, under Slurm's own passes."""
    same_jobs = all("slurm" in r.params and "window" not in r.params.get("trace", ()) for r in runs)
    return same_jobs and any(policy_of(run) == "slurm" for run in runs)


def difference(ours: Sequence[float], theirs: Sequence[float]) -> Interval | None:
    """For the mean of ours less theirs, which are in one order of seeds. None with one seed."""
    return over_seeds([one - other for one, other in zip(ours, theirs, strict=True)])


def method(seeds: int) -> str:
    if seeds < 2:
        return "With one seed, a change cannot be told from Slurm's own noise. Run five or more."
    return (
        f"They are paired over {seeds} seeds, which shift the moments at which Slurm schedules"
        " (Student's t). If an interval includes 0, the change is noise."
    )
