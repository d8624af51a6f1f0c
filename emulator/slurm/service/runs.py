"""What a start means to a job: its limit begins anew, and a requeue has lost it its work."""

from emulator.engine.job import Job
from emulator.engine.lifecycle import CANCELLED, RUNNING, TIMEOUT
from emulator.engine.service import Service
from emulator.slurm.service.holds import fate_of
from emulator.support.saved import Saved, Stateful

MOST_REQUEUES = 100
"""A scheduler that takes turns among jobs would otherwise lose their work for ever."""


class Runs(Stateful):
    saved = Saved(to_time="_to_time", stops_at="_stops_at", rebuilt="_service _world")

    def __init__(self, service: Service) -> None:
        self._service, self._world = service, service.world
        self._to_time: dict[str, None] = {}
        """The jobs that have moved, whose timer is set once they advance."""
        self._stops_at: dict[str, float] = {}
        """The time of each job's latest timer. Timers for other times are out of date."""

    def job_submitted(self, job: Job) -> None:
        if fate_of(job).get("outlasts"):
            job.work += 1

    def job_moving(self, job: Job, keeps_work: bool) -> None:
        world = self._world
        self._stops_at.pop(job.id, None)
        self._to_time[job.id] = None
        if job.placement and not keeps_work:
            job.accrue(world.now)
            job.done = 0.0
            if job.restarts + 1 >= MOST_REQUEUES:
                world.call_at(world.now, self._service, ["give up", job.id])

    def job_ended(self, job: Job) -> None:
        self._stops_at.pop(job.id, None)
        self._to_time.pop(job.id, None)

    def set_timers(self) -> list[Job]:
        """Returns the jobs that have begun to advance."""
        world, begun = self._world, []
        for name in list(self._to_time):
            job = world.jobs[name]
            if job.state is RUNNING and (limit := fate_of(job).get("stop_after")) is not None:
                self._stops_at[name] = time = world.now + max(0.0, limit - job.done_at(world.now))
                world.call_at(time, self._service, ["limit", name])
            if job.state is RUNNING or not job.placement:
                del self._to_time[name]
            if job.state is RUNNING:
                begun.append(job)
        return begun

    def limit_reached(self, name: str) -> None:
        if self._stops_at.get(name) == self._world.now:
            self._world.stop(self._world.jobs[name], TIMEOUT, "it reached its time limit")

    def give_up(self, name: str) -> None:
        if job := self._world.jobs.get(name):
            reason = f"it was requeued {MOST_REQUEUES} times, and lost its work each time"
            self._world.stop(job, CANCELLED, reason)
