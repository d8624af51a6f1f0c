"""A past job as a spec for the engine, on the run's clock."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import cast

from emulator.slurm import hostlists
from emulator.slurm.accounting import Accounts, usage_rate
from emulator.slurm.replay.admission import Admitted
from emulator.slurm.replay.history import PastJob
from emulator.slurm.replay.rows import Row
from emulator.slurm.replay.waiting import Waiting, fails
from emulator.slurm.replay.window import Charge
from emulator.slurm.site import Site
from emulator.slurm.submission import Fate, RecordedRun, Recording, SiteSpec, Submission
from emulator.traces.times import tidy

REQUEUED = "were queued more than once, and are one job each, as long as its last run"
UNKNOWN_LENGTH = "never ran to an end, so each runs until its cancel time or its limit"
RUNNING_BEFORE = "were running when the window began, and start at 0 on their nodes"
PENDING_BEFORE = "were pending when the window began, and are submitted at 0 with their age"
LOST_RESERVATION = "name a reservation that the site does not have, and run outside any"


class SpecMaker:
    def __init__(self, site: Site, origin: float, export: float, load: float) -> None:
        """`origin` is the date of time 0, and `export` the last date that history reaches."""
        self._site, self._origin, self._export, self._load = site, origin, export, load
        self._accounts = Accounts(site)
        self._node_ids = {node.name: number for number, node in enumerate(site.nodes)}
        self._node_lists: dict[str, list[int]] = {}
        self.remarks: Counter[str] = Counter()

    def specs(self, jobs: Sequence[tuple[PastJob, Submission, Admitted]]) -> list[SiteSpec]:
        begins = {j.id: time for j, _, _ in jobs if (time := self._reservation_start(j.first))}
        waiting = Waiting([job for job, _, _ in jobs], begins)
        specs = []
        for job, submission, admitted in jobs:
            remarks = list(admitted.remarks)
            if job.id in begins:
                submission["reservation"] = job.first.owner.reservation
            elif job.first.owner.reservation:
                remarks.append(LOST_RESERVATION)
            specs.append(self._spec(job, submission, admitted, waiting.fate(job, remarks), remarks))
            self.remarks.update(remarks)
        for (job, _, _), spec in zip(jobs, specs, strict=True):
            if names := [name for name in (job.id, job.group) if name in waiting.awaited]:
                spec["fate"]["awaited"] = {name: waiting.awaited[name] for name in names}
        return specs

    def charges(self, job: PastJob, submission: Submission, admitted: Admitted) -> list[Charge]:
        """What its real runs added to the usage of its association."""
        site, name = self._site, admitted.partitions[0]
        association = self._accounts.find(submission["account"], submission["user"], name)
        if association is None:
            return []
        tres = admitted.request.tres
        if admitted.request.exclusive and job.runs and (nodes := self._nodes(job.runs[0])):
            tres["cpu"] = sum(site.nodes[node].cpus for node in nodes)
        rate = usage_rate(tres, site.partitions[name], submission["qos"], site)
        return [Charge(association, rate, run["start"], run["end"]) for run in self.runs(job)]

    def runs(self, job: PastJob) -> list[RecordedRun]:
        return [
            RecordedRun(
                start=tidy((row.start or 0) - self._origin),
                end=tidy((row.end or self._export) - self._origin),
                nodes=self._nodes(row),
            )
            for row in job.runs
        ]

    def _nodes(self, row: Row) -> list[int]:
        """Empty unless the site has them all."""
        if row.nodes not in self._node_lists:
            try:
                names = hostlists.expand(row.nodes, len(self._node_ids))
                self._node_lists[row.nodes] = sorted({self._node_ids[name] for name in names})
            except (ValueError, KeyError):
                self._node_lists[row.nodes] = []
        return self._node_lists[row.nodes]

    def _reservation_start(self, row: Row) -> float | None:
        """Of the first spell of its reservation that was not over when it was submitted."""
        spells = self._site.reservations if row.owner.reservation else ()
        named = (each for each in spells if each.name == row.owner.reservation)
        return min((each.start for each in named if each.end > row.submit), default=None)

    def _spec(
        self,
        job: PastJob,
        submission: Submission,
        admitted: Admitted,
        fate: Fate,
        remarks: list[str],
    ) -> SiteSpec:
        first, last = job.first, job.last
        submit = tidy(max(0.0, first.submit - self._origin) / self._load)
        shift = submit - max(first.submit, self._origin)
        """Turns one of this job's dates into a time of the run."""
        runs = [run for run in self.runs(job) if run["end"] > 0 or run["start"] >= 0]
        fields = admitted.request.fields(self._site) | {
            "id": job.id,
            "kind": "rigid",
            "submit": submit,
            "partitions": "|".join(self._by_tier(admitted.partitions)),
            "partition": first.owner.partition or admitted.partitions[0],
            "tenant": submission["account"],
            "user": submission["user"],
            "state": last.state,
            "slurm": _described(job, submission, admitted),
            "fate": fate,
        }
        spec = cast(SiteSpec, fields)
        if admitted.barred:
            fate["barred"], fate["refused"] = admitted.barred, admitted.refused
        if "begin" in fate:
            fate["begin"] = tidy(fate["begin"] + shift)
        if fails(job):
            fate["fails"] = True
        if last.start is None and last.run_time is None and last.end is not None:
            spec["cancel"] = max(submit, tidy(last.end + shift))
        self._give_length(spec, last, admitted, remarks)
        remarks += [REQUEUED] * (len(job.rows) > 1)
        if first.submit < self._origin:
            self._carry_over(spec, first, runs, remarks)
        if runs and self._load == 1:
            spec["recorded_start"] = max(submit, runs[0]["start"])
        unstarted = spec.get("cancel", self._export + shift) if last.run_time is None else submit
        spec["recording"] = Recording(runs=runs, not_before=spec.get("recorded_start", unstarted))
        return spec

    def _by_tier(self, names: list[str]) -> list[str]:
        """The one that it really ran in is an outcome, so it must not be tried first."""
        return sorted(names, key=lambda name: (-self._site.partitions[name].tier, name))

    def _give_length(
        self, spec: SiteSpec, last: Row, admitted: Admitted, remarks: list[str]
    ) -> None:
        fate, limit = spec["fate"], admitted.time_limit
        if limit < math.inf:
            spec["estimate"] = fate["stop_after"] = limit
        if last.run_time is not None:
            spec["duration"] = last.run_time
            if last.state == "timeout" and not admitted.lowered:
                fate["stop_after"] = last.run_time
            elif limit < last.run_time and not admitted.lowered:
                # Slurm looks at the limits only every 30 s, and may allow some time over them.
                fate["stop_after"] = last.run_time
            if last.state == "timeout":
                fate["stop_after"] = min(fate["stop_after"], last.run_time)
                fate["outlasts"] = True
            return
        remarks.append(UNKNOWN_LENGTH)
        known = (last.end or self._export) - (last.start or last.submit)
        if limit == math.inf:
            spec["duration"] = max(known, 1.0)
            return
        overdue = last.start is not None and not admitted.lowered
        spec["duration"] = fate["stop_after"] = max(limit, known) if overdue else limit
        fate["outlasts"] = True

    def _carry_over(
        self, spec: SiteSpec, first: Row, runs: list[RecordedRun], remarks: list[str]
    ) -> None:
        """What happened before the window is history to every what-if, `Eligible` included."""
        fate, submission = spec["fate"], spec["slurm"]
        submission["submitted"] = first.submit - self._origin
        if first.eligible is not None and first.eligible < self._origin:
            submission["eligible"] = first.eligible - self._origin
        if not runs or runs[0]["start"] >= 0:
            remarks.append(PENDING_BEFORE)
            return
        remarks.append(RUNNING_BEFORE)
        done = -runs[0]["start"]
        fate.pop("barred", None)
        fate["running_on"] = runs[0]["nodes"]
        if len(runs) == 1:
            spec["duration"] = max(0.0, spec["duration"] - done)
            if "stop_after" in fate:
                fate["stop_after"] = max(0.0, fate["stop_after"] - done)
            if "estimate" in spec:
                spec["estimate"] = max(1.0, spec["estimate"] - done)


def _described(job: PastJob, submission: Submission, admitted: Admitted) -> Submission:
    flags = job.first.flags
    optional = {
        "nice": flags.nice,
        "array": job.array,
        "heterogeneous": job.heterogeneous,
        "interactive": flags.interactive,
        "exempt": admitted.exempt,
    }
    submission.update(cast(Submission, {key: value for key, value in optional.items() if value}))
    submission["partitions"], submission["tres"] = (
        sorted(admitted.partitions),
        admitted.request.tres,
    )
    if flags.interactive or flags.requeue is not None:
        submission["requeue"] = bool(flags.requeue) and not flags.interactive
    return submission
