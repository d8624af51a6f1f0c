"""The lines of `exp-stats.txt` and the summary, from the Progressor's records."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import add, itemgetter
from typing import Any

from emulator.engine.records import COMPLETED, JOB_COLUMNS, REJECTED, UNFINISHED
from emulator.outputs import FORMAT
from emulator.support.data import Data
from emulator.support.tally import Tally
from emulator.version import VERSION

_KIND, _STATUS = JOB_COLUMNS.index("kind"), JOB_COLUMNS.index("status")
_finished, _jct, _wait, _restarts, _gpu_seconds, _cpu_seconds = (
    itemgetter(JOB_COLUMNS.index(column))
    for column in ("finished", "jct", "wait", "restarts", "gpu_seconds", "cpu_seconds")
)
Rows = Sequence[Sequence[Any]]


class JobTotals:
    """Over all jobs, or over those of one kind."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.jct, self.wait = Tally(), Tally()
        self.sums = [0.0, 0.0, 0.0, 0.0, 0.0]
        """JCT, restarts, GPU-seconds, CPU-seconds, and the last completion."""

    def add(self, rows: Rows) -> None:
        done = [row for row in rows if row[_STATUS] == COMPLETED]
        self.statuses[COMPLETED] += len(done)
        if len(done) < len(rows):
            self.statuses.update(row[_STATUS] for row in rows if row[_STATUS] != COMPLETED)
        jcts = list(map(_jct, done))
        self.jct.extend(jcts)
        self.wait.extend(map(_wait, done))
        # One value at a time, so that the sums do not depend on how rows were batched.
        jct, restarts, gpu_seconds, cpu_seconds, last = self.sums
        self.sums = [
            reduce(add, jcts, jct),
            reduce(add, map(_restarts, rows), restarts),
            reduce(add, map(_gpu_seconds, rows), gpu_seconds),
            reduce(add, map(_cpu_seconds, rows), cpu_seconds),
            max(last, max(map(_finished, done), default=last)),
        ]

    def figures(self, capacity_seconds: Data) -> Data:
        _, restarts, gpu_seconds, cpu_seconds, last = self.sums
        used = {"gpu": gpu_seconds, "cpu": cpu_seconds}
        return {
            "jobs": self.statuses.total(),
            **{status: self.statuses[status] for status in (COMPLETED, UNFINISHED, REJECTED)},
            **self.jct.figures("jct"),
            **self.wait.figures("wait"),
            "makespan": round(last, 3) if self.statuses[COMPLETED] else None,
            "restarts": int(restarts),
            "gpu_seconds": round(gpu_seconds, 3),
            "cpu_seconds": round(cpu_seconds, 3),
            "utilisation": {
                r: round(seconds / capacity_seconds[r], 6) if capacity_seconds.get(r) else 0.0
                for r, seconds in used.items()
            },
        }

    def snapshot(self) -> Data:
        tallies = {"jct": self.jct.snapshot(), "wait": self.wait.snapshot()}
        return {"statuses": dict(self.statuses), "sums": self.sums, **tallies}

    def restore(self, state: Data) -> None:
        self.statuses, self.sums = Counter(state["statuses"]), state["sums"]
        self.jct.restore(state["jct"])
        self.wait.restore(state["wait"])


