"""The states of a job.

    NEW ─┬─▶ HELD ─▶ QUEUED ◀─▶ STARTING, RUNNING, STALLED ─▶ ENDED
         └─────────────▲

A job can end in any state. A kind that places its own jobs keeps its hold on them, so they go
from HELD straight to a placement, and back.
"""

from enum import IntEnum
from typing import NamedTuple

COMPLETED, REJECTED, UNFINISHED = "completed", "rejected", "unfinished"
"""A job's `status`. Only a job that is still active when the run ends is unfinished."""
CANCELLED, TIMEOUT = "cancelled", "timeout"
"""The statuses of a job that its owner or a scheduler ended, and of one stopped at its limit."""
NOT_COMPLETED = (UNFINISHED, REJECTED, CANCELLED, TIMEOUT)
LAST_CAUSES = (COMPLETED, CANCELLED, TIMEOUT)
"""A row of `allocations.csv` with one of these causes is its job's last."""


class JobState(IntEnum):
    """Where a job is in its life."""

    NEW = 0
    """The services are hearing of its arrival."""
    HELD = 1
    """It has no placement, and the scheduler has not been told of it."""
    QUEUED = 2
    """It waits for the scheduler."""
    STARTING = 3
    """It is placed, and sits out a start or restart delay."""
    RUNNING = 4
    """It is placed, and advances."""
    STALLED = 5
    """It is placed, and its rate is 0."""
    ENDED = 6
    """It has left the cluster, with whatever status."""


NEW, HELD, QUEUED, STARTING, RUNNING, STALLED, ENDED = JobState


class Hold(NamedTuple):
    """Who keeps a job from the scheduler, and why."""

    by: str
    """The name of a kind or a service."""
    reason: str
