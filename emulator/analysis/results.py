"""A run's outputs as tables."""

import io
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emulator.analysis import reading
from emulator.analysis.measures import figures_of
from emulator.config.loading import Overrides, ParamsSource
from emulator.engine.lifecycle import LAST_CAUSES, REJECTED
from emulator.engine.records import ALLOCATION_COLUMNS, JOB_COLUMNS, JobRecord
from emulator.outputs.figures import JobTotals
from emulator.outputs.folder import ALLOCATIONS, CLUSTER, JOBS, MANIFEST, PARAMS, STATS, SUMMARY
from emulator.outputs.lock import is_locked
from emulator.protocol import NodeDescription
from emulator.support.data import Data
from emulator.support.errors import InputError
from emulator.support.escaping import unescaped
from emulator.traces.kept import are_numbers

if TYPE_CHECKING:
    import pandas as pd

    from emulator.policies import Policy

RUNNING, INCOMPLETE = "running", "incomplete"
"""The statuses of a run that has no summary: still going, or cut short."""

_TEXT_COLUMNS = ("id", "kind", "status", "tenant", "reason", "job", "cause", "placement")
_NAME_COLUMNS = ("after", "partition", "qos", "account", "user", "service", "model", "application")
"""Kinds and services add these, in which `007` is a name and not a number."""


class Result:
    """The summary, and pandas tables. Each is read when first used, and not again."""

    def __init__(self, folder: Path, summary: Data | None = None, stats_name: str = STATS) -> None:
        self.folder = folder.resolve()
        """The run folder, as an absolute path."""
        self._stats_file = self.folder / stats_name
        self._asks_run = True
        if summary is not None:
            self.summary = summary

    def __repr__(self) -> str:
        return f"<Result of {self.folder}: {self.summary['status']}>"

    @cached_property
    def summary(self) -> Data:
        """`summary.json`, or while there is none, the same figures for the run so far."""
        running = is_locked(self.folder)
        written = reading.read_json(self.folder / SUMMARY)
        if written and "status" not in written:
            raise InputError(f"{self.folder / SUMMARY}: this is not the summary of a run")
        # A run that is being resumed may still have the summary of its interruption.
        if written and (not running or written["status"] == "finished"):
            return written
        return self._summary_so_far(RUNNING if running else INCOMPLETE)

    @cached_property
    def figures(self) -> dict[str, float | None]:
        """Every number of the summary, by its dotted key."""
        return figures_of(self.summary)

    @property
    def path(self) -> Path:
        """What `load` opens it by: its folder, or its file of stats if that has another name."""
        return self.folder if self._stats_file.name == STATS else self._stats_file

    @cached_property
    def about(self) -> Data:
        """`run.json`: what was known when the run began. Empty for a run of Optimus itself."""
        return reading.read_json(self.folder / MANIFEST)

    @cached_property
    def params(self) -> Data:
        """`params.toml`: the params as the run used them, with every default filled in."""
        return reading.read_toml(self.folder / PARAMS)

    @cached_property
    def jobs(self) -> "pd.DataFrame":
        """`jobs.csv`: a row for each job that has ended, or was unfinished when the run did.

        While the run goes on, its active jobs follow, each with its state as its `status` and with
        the `reason` why it waits.
        """
        if self._asks_run and is_locked(self.folder):
            from emulator.analysis.active import with_active_jobs

            return with_active_jobs(self.folder, lambda: self.table(JOBS, JOB_COLUMNS))
        return self.table(JOBS, JOB_COLUMNS)

    @cached_property
    def recorded(self) -> "Result":
        """The same run as its files alone have it, and so without its active jobs."""
        if not (self._asks_run and is_locked(self.folder)):
            return self
        twin = Result(self.folder, stats_name=self._stats_file.name)
        twin._asks_run = False
        return twin

    @cached_property
    def allocations(self) -> "pd.DataFrame":
        """`allocations.csv`: a row for each change to a job's placement."""
        return self.table(ALLOCATIONS, ALLOCATION_COLUMNS)

    @cached_property
    def stats(self) -> "pd.DataFrame":
        """`exp-stats.txt`, a row a timeslot."""
        import pandas as pd

        # The stats may be those of the original Optimus.
        lines = reading.read_records(self._stats_file, users_file=True)
        for number, line in enumerate(lines, 1):
            # Optimus itself has only the wall clock.
            time = line.setdefault("time", line.get("runtime"))
            if not reading.is_number(time) or "timeslot" not in line:
                raise InputError(f"{self._stats_file}: line {number}: has no timeslot with a time")
        return pd.DataFrame(lines) if lines else pd.DataFrame({"timeslot": [], "time": []})

    @cached_property
    def cluster(self) -> list[Data]:
        """The lines of `cluster.jsonl`: each state of each node, and each shape of job."""
        return reading.read_records(self.folder / CLUSTER)

    @cached_property
    def nodes(self) -> "pd.DataFrame":
        """A row for each node at the start, and for each change to it."""
        import pandas as pd

        latest: dict[int, NodeDescription] = {}
        changes = ((line["time"], reading.node_after(line, latest)) for line in self.cluster)
        rows = [{"time": time, **node} for time, node in changes if node]
        return pd.DataFrame([reading.flatten(row) for row in rows]).rename(columns={"id": "node"})

    @cached_property
    def waits(self) -> "pd.DataFrame":
        """Each job's `wait + stall_time` by cause, in seconds, as `explain` splits it."""
        from emulator.analysis.explain.causes import causes_table
        from emulator.analysis.history import History

        return causes_table(History(self))

    def table(self, name: str, columns: tuple[str, ...]) -> "pd.DataFrame":
        """A CSV file of the folder, which has at least these columns."""
        import pandas as pd

        path = self.folder / name
        text = reading.whole_rows(reading.read_text(path)) or ",".join(columns) + "\n"
        texts = [column for column in columns if column in _TEXT_COLUMNS]
        kept = self.params.get("trace", {}).get("keep", []) if name == JOBS else []
        try:
            # Only an empty cell is missing: a job may be called NA.
            table = pd.read_csv(
                io.StringIO(text),
                dtype=dict.fromkeys([*texts, *_NAME_COLUMNS, *kept], str),
                keep_default_na=False,
                na_values=[""],
                index_col=False,
                low_memory=False,
            )
        except ValueError as error:
            raise InputError(f"{path}: not valid CSV: {str(error).strip()}") from None
        if self.about.get("text_escaped") and "'" in text:
            for column in table.select_dtypes(exclude=["number", "bool"]):
                table[column] = table[column].map(_unescaped).astype(table[column].dtype)
        for column in set(kept).intersection(table.columns):
            if are_numbers(table[column].dropna()):
                table[column] = pd.to_numeric(table[column])
        for column in columns:
            if column not in table:
                raise InputError(f"{path}: line 1: there is no column {column}")
            if column in texts:
                table[column] = table[column].fillna("")
            elif table[column].dtype.kind not in "if":
                numbers = pd.to_numeric(table[column], errors="coerce").astype(float)
                if (bad := numbers.isna() & table[column].notna()).any():
                    raise InputError(f"{path}: line {bad.argmax() + 2}: {column} is not a number")
                table[column] = numbers
        return table

    def _summary_so_far(self, status: str) -> Data:
        import numpy as np

        stats = self.stats
        last: Data = {str(k): v for k, v in stats.iloc[-1].to_dict().items()} if len(stats) else {}
        totals = JobTotals(self.about.get("measured"))
        ended = self.recorded.jobs[list(JOB_COLUMNS)]
        totals.add([JobRecord(*row) for row in ended.itertuples(index=False)])
        lengths = np.diff(stats["time"].to_numpy(float), prepend=0.0)
        summary: Data = {
            "status": status,
            "policy": last.get("JOB_SCHEDULER", ""),
            **{
                key: self.about[key]
                for key in ("policy", "seed", "trace_hash")
                if key in self.about
            },
            **totals.figures({}),
            "utilisation": {
                resource: round(float(np.average(stats[column], weights=lengths)), 6)
                for resource in ("gpu", "cpu", "mem", "bw")
                if (column := f"cluster_{resource}_util") in stats and lengths.sum() > 0
            },
            "time": last.get("time", 0.0),
            "slots": len(stats),
        }
        submitted = last.get("num_submit_jobs", 0) + last.get("num_rejected_jobs", 0)
        summary["jobs"] = max(summary["jobs"], int(submitted))
        if not self.about:
            summary |= _optimus_figures(last)
        summary["unfinished"] = summary["jobs"] - sum(
            summary[key] for key in (*LAST_CAUSES, REJECTED)
        )
        return summary