class Figures:
    def __init__(self, about: Data, kinds: Sequence[str], slot_length: float) -> None:
        """`about` has `policy`, `seed`, `arrival`, `distribution`, `trace_hash` and `notes`."""
        self._about = about
        self._slot_length = slot_length
        self._all = JobTotals()
        self._by_kind = {kind: self._all if len(kinds) == 1 else JobTotals() for kind in kinds}
        self._last: Data = {"time": 0.0, "timeslot": 0, "completed": 0, "running": 0, "backlog": 0}
        self._wall_decision = 0.0

    def add_jobs(self, rows: Rows) -> None:
        if rows:
            self._all.add(rows)
            if len(self._by_kind) > 1:
                for kind, totals in self._by_kind.items():
                    totals.add([row for row in rows if row[_KIND] == kind])

    def progress(self) -> Data:
        counts = {key: self._last[key] for key in ("running", "backlog")}
        return counts | {"accounted": self._all.statuses.total()}

    def slot_line(self, slot: Data, runtime: float, lag: float) -> Data:
        """The keys and rounding are those of Optimus (Peng et al., EuroSys 2018), extended."""
        about, totals, used = self._about, self._all, slot["utilisation"]
        completed, rejected = totals.statuses[COMPLETED], totals.statuses[REJECTED]
        mean_jct = totals.sums[0] / completed if completed else 0.0
        line = {
            "timeslot": slot["timeslot"],
            "time": slot["time"],
            "num_submit_jobs": slot["submitted"] - rejected,
            "num_completed_jobs": completed,
            "num_uncompleted_jobs": slot["submitted"] - rejected - completed,
            "num_rejected_jobs": rejected,
            "arrival": slot["arrival"],
            "ts_completed": completed - self._last["completed"],
            "running": slot["running"],
            "backlog": slot["backlog"],
            "cluster_gpu_util": round(used["gpu"], 3),
            "cluster_cpu_util": round(used["cpu"], 3),
            "cluster_mem_util": round(used["mem"], 3),
            "cluster_bw_util": round(used["bw"], 3),
            "avg_completion_time": round(mean_jct, 3) if completed else -1,
            "avg_completion_slot": round(mean_jct / self._slot_length, 3) if completed else -1,
            "makespan": round(totals.sums[4], 3) if slot["complete"] and completed else -1,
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
            **slot["extras"],
        }
        self._wall_decision += slot["wall_decision"]
        self._last = {key: slot[key] for key in ("time", "timeslot", "running", "backlog")}
        self._last["completed"] = completed
        return line

    def summary(self, end: Data, runtime: float) -> Data:
        """`end` has no `totals` when the Progressor itself has failed."""
        about, totals = self._about, end.get("totals", {})
        capacity, services = totals.get("capacity_seconds", {}), totals.get("services", {})
        figures = {kind: jobs.figures(capacity) for kind, jobs in self._by_kind.items()}
        overall = next(iter(figures.values())) if len(figures) == 1 else self._all.figures(capacity)
        summary = {
            "format": FORMAT,
            "version": VERSION,
            "status": end["status"],
            "reason": end["reason"],
            "policy": about["policy"],
            "scheduler": totals.get("scheduler"),
            "oracle": totals.get("oracle", False),
            "seed": about["seed"],
            "trace_hash": about["trace_hash"],
            **overall,
            "utilisation": {r: round(u, 6) for r, u in totals.get("utilisation", {}).items()},
            "not_submitted": totals.get("not_submitted"),
            "time": self._last["time"],
            "slots": self._last["timeslot"],
            "node_hours": round(totals.get("node_seconds", 0.0) / 3600, 3),
            "decisions": totals.get("decisions"),
            "refused": totals.get("refused"),
            "counters": totals.get("counters", {}),
        }
        for name, extras in services.items():
            figures.get(name, summary).update(extras)
        return summary | {
            "by_kind": figures,
            "notes": about["notes"],
            "runtime": round(runtime, 3),
            "wall_decision": round(self._wall_decision, 6),
        }

    def snapshot(self) -> Data:
        by_kind = self._by_kind if len(self._by_kind) > 1 else {}
        return {
            "all": self._all.snapshot(),
            "by_kind": {kind: totals.snapshot() for kind, totals in by_kind.items()},
            "last": self._last,
            "wall_decision": self._wall_decision,
        }

    def restore(self, state: Data) -> None:
        self._all.restore(state["all"])
        for kind, totals in state["by_kind"].items():
            self._by_kind[kind].restore(totals)
        self._last, self._wall_decision = state["last"], state["wall_decision"]
