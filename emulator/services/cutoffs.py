"""Ending a job early: when its owner cancels it, and when it reaches its time limit."""

from collections.abc import Set
from typing import Any

from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.lifecycle import CANCELLED, RUNNING, TIMEOUT
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.support.saved import Saved

BY_OWNER = "its owner cancelled it"
_ROUNDING = 1e-6
"""Seconds by which a job's run time may miss its limit through rounding alone."""


class Cutoffs(Service):
    """A job that completes at the very time of its `cancel` or its `limit` has completed."""

    name = "cutoffs"
    order = 90
    """After all that may move a job when an instant is over, so that its timer is set then."""
    saved = Saved(to_time="_to_time", runs_out_at="_runs_out_at")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._to_time: dict[str, None] = {}
        """Jobs with a limit that are placed, and whose timer is set once they advance."""
        self._runs_out_at: dict[str, float] = {}
        """The time of each job's latest timer. Timers for other times are out of date."""

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "cancel" in fields or "limit" in fields

    def job_submitted(self, job: Job) -> None:
        if "cancel" in job.spec:
            self.world.call_at(job.spec["cancel"], self, [CANCELLED, job.id])

    def annotate(self, job: Job) -> Fields | None:
        return {"limit": job.spec["limit"]} if "limit" in job.spec else None

    def job_moving(self, job: Job) -> None:
        if "limit" in job.spec:
            self._runs_out_at.pop(job.id, None)
            self._to_time[job.id] = None

    def job_ended(self, job: Job, status: str) -> None:
        self._runs_out_at.pop(job.id, None)
        self._to_time.pop(job.id, None)

    def timer(self, data: Any) -> None:
        status, name = data
        world = self.world
        if (job := world.jobs.get(name)) is None:
            return
        if status == CANCELLED:
            world.stop(job, CANCELLED, BY_OWNER)
        elif self._runs_out_at.get(name) != world.now:
            return
        elif self._time_left(job) <= _ROUNDING:
            world.stop(job, TIMEOUT, f"it reached its limit of {job.spec['limit']:g} s")
        else:  # it has stalled since the timer was set
            self._to_time[name] = None

    def after_instant(self) -> None:
        world = self.world
        for name in list(self._to_time):
            job = world.jobs[name]
            if job.state is RUNNING:
                self._runs_out_at[name] = time = world.now + max(0.0, self._time_left(job))
                world.call_at(time, self, [TIMEOUT, name])
            if job.state is RUNNING or not job.placement:
                del self._to_time[name]

    def expecting(self) -> bool:
        return any("cancel" in job.spec for job in self.world.jobs.values())

    def _time_left(self, job: Job) -> float:
        running = self.world.now - job.since if job.state is RUNNING else 0.0
        return job.spec["limit"] - job.run_time - running