def _unescaped(cell: Any) -> Any:
    return unescaped(cell) if isinstance(cell, str) else cell


def _optimus_figures(last: Data) -> Data:
    """What the last line says, in which -1 stands for "not yet"."""
    names = {"avg_jct": "avg_completion_time", "makespan": "makespan"}
    figures = {name: last[key] for name, key in names.items() if last.get(key, -1) >= 0}
    if "makespan" in figures:
        figures["status"] = "finished"
    return figures | {"completed": int(last.get("num_completed_jobs", 0))}


def load(folder: str | os.PathLike[str]) -> Result | Any:
    """Open a run, finished or not. Call it again to see what a running one has added.

    It also takes an `exp-stats.txt` of the original Optimus, or the folder that holds one. For a
    sweep's folder it gives the DataFrame that `sweep` does.
    """
    if reading.is_sweep(Path(folder)):
        from emulator.analysis.frames import sweep_frame

        return sweep_frame(Path(folder))
    return load_run(folder)


def load_run(folder: str | os.PathLike[str]) -> Result:
    path = Path(folder)
    if reading.is_run(path):
        return Result(path)
    if os.path.isfile(path):
        if path.name != STATS and reading.is_run(path.parent) and path.suffix != ".txt":
            raise InputError(f"{path}: give the run's folder, {path.parent}")
        result = Result(path.parent, stats_name=path.name)
        if result.stats.empty and path.name != STATS:
            raise InputError(f"{path}: this is neither a run folder nor an {STATS}")
        return result
    cause = f"not a run folder: it has no {STATS}" if os.path.isdir(path) else "no such folder"
    raise InputError(f"{path}: {cause}")


def run(
    params: ParamsSource,
    overrides: Overrides = None,
    *,
    out: str | Path | None = None,
    policy: "str | Policy | type[Policy] | None" = None,
    workload: "pd.DataFrame | None" = None,
) -> Result:
    """Run to the end, into `out` or a new folder under `logs/`.

    `params` is a path, the name of a shipped file, or a dict of tables. `overrides` maps dotted
    keys to values, as in `{"cluster.nodes": 16}`, or lists `KEY=VALUE` strings.

    `policy`, as a name, a class or an instance, replaces that of the params. `workload` replaces
    their jobs; it has the columns of the project's CSV, and is kept as `workload.csv`.

    Raises `InputError` before anything is written. `RunError` and `KeyboardInterrupt` come once the
    outputs so far are.
    """
    from emulator.runtime.given import launch_of

    outcome = launch_of(params, overrides, out, policy, workload).run()
    outcome.check()
    return Result(outcome.folder, outcome.summary)
