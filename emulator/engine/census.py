"""The one place that changes a job's state, and keeps the counts of each."""

from emulator.engine.job import Job
from emulator.engine.lifecycle import ENDED, HELD, NEW, QUEUED, Hold, JobState


class Census:
    def __init__(self) -> None:
        self.counts = [0] * len(JobState)
        """Of the active jobs, by state."""
        self.visible = 0
        """How many active jobs the scheduler is told of."""

    def enter(self, job: Job, state: JobState) -> None:
        self._count(job, -1)
        job.state = state
        self._count(job, 1)

    def set_hold(self, job: Job, hold: Hold | None) -> None:
        self._count(job, -1)
        job.hold = hold
        if job.state is HELD and hold is None:
            job.state = QUEUED
        self._count(job, 1)

    def _count(self, job: Job, change: int) -> None:
        if job.state is not NEW and job.state is not ENDED:
            self.counts[job.state] += change
            if job.hold is None:
                self.visible += change
