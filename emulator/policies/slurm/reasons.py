"""Why jobs are pending, in Slurm's words. Changes go to `run.log`, for `explain`."""

from emulator.policies.slurm.jobs import Entry, Job
from emulator.policies.slurm.priority import PriorityRule
from emulator.slurm.submission import PENDING_EVENT, PRIORITY_EVENT
from emulator.support.data import Data

RESOURCES, PRIORITY, BEGIN_TIME = "Resources", "Priority", "BeginTime"
NODES_UNAVAILABLE, RESERVATION = "ReqNodeNotAvail", "Reservation"


class Reasons:
    def __init__(self, priorities: PriorityRule) -> None:
        self._priorities = priorities
        self._given: dict[Job, str] = {}
        self._log: list[Data] = []

    def give(self, job: Job, reason: str) -> None:
        """Of a job's partitions, the first that a round looks at gives its reason."""
        self._given.setdefault(job, reason)

    def started(self, entry: Entry, by: str) -> None:
        self._given.pop(entry.job, None)
        self._note_priority(entry, started_by=by)
        entry.job.reason = ""

    def drain(self) -> list[Data]:
        changed: dict[str, list[str]] = {}
        for job, reason in self._given.items():
            if reason != job.reason:
                if not job.reason and self._priorities.settings.multifactor:
                    self._note_priority(job.entries[0])
                job.reason = reason
                changed.setdefault(reason, []).append(job.id)
        log, self._log, self._given = self._log, [], {}
        return log + [
            {"event": PENDING_EVENT, "reason": r, "jobs": ids} for r, ids in changed.items()
        ]

    def _note_priority(self, entry: Entry, **more: str) -> None:
        self._priorities.update([entry])
        line: Data = {"event": PRIORITY_EVENT, "job": entry.job.id, **more}
        line |= {"partition": entry.partition.name, "priority": entry.priority}
        if self._priorities.settings.multifactor:
            parts = self._priorities.parts(entry)
            line["parts"] = {name: round(part) for name, part in parts.items() if part}
        self._log.append(line)
