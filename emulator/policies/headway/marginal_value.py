"""What a job's progress is worth, in seconds of everyone's completion time.

Work that a job does not do now, it must do at its end. There it costs the job's own time, and
the time of the jobs still present, from which it takes a share of the cluster. So a unit of work
is worth

    min over sizes of (urgency + rivals · share of the cluster) / speed

A job with little left has many rivals at its end and is worth hurrying; the longest has few, and
yields. Sharing the cluster for the most value a second weighs that against how well each scales.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emulator.policies import JobView
from emulator.policies.headway.options import HeadwayOptions

Floats = NDArray[np.float64]


class Outlook(NamedTuple):
    """What is expected of a job. Work is in any unit, and speeds in that unit a second."""

    job: JobView
    speeds: Floats
    """At each size worth considering; all are above 0."""
    shares: Floats
    """The share of the cluster that each size takes."""
    left: float
    total: float


def marginal_values(
    outlooks: Sequence[Outlook], now: float, options: HeadwayOptions
) -> list[float]:
    """The value of a unit of each job's work."""
    # Cluster-seconds left, at the job's most frugal size.
    demands = [each.left * float((each.shares / each.speeds).min()) for each in outlooks]
    longest_first = sorted(range(len(outlooks)), key=lambda index: (-demands[index], -index))
    unit_values = [0.0] * len(outlooks)
    for longer, index in enumerate(longest_first):
        job, speeds, shares, _, total = outlooks[index]
        rivals = options.queue_weight * longer + options.crowd_weight * len(outlooks)
        shortest_run = total / float(speeds.max()) + job.restart_delay
        urgency = 1 + ((now - job.submitted) / shortest_run / options.patience) ** 2
        unit_values[index] = float(((urgency + rivals * shares) / speeds).min())
    return unit_values


def after_restart(speeds: Floats, left: float, delays: Floats | float, horizon: float) -> Floats:
    """Mean speeds until the job ends or the horizon comes, with a delay first."""
    return speeds / (1 + delays * np.maximum(speeds / left, 1 / horizon))
