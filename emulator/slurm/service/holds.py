"""Keeping a job from the scheduler: for other jobs, its begin time, or its array's throttle."""

from collections import deque
from typing import TypedDict, cast

from emulator.engine.job import Job
from emulator.engine.lifecycle import CANCELLED
from emulator.engine.service import Service
from emulator.slurm.submission import PENDING_EVENT, Condition, Fate, SiteSpec
from emulator.support.saved import Converted, Saved, Stateful

NEVER_SATISFIED = "DependencyNeverSatisfied"
_NEVER, _NOT_YET = float("inf"), None
_PLAIN = Fate()


class Progress(TypedDict):
    """Of the jobs under an id that others wait for."""

    unstarted: int
    unended: int
    failed: bool
    started_at: float


def fate_of(job: Job) -> Fate:
    """A job that was submitted to the run itself has none."""
    return cast(SiteSpec, job.spec).get("fate", _PLAIN)


def _array_of(job: Job) -> str:
    return cast(SiteSpec, job.spec)["slurm"]["array"]


class SiteHolds(Stateful):
    saved = Saved(
        progress="_progress",
        waiters="_waiters",
        let_through="_let_through",
        throttled=Converted(
            "_throttled",
            lambda saved: {array: deque(tasks) for array, tasks in saved.items()},
            lambda queues: {array: list(tasks) for array, tasks in queues.items()},
        ),
        to_check=Converted("_to_check", deque, list),
        timers="timers",
        released_at="released_at",
        ready_at="ready_at",
        rebuilt="_service _world",
    )

    def __init__(self, service: Service) -> None:
        self._service, self._world = service, service.world
        self._progress: dict[str, Progress] = {}
        self._waiters: dict[str, dict[str, None]] = {}
        self._let_through: dict[str, int] = {}
        """For each throttled array, how many of its tasks the scheduler has."""
        self._throttled: dict[str, deque[str]] = {}
        self._to_check: deque[str] = deque()
        self.timers = 0
        self.released_at: dict[str, float] = {}
        self.ready_at: dict[str, float] = {}
        """From when only its array's throttle held a task. It gains age meanwhile."""

    def job_submitted(self, job: Job) -> None:
        fate = fate_of(job)
        if "running_on" in fate:
            self._admit(job)
        elif not fate.keys().isdisjoint(("barred", "after", "begin", "throttle")):
            self._world.hold_back(job, self._service, "None")
            self._to_check.append(job.id)

    def time_has_come(self, name: str) -> None:
        self.timers -= 1
        self._to_check.append(name)

    def job_started(self, job: Job) -> None:
        for name, progress in self._awaited(job):
            progress["unstarted"] -= 1
            if not progress["unstarted"]:
                progress["started_at"] = self._world.now
                self._to_check += self._waiters.pop(name, ())

    def job_ended(self, job: Job, failed: bool) -> None:
        if job.started is None:
            self.job_started(job)
        for name, progress in self._awaited(job):
            progress["unended"] -= 1
            if not progress["unended"] or (failed and not progress["failed"]):
                self._to_check += self._waiters.pop(name, ())
            progress["failed"] |= failed
        if "throttle" in fate_of(job) and job.id in self.released_at:
            array = _array_of(job)
            self._let_through[array] -= 1
            queue = self._throttled.get(array, deque())
            while queue and queue[0] not in self._world.jobs:
                queue.popleft()
            if queue:
                self._to_check.append(queue.popleft())
            elif not self._let_through[array]:
                del self._let_through[array]
                self._throttled.pop(array, None)
        self.released_at.pop(job.id, None)
        self.ready_at.pop(job.id, None)

    def release_due(self) -> None:
        world, changed = self._world, dict[str, list[str]]()
        while self._to_check:
            job = world.jobs.get(self._to_check.popleft())
            if job is None or job.hold is None:
                continue
            reason = self._reason_to_hold(job)
            if reason is None:
                self._admit(job)
                world.reveal(job)
            elif reason == NEVER_SATISFIED and "cancel" not in job.spec:
                world.stop(job, CANCELLED, f"what it depends on went otherwise ({reason})")
            elif reason != job.hold.reason:
                world.hold_back(job, self._service, reason)
                changed.setdefault(reason, []).append(job.id)
        for reason, jobs in changed.items():
            world.log(PENDING_EVENT, reason=reason, jobs=jobs)

    def _admit(self, job: Job) -> None:
        self.released_at[job.id] = self._world.now
        if "throttle" in fate_of(job):
            self._let_through[_array_of(job)] = self._let_through.get(_array_of(job), 0) + 1

    def _reason_to_hold(self, job: Job) -> str | None:
        """Also sees to it that the job is checked again when that may have changed."""
        fate, now = fate_of(job), self._world.now
        if "barred" in fate:
            return fate["barred"]
        met = self._dependencies_met_at(job, fate)
        if met is None or met == _NEVER:
            return "Dependency" if met is None else NEVER_SATISFIED
        if (begin := max(met, fate.get("begin", 0))) > now:
            self.timers += 1
            self._world.call_at(begin, self._service, ["begin", job.id], late=True)
            return "Dependency" if met > now else fate["begin_reason"]
        if "throttle" in fate and self._let_through.get(_array_of(job), 0) >= fate["throttle"]:
            self._throttled.setdefault(_array_of(job), deque()).append(job.id)
            self.ready_at.setdefault(job.id, now)
            return "JobArrayTaskLimit"
        return None

    def _dependencies_met_at(self, job: Job, fate: Fate) -> float | None:
        conditions = fate.get("after", [])
        times = [self._met_at(condition) for condition in conditions]
        known = [time for time in times if time is not _NOT_YET]
        if fate.get("any_of") and min(known, default=_NEVER) < _NEVER:
            return min(known)
        if len(known) == len(times) or (_NEVER in known and not fate.get("any_of")):
            return max(known, default=0.0)
        for condition, time in zip(conditions, times, strict=True):
            if time is _NOT_YET:
                self._waiters.setdefault(condition["on"], {})[job.id] = None
        return _NOT_YET

    def _met_at(self, condition: Condition) -> float | None:
        progress, sort = self._progress.get(condition["on"]), condition["type"]
        if progress is None:
            return _NOT_YET
        if sort == "after":
            started = progress["started_at"] + condition.get("delay", 0)
            return _NOT_YET if progress["unstarted"] else started
        if sort == "afterok" and progress["failed"]:
            return _NEVER
        if progress["unended"]:
            return _NOT_YET
        return _NEVER if sort == "afternotok" and not progress["failed"] else 0.0

    def _awaited(self, job: Job) -> list[tuple[str, Progress]]:
        found = []
        for name, jobs in fate_of(job).get("awaited", {}).items():
            new = Progress(unstarted=jobs, unended=jobs, failed=False, started_at=0.0)
            found.append((name, self._progress.setdefault(name, new)))
        return found
