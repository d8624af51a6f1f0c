"""The lines of `exp-stats.txt` and the summary, from the Progressor's records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from typing import TypedDict

from emulator.engine.lifecycle import CANCELLED, COMPLETED, REJECTED, TIMEOUT, UNFINISHED
from emulator.engine.records import JobRecord, RunEnd, SlotRecord, Totals
from emulator.outputs import FORMAT
from emulator.outputs.lines import About, ClusterFigures, Measured, SlotLine, SummaryHead
from emulator.protocol import Fields
from emulator.support.data import Data
from emulator.support.saved import Converted, Nested, Saved, Stateful
from emulator.support.tally import Tally
from emulator.version import VERSION

_STATUSES = (COMPLETED, UNFINISHED, REJECTED, CANCELLED, TIMEOUT)


def _added(total: float, values: Sequence[float]) -> float:
    """One value at a time, so that the sum does not depend on how the jobs were batched."""
    for value in values:
        total += value
    return total


class LastSlot(TypedDict):
    time: float
    timeslot: int
    completed: int
    running: int
    backlog: int


class JobTotals(Stateful):
    """Over all jobs, or over those of one kind."""

    saved = Saved(
        statuses=Converted("statuses", Counter, dict),
        sums=["total_jct", "restarts", "gpu_seconds", "cpu_seconds", "makespan"],
        jct=Nested("jct"),
        wait=Nested("wait"),
        rebuilt="_measured",
    )

    def __init__(self, measured: Measured | None = None) -> None:
        self._measured = measured
        self.statuses: Counter[str] = Counter()
        self.jct, self.wait = Tally(), Tally()
        self.total_jct = self.restarts = self.gpu_seconds = self.cpu_seconds = self.makespan = 0.0

    def add(self, jobs: Sequence[JobRecord]) -> None:
        done = [job for job in jobs if job.status == COMPLETED]
        self.statuses[COMPLETED] += len(done)
        if len(done) < len(jobs):
            self.statuses.update(job.status for job in jobs if job.status != COMPLETED)
        jcts = [job.jct or 0.0 for job in done]
        if window := self._measured:
            start, end = window["start"], window["start"] + (window["length"] or inf)
            timed = [job for job in done if start <= job.submitted < end]
            self.jct.extend([job.jct or 0.0 for job in timed])
        else:
            timed = done
            self.jct.extend(jcts)
        self.wait.extend([job.wait for job in timed])
        self.total_jct = _added(self.total_jct, jcts)
        self.restarts = _added(self.restarts, [job.restarts for job in jobs])
        self.gpu_seconds = _added(self.gpu_seconds, [job.gpu_seconds for job in jobs])
        self.cpu_seconds = _added(self.cpu_seconds, [job.cpu_seconds for job in jobs])
        self.makespan = max(self.makespan, max([job.finished or 0.0 for job in done], default=0.0))

    def figures(self, capacity_seconds: Mapping[str, float]) -> Fields:
        used = {"gpu": self.gpu_seconds, "cpu": self.cpu_seconds}
        return {
            "jobs": self.statuses.total(),
            **{status: self.statuses[status] for status in _STATUSES},
            **self.jct.figures("jct"),
            **self.wait.figures("wait"),
            "makespan": round(self.makespan, 3) if self.statuses[COMPLETED] else None,
            "restarts": int(self.restarts),
            "gpu_seconds": round(self.gpu_seconds, 3),
            "cpu_seconds": round(self.cpu_seconds, 3),
            "utilisation": {
                r: round(seconds / capacity_seconds[r], 6) if capacity_seconds.get(r) else 0.0
                for r, seconds in used.items()
            },
        }


class Figures(Stateful):
    saved = Saved(
        all=Nested("_all"),
        last="last_slot",
        wall_decision="_wall_decision",
        by_hand="_by_kind",
        rebuilt="_about _slot_length",
    )

    def __init__(self, about: About, kinds: Sequence[str], slot_length: float) -> None:
        self._about = about
        self._slot_length = slot_length
        measured = about.get("measured")
        self._all = JobTotals(measured)
        self._by_kind = {k: self._all if len(kinds) == 1 else JobTotals(measured) for k in kinds}
        self.last_slot = LastSlot(time=0.0, timeslot=0, completed=0, running=0, backlog=0)
        self._wall_decision = 0.0

    def add_jobs(self, rows: Sequence[JobRecord]) -> None:
        if rows:
            self._all.add(rows)
            if len(self._by_kind) > 1:
                for kind, totals in self._by_kind.items():
                    totals.add([row for row in rows if row.kind == kind])

    @property
    def accounted(self) -> int:
        """How many jobs have a row."""
        return self._all.statuses.total()

    def slot_line(self, slot: SlotRecord, runtime: float, lag: float) -> Fields:
        """The keys and rounding are those of Optimus (Peng et al., EuroSys 2018), extended."""
        about, totals, used = self._about, self._all, slot["utilisation"]
        completed, rejected = totals.statuses[COMPLETED], totals.statuses[REJECTED]
        cancelled, timed_out = totals.statuses[CANCELLED], totals.statuses[TIMEOUT]
        mean_jct = totals.total_jct / completed if completed else 0.0
        line: SlotLine = {
            "timeslot": slot["timeslot"],
            "time": slot["time"],
            "num_submit_jobs": slot["submitted"] - rejected,
            "num_completed_jobs": completed,
            "num_uncompleted_jobs": slot["submitted"]
            - rejected
            - completed
            - cancelled
            - timed_out,
            "num_rejected_jobs": rejected,
            "num_cancelled_jobs": cancelled,
            "num_timeout_jobs": timed_out,
            "arrival": slot["arrival"],
            "ts_completed": completed - self.last_slot["completed"],
            "running": slot["running"],
            "backlog": slot["backlog"],
            "cluster_gpu_util": round(used["gpu"], 3),
            "cluster_cpu_util": round(used["cpu"], 3),
            "cluster_mem_util": round(used["mem"], 3),
            "cluster_bw_util": round(used["bw"], 3),
            "avg_completion_time": round(mean_jct, 3) if completed else -1,
            "avg_completion_slot": round(mean_jct / self._slot_length, 3) if completed else -1,
            "makespan": round(totals.makespan, 3) if slot["complete"] and completed else -1,
            "tot_num_running_tasks": slot["tasks"],
            "ps_cpu_usage": [],
            "worker_cpu_usage": [],
            "scaling_overhead": slot["delay_seconds"],
            "testing_overhead": 0.0,
            "JOB_SCHEDULER": about["policy"],
            "JOB_ARRIVAL": about["arrival"],
            "JOB_DISTRIBUTION": about["distribution"],
            "runtime": round(runtime, 3),
            "wall_decision": round(slot["wall_decision"], 6),
            "wall_lag": round(lag, 6),
        }
        self._wall_decision += slot["wall_decision"]
        self.last_slot = {
            "time": slot["time"],
            "timeslot": slot["timeslot"],
            "completed": completed,
            "running": slot["running"],
            "backlog": slot["backlog"],
        }
        whole = {**line, **slot["extras"]}
        for name, value in slot.get("gauges", {}).items():
            whole[f"gauges.{name}" if name in whole else name] = value
        return whole

    def summary(self, end: RunEnd, runtime: float) -> Data:
        about, totals = self._about, end.get("totals")
        head: SummaryHead = {
            "format": FORMAT,
            "version": VERSION,
            "status": end["status"],
            "reason": end["reason"],
            "policy": about["policy"],
            "scheduler": totals["scheduler"] if totals else None,
            "oracle": totals["oracle"] if totals else False,
            "seed": about["seed"],
            "trace_hash": about["trace_hash"],
        }
        capacity = totals["capacity_seconds"] if totals else {}
        by_kind = {kind: dict(jobs.figures(capacity)) for kind, jobs in self._by_kind.items()}
        overall = next(iter(by_kind.values())) if len(by_kind) == 1 else self._all.figures(capacity)
        summary = {**head, **overall, **self._cluster_figures(totals)}
        for name, extras in totals["services"].items() if totals else ():
            by_kind.get(name, summary).update(extras)
        return summary | {
            "by_kind": by_kind,
            "notes": about["notes"],
            "runtime": round(runtime, 3),
            "wall_decision": round(self._wall_decision, 6),
        }

    def _cluster_figures(self, totals: Totals | None) -> ClusterFigures:
        used = totals["utilisation"] if totals else {}
        return {
            "utilisation": {resource: round(share, 6) for resource, share in used.items()},
            "not_submitted": totals["not_submitted"] if totals else None,
            "time": self.last_slot["time"],
            "slots": self.last_slot["timeslot"],
            "node_hours": round(totals["node_seconds"] / 3600, 3) if totals else 0.0,
            "decisions": totals["decisions"] if totals else None,
            "refused": totals["refused"] if totals else None,
            "counters": totals["counters"] if totals else {},
        }

    def snapshot(self) -> Data:
        by_kind = self._by_kind if len(self._by_kind) > 1 else {}
        return {**super().snapshot(), "by_kind": {k: own.snapshot() for k, own in by_kind.items()}}

    def restore(self, state: Data) -> None:
        super().restore(state)
        for kind, totals in state["by_kind"].items():
            self._by_kind[kind].restore(totals)
