"""Slurm's own account of a job's wait, from what the site and its policy wrote to `run.log`."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from emulator.analysis import reading
from emulator.analysis.history import DIGITS, History, Span
from emulator.outputs.folder import LOG
from emulator.slurm.submission import PENDING_EVENT, PRIORITY_EVENT
from emulator.support.data import Data

NO_REASON = "None"
_MEANINGS = {
    NO_REASON: "no pass had given a reason yet",
    "Resources": "first in its partition, whose nodes were busy",
    "Priority": "behind another job of its partition",
    "Dependency": "waiting for other jobs",
    "DependencyNeverSatisfied": "what it waited for could no longer happen",
    "BeginTime": "before its begin time, or just requeued",
    "JobHeldUser": "held by its owner",
    "JobArrayTaskLimit": "its array was at its throttle",
    "Reservation": "waiting for its reservation",
    "ReqNodeNotAvail": "the nodes that it needed were reserved, out or kept for others",
    "PartitionTimeLimit": "its time limit is above its partition's",
    "PartitionNodeLimit": "its nodes are outside its partition's limits",
}


class Spell(NamedTuple):
    start: float
    end: float
    reason: str


@dataclass
class Pending:
    spells: list[Spell]
    priorities: list[Data]
    """When it was first left waiting and at each start: `time`, `priority` and its `parts`."""

    @property
    def seconds(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for start, end, reason in self.spells:
            totals[reason] += end - start  # type: ignore[assignment]
        return totals


def meaning(reason: str) -> str:
    if reason.startswith("Assoc"):
        return "at a limit of its account or its user"
    return _MEANINGS.get(
        reason, "at a limit of its QOS" if "Max" in reason or "Grp" in reason else ""
    )


def pending_of(history: History, job: str, waits: list[Span]) -> Pending | None:
    """None unless the policy `slurm` has had the job. `waits` are its times with no placement."""
    changes, priorities, from_policy = [], [], False
    spellings = {json.dumps(job), json.dumps(job, ensure_ascii=False)}
    for line in reading.read_text(history.run.folder / LOG).split("\n"):
        record = any(name in line for name in spellings) and reading.parse_record(line)
        if not record:
            continue
        if record.get("event") == PENDING_EVENT and job in record.get("jobs", ()):
            changes.append((round(record["time"], DIGITS), str(record["reason"])))
        elif record.get("event") == PRIORITY_EVENT and record.get("job") == job:
            wanted = ("time", "partition", "priority", "parts", "started_by")
            priorities.append({key: record[key] for key in wanted if key in record})
        else:
            continue
        from_policy |= "source" in record
    if not from_policy and history.run.summary.get("scheduler") != "slurm":
        return None
    spells = []
    for start, end in _joined(waits):
        edges = [(start, NO_REASON), *(each for each in changes if start <= each[0] < end)]
        for (low, reason), (high, _) in zip(edges, [*edges[1:], (end, "")], strict=True):
            spells += [Spell(low, high, reason)] * (low < high)
    return Pending(spells, priorities)


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and joined[-1][1] >= start:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
