"""What kept each job from being eligible: other jobs, an array's throttle, or a time.

`Eligible` is an outcome of the recorded schedule, so it is used only where no cause is known.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import cast

from emulator.slurm.replay.history import PastJob
from emulator.slurm.submission import Condition, DependencyType, Fate
from emulator.support.units import UNITS

BY_ELIGIBLE = "became eligible late for no cause that the export shows, and keep that time"
THROTTLED = "are of arrays with no throttle in SubmitLine, and get the most that ran at once"
_TYPES = {
    **{name: name for name in ("after", "afterany", "afterok", "afternotok")},
    "aftercorr": "afterok",
    "afterburstbuffer": "afterany",
}
_TARGET = re.compile(r"(\d{1,18}(?:_\d{1,9})?)(?:_\*)?(?:\+(\d{1,7}))?")
_FROM_NOW = re.compile(r"now(?:\+(\d{1,9})(min|h|d|w)?[a-z]*)?")
_SECONDS = {**UNITS, "w": 7 * UNITS["d"], "": 1}


class Waiting:
    """Gives each job, in order of submission, the parts of its `Fate` that hold it back."""

    def __init__(self, jobs: Sequence[PastJob], reservations: Mapping[str, float]) -> None:
        """`reservations` has the time at which each job's reservation begins, by the job's id."""
        self._reservations = reservations
        self._groups: dict[str, list[PastJob]] = defaultdict(list)
        for job in jobs:
            self._groups[job.group or job.id].append(job)
        self._throttles = {n: _throttle(g) for n, g in self._groups.items() if g[0].array}
        self._earlier: dict[str, tuple[str, list[PastJob]]] = {}
        """For each name that a dependency can use, the id that it means and the jobs under that."""
        self._namesakes: dict[tuple[str, str], list[str]] = {}
        self._singletons: dict[str, list[str]] = {}
        self.awaited: Counter[str] = Counter()
        """How many jobs each id stands for, of the ids that some job waits for."""

    def fate(self, job: PastJob, remarks: list[str]) -> Fate:
        """Its `begin` is a date."""
        row, fate = job.first, Fate()
        if conditions := list(self._conditions(job)):
            fate["after"] = conditions
            fate["any_of"] = "?" in row.flags.dependency
        eligible = row.eligible
        if job.array:
            throttle, inferred, eligible = self._throttles[job.array]
            if throttle:
                fate["throttle"] = throttle
            remarks += [THROTTLED] * inferred
        explained = bool(conditions) and not row.flags.hold
        reserved = self._reservations.get(job.id, 0)
        if explained and (match := _FROM_NOW.fullmatch(row.flags.begin.lower())):
            fate["begin"] = row.submit + int(match[1] or 0) * _SECONDS[match[2] or ""]
        elif not explained and eligible is None and not job.runs:
            fate["barred"] = "JobHeldUser"
        elif not explained and eligible is not None and eligible > max(row.submit + 1, reserved):
            fate["begin"] = min(eligible, row.start or eligible)
            remarks += [BY_ELIGIBLE] * (not row.flags.begin and not row.flags.hold)
        if "begin" in fate:
            fate["begin_reason"] = "JobHeldUser" if row.flags.hold else "BeginTime"
        if reserved > fate.get("begin", row.submit):
            fate["begin"], fate["begin_reason"] = reserved, "Reservation"
        self._remember(job)
        return fate

    def _remember(self, job: PastJob) -> None:
        """A job waits only for those before it, so that no jobs can wait for each other."""
        group = job.group or job.id
        members = self._groups[group]
        if job.group and job.first.raw_id not in ("", str(job.number)):
            self._earlier[job.first.raw_id] = (job.id, [job])
        self._earlier[job.id.partition("#")[0]] = (job.id, [job])
        if job is members[-1]:
            self._earlier[group.partition("#")[0]] = (group, members)
            if job.first.name:
                self._namesakes.setdefault((job.first.owner.user, job.first.name), []).append(group)

    def _conditions(self, job: PastJob) -> Iterator[Condition]:
        """One on a job that the replay does not have is taken as met."""
        for clause in filter(None, re.split(r"[,?]", job.first.flags.dependency.lower())):
            name, *targets = (
                clause.split(":") if not clause[0].isdecimal() else ("afterany", clause)
            )
            if name == "singleton":
                name, targets = "afterany", self._singleton(job)
            for match in filter(None, map(_TARGET.fullmatch, targets if name in _TYPES else ())):
                found = (
                    self._earlier.get(f"{match[1]}_{job.index}") if name == "aftercorr" else None
                )
                if found := found or self._earlier.get(match[1]):
                    yield self._condition(job, _TYPES[name], *found, int(match[2] or 0))

    def _singleton(self, job: PastJob) -> list[str]:
        """Those since the last singleton of its name, which in turn waited for the rest."""
        group = job.group or job.id
        if group not in self._singletons:
            self._singletons[group] = self._namesakes.pop(
                (job.first.owner.user, job.first.name), []
            )
        return self._singletons[group]

    def _condition(
        self, job: PastJob, name: str, target: str, members: list[PastJob], minutes: int
    ) -> Condition:
        if target not in self.awaited:
            self.awaited[target] = len(members)
        # If it ran although its condition failed, somebody lifted the condition.
        if job.runs and name in ("afterok", "afternotok") and "?" not in job.first.flags.dependency:
            name = name if any(map(fails, members)) == (name == "afternotok") else "afterany"
        condition = Condition(type=cast(DependencyType, name), on=target)
        if minutes and name == "after":
            condition["delay"] = minutes * 60.0
        return condition


def fails(job: PastJob) -> bool:
    return job.last.state not in ("completed", "pending", "running", "suspended", "")


def _throttle(tasks: list[PastJob]) -> tuple[int | None, bool, float | None]:
    """An array's throttle, whether that is inferred, and when its first task was eligible."""
    times = {task.first.eligible for task in tasks} - {None}
    first = min(cast(set[float], times), default=None)
    if throttle := next(filter(None, (task.first.flags.throttle for task in tasks)), None):
        return throttle, False, first
    if len(times) < 2 or "aftercorr" in tasks[0].first.flags.dependency:
        return None, False, first
    runs = [run for task in tasks for run in task.runs]
    changes = [(run.start or 0, 1) for run in runs] + [(run.end, -1) for run in runs if run.end]
    return max([1, *accumulate(change for _, change in sorted(changes))]), True, first
