"""The policy `recorded` on a Slurm site, whose history has each run of a job and its nodes."""

import math
from typing import cast

from emulator.cluster.placers import Placer
from emulator.policies import Decision, JobView, Plan, View
from emulator.policies.indexes import fixed_key
from emulator.slurm.placing import placement_on
from emulator.slurm.submission import RecordedRun, Recording


def _recording(job: JobView) -> Recording:
    """A job that was submitted to the run itself has no history, and starts when it can."""
    unrecorded = Recording(runs=[], not_before=job.submitted)
    return cast(Recording, job.fields.get("recorded", unrecorded))


@fixed_key
def _not_before(job: JobView) -> float:
    return _recording(job)["not_before"]


@fixed_key
def _requeued_first(job: JobView) -> int:
    return -len(_recording(job)["runs"])


def _next_run(job: JobView, now: float) -> RecordedRun | None:
    """The first that is not over. The last lasts until the job is done."""
    runs = _recording(job)["runs"]
    return next((run for run in runs if run["end"] > now or run is runs[-1]), None)


def repeat_runs(view: View, placer: Placer) -> Decision:
    plan, now, coming = view.plan(), view.now, [math.inf]
    for _, _, job in view.running_by(_requeued_first):
        if len(_recording(job)["runs"]) < 2:
            break
        if (run := _next_run(job, now)) and run["start"] > now:
            plan.release(job)
            coming.append(run["start"])
        elif run and run is not _recording(job)["runs"][-1]:
            coming.append(run["end"])
    due: list[tuple[JobView, RecordedRun | None]] = []
    for lane in view.waiting_by(_not_before).lanes.values():
        for not_before, _, job in lane:
            run = _next_run(job, now)
            if (start := run["start"] if run else not_before) <= now:
                due.append((job, run))
                continue
            coming.append(start)
            if not_before > now:
                break
    late = 0
    for job, run in _started(plan, due, placer):
        late += now - max(run["start"], job.submitted) > 1e-6 and run is _recording(job)["runs"][0]
        if run is not _recording(job)["runs"][-1]:
            coming.append(run["end"])
    decision = plan.decision(wake_at=None if min(coming) == math.inf else min(coming))
    decision.counters = {"late_starts": late} if late else None
    return decision


def _started(
    plan: Plan, due: list[tuple[JobView, RecordedRun | None]], placer: Placer
) -> list[tuple[JobView, RecordedRun]]:
    """Jobs on one node go first, as only their share of it is known. The rest go where they fit."""
    due.sort(key=lambda each: (len(each[1]["nodes"]) if each[1] else 0, each[0].order))
    for job, run in due:
        if run and (placement := placement_on(plan.ledger, job.shape, run["nodes"])):
            plan.assign(job, placement)
    for job, _ in due:
        if not plan.placement(job) and plan.may_fit(job):
            plan.place(job, placer)
    return [(job, run) for job, run in due if run and plan.placement(job)]
