"""Splitting the time in which jobs did not advance by its cause."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypedDict, cast

import numpy as np
import pandas as pd

from emulator.analysis.explain.fit import (
    FRAGMENTATION,
    NO_CAPACITY,
    PASSED_OVER,
    Verdict,
    pieces,
    timelines,
)
from emulator.analysis.explain.totals import seconds_by_cause
from emulator.analysis.history import DIGITS, History, Span
from emulator.engine.lifecycle import REJECTED
from emulator.support.data import Data

QUOTA, NOT_ELIGIBLE, RESTARTING = "quota", "not_eligible", "restarting"
CAUSES = {
    NO_CAPACITY: "no capacity",
    FRAGMENTATION: "fragmentation",
    QUOTA: "quota",
    PASSED_OVER: "passed over",
    NOT_ELIGIBLE: "not eligible",
    RESTARTING: "restarting",
}

Piece = tuple[float, float, Verdict]


class JobRow(TypedDict, total=False):
    """What `explain` reads of a row of `jobs.csv`. An active job has only the first six."""

    id: str
    kind: str
    status: str
    submitted: float
    tenant: str
    shape: int
    reason: str
    jct: float
    run_time: float
    wait: float
    stall_time: float
    eligible: float
    quota_wait: float
    after: str
    lost_time: float
    insisted_until: float
    level_spanned: str
    network_time: float


@dataclass
class Waits:
    """When a job had no placement."""

    held: list[Piece] = field(default_factory=list)
    """Out of the scheduler's sight."""
    queued: list[Span] = field(default_factory=list)

    def by_shape(self, history: History, job: JobRow) -> dict[int, list[Span]]:
        """`queued`, by the shape that the job had then: a stricter one while it insisted."""
        shape, until = job["shape"], job.get("insisted_until", math.nan)
        if math.isnan(until) or (strict := history.insisting.get(shape)) is None:
            return {shape: self.queued}
        return {
            strict: [(start, min(end, until)) for start, end in self.queued if start < until],
            shape: [(max(start, until), end) for start, end in self.queued if end > until],
        }

    def pieces(self, history: History, job: JobRow) -> list[Piece]:
        spans = self.by_shape(history, job)
        found = timelines(history, spans)
        queued = (pieces(found[shape], span) for shape in spans for span in spans[shape])
        return self.held + [piece for each in queued for piece in each]


def waits_of(history: History, job: JobRow) -> Waits:
    submitted = job["submitted"]
    end = round(submitted + job["wait"], DIGITS) if job["status"] == REJECTED else history.end
    eligible = float(job.get("eligible", submitted))
    if math.isnan(eligible):
        eligible = end
    quota_from = eligible - job["quota_wait"] if job.get("quota_wait", 0) > 0 else eligible
    if quota_from - submitted < 2 * 10**-DIGITS:
        quota_from = submitted
    waits = Waits()
    for start, stop in history.unplaced(job["id"], submitted, end):
        for low, high, cause in ((start, quota_from, NOT_ELIGIBLE), (quota_from, eligible, QUOTA)):
            if max(start, low) < min(stop, high):
                waits.held.append((max(start, low), min(stop, high), Verdict(cause)))
        if max(start, eligible) < stop:
            waits.queued.append((max(start, eligible), stop))
    if job["kind"] == "inference" and _cluster_places_requests(history.run.params):
        waits.held += [(*span, Verdict(NO_CAPACITY, "gpu")) for span in waits.queued]
        waits.queued = []
    return waits


def _cluster_places_requests(params: Data) -> bool:
    """It then starts a request as soon as there is a GPU that the request may have."""
    joint = params.get("scheduler", {}).get("options", {}).get("joint")
    return not joint and params.get("inference", {}).get("placement") != "scheduler"


def all_waits(history: History) -> list[tuple[JobRow, Waits]]:
    """For each job that spent any time unplaced."""
    jobs = history.run.jobs
    jobs = jobs[(jobs["wait"] > 0) & jobs["shape"].isin(history.shapes)]
    wanted = ["id", "kind", "status", "submitted", "wait", "shape", "eligible", "quota_wait"]
    wanted.append("insisted_until")
    columns = {name: jobs[name].tolist() for name in wanted if name in jobs}
    cells = zip(*columns.values(), strict=True)
    rows = (cast(JobRow, dict(zip(columns, row, strict=True))) for row in cells)
    return [(job, waits_of(history, job)) for job in rows]


def causes_table(history: History) -> pd.DataFrame:
    """Seconds by cause, a row for each row of `jobs.csv`."""
    jobs = history.run.jobs
    place = {name: index for index, name in enumerate(jobs["id"].tolist())}
    seconds = {cause: np.zeros(len(jobs)) for cause in CAUSES}
    seconds[RESTARTING] = jobs["stall_time"].to_numpy(float)
    spans: dict[int, list[Span]] = defaultdict(list)
    owners: dict[int, list[int]] = defaultdict(list)
    for job, waits in all_waits(history):
        for start, end, verdict in waits.held:
            seconds[verdict.cause][place[job["id"]]] += end - start
        for shape, queued in waits.by_shape(history, job).items():
            spans[shape] += queued
            owners[shape] += [place[job["id"]]] * len(queued)
    for shape, by_cause in seconds_by_cause(history, spans).items():
        for cause, lasted in by_cause.items():
            np.add.at(seconds[cause], owners[shape], lasted)
    return pd.DataFrame({"id": jobs["id"], **{c: s.round(DIGITS) for c, s in seconds.items()}})
