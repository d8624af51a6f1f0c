"""The parts of a report that hold for every kind of job."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from emulator.analysis.explain.causes import CAUSES, causes_table
from emulator.analysis.measures import (
    SECONDS,
    capitalised,
    measure,
    number,
    resource_name,
    time_unit,
)
from emulator.analysis.report.charts import Chart, Series
from emulator.analysis.report.nodes import node_charts
from emulator.analysis.report.page import Section
from emulator.analysis.report.runs import Jobs, Run, Runs, of_kind
from emulator.analysis.report.steps import Steps, rounded
from emulator.analysis.tables import ResultTable
from emulator.cluster.nodes import RESOURCES
from emulator.engine.lifecycle import LAST_CAUSES, REJECTED

_MOST_MOVES_TO_REPLAY = 40_000
_MOST_TENANTS, _LONGEST_WAITS = 50, 5


def over_time(runs: Runs) -> Section:
    used = [r for r in RESOURCES if any(run.result.summary["utilisation"].get(r) for run in runs)]
    main, others = (used or ["gpu"], []) if len(runs) == 1 else (used[:1] or ["gpu"], used[1:])
    charts = _utilisation(runs, "utilisation", main, wide=True)
    if not used and runs.have("shared"):
        lines = {"": lambda run: run.slots("hosts_in_use", 100 / (len(run.history.nodes) or 1))}
        title, label = "Host utilisation", "Hosts with a task (%)"
        charts = runs.over_time("utilisation", title, label, lines, wide=True, y_top=100)
    charts += runs.over_time("queue", "Queue", "Waiting (jobs)", {"": _queue}, wide=True)
    for resource in others:
        charts += _utilisation(runs, f"utilisation-{resource}", [resource], wide=False)
    if any(not run.result.about for run in runs):
        active = {"": "num_uncompleted_jobs"}
        charts += runs.over_time("active", "Uncompleted jobs", "Waiting or running (jobs)", active)
    charts += runs.over_time(
        "fragments",
        "What is left over on partly used GPUs",
        "Of all GPUs (%)",
        {"": lambda run: run.slots("gpu_fragmentation", 100)},
    )
    return Section("Over time", [*charts])


def _utilisation(runs: Runs, key: str, resources: list[str], wide: bool) -> list[Chart]:
    lines = {
        resource_name(r): partial(Run.slots, column=f"cluster_{r}_util", factor=100)
        for r in resources
    }
    title = capitalised(f"{next(iter(lines)) if len(lines) == 1 else 'cluster'} utilisation")
    return runs.over_time(key, title, "Allocated (%)", lines, wide=wide, y_top=100)


def _queue(run: Run) -> Steps | None:
    """From each event, as a slot's `backlog` would miss what came and went within the slot."""
    result = run.result
    jobs, moves = result.jobs, result.allocations
    if len(jobs) < result.summary.get("jobs", 0) or jobs.empty:
        return run.slots("backlog")  # active jobs have no rows yet
    moves = moves[moves["job"].isin(jobs["id"])]
    waits = (moves["placement"] == "") & ~moves["cause"].isin(LAST_CAUSES)
    waited = waits.groupby(moves["job"]).shift(fill_value=True)
    rejected = jobs[jobs["status"] == REJECTED]
    times = [jobs["submitted"], moves["time"], (rejected["submitted"] + rejected["wait"]).round(6)]
    changes = [
        np.ones(len(jobs)),
        waits.to_numpy(int) - waited.to_numpy(int),
        -np.ones(len(rejected)),
    ]
    return Steps.of_changes(np.concatenate(times), np.concatenate(changes), run.end)


def job_times(runs: Runs) -> Section:
    kinds = sorted({kind for run in runs for kind in run.completed["kind"].unique()})

    def column_of(jobs: Jobs, column: str, kind: str) -> "pd.Series[float]":
        return of_kind(jobs, kind)[column]

    section = Section("Completion and waiting")
    for column, title, quantity in (
        ("jct", "Job completion time", "JCT"),
        ("wait", "Wait", "Wait"),
    ):
        curves = {kind: partial(column_of, column=column, kind=kind) for kind in kinds}
        section.charts += runs.distribution(column, title, quantity, curves)
    section.charts += _causes(runs)
    if kinds == ["rigid"] and any((r.completed["gpus"] * r.completed["wait"]).any() for r in runs):
        group, value = ("gpus", "Job size (GPUs)"), ("wait", "Mean wait", SECONDS)
        section.charts += runs.by_group("wait-by-size", "Wait by job size", group, value)
    if len(runs) == 1 and (table := _longest_waits(runs.all[0])).rows:
        section.tables["Longest waits"] = table
    if not kinds:
        section.text = "No job has a record of completing, so there are no times to show."
    elif not any(run.completed["wait"].any() for run in runs):
        section.text = "No completed job waited."
    elif any(len(run.result.allocations) > _MOST_MOVES_TO_REPLAY for run in runs):
        section.text = (
            "For the causes of waiting in a run this large, use emulator.load(RUN).waits."
        )
    return section


def _causes(runs: Runs) -> Iterator[Chart]:
    if any(len(run.result.allocations) > _MOST_MOVES_TO_REPLAY for run in runs):
        return
    shown = [run for run in runs if len(run.result.jobs) and run.history.nodes]
    means = [causes_table(run.history)[list(CAUSES)].mean() for run in shown]
    if longest := max((each.sum() for each in means), default=0):
        unit, divisor = time_unit(longest)
        present = [cause for cause in CAUSES if any(each[cause] for each in means)]
        names = [CAUSES[cause] for cause in present]
        series = [
            Series(run.label, names, rounded(each[present] / divisor), "bars", run.colour)
            for run, each in zip(shown, means, strict=True)
        ]
        note = "Wait and stall time, split as emulator explain splits it."
        yield Chart(
            "causes", "Why jobs waited", "Cause", f"Mean per job ({unit})", series, note=note
        )


def _longest_waits(run: Run) -> ResultTable:
    jobs, seconds = run.result.jobs, measure("avg_wait")
    longest = jobs[jobs["wait"] > 0].nlargest(_LONGEST_WAITS, "wait").to_dict("records")
    rows = [
        [
            j["id"],
            j["tenant"],
            j["status"],
            seconds.show(j["wait"]),
            seconds.show(j["run_time"]),
        ]
        for j in longest
    ]
    note = "emulator explain RUN JOB tells why."
    return ResultTable(["Job", "Tenant", "Status", "Wait", "Run time"], rows, "lllrr", [note])


def allocations(runs: Runs) -> Section:
    return Section("Nodes", [*node_charts(runs)])


def tenants(runs: Runs) -> Section:
    section = Section("Tenants")
    if not any((run.result.jobs["tenant"] != "").any() for run in runs):
        return section
    resource = "gpu" if any(run.result.jobs["gpu_seconds"].any() for run in runs) else "cpu"
    group, used = ("tenant", "Tenant"), f"{resource}_seconds"
    hours = f"{resource_name(resource)}-hours"
    section.charts += runs.by_group(
        "tenant-wait", "Wait by tenant", group, ("wait", "Mean wait", SECONDS)
    )
    section.charts += runs.by_group(
        "tenant-use", "Use by tenant", group, (used, "Used", hours), total=True, factor=1 / 3600
    )
    seconds, rows = measure("avg_wait"), []
    for run in runs:
        totals = run.result.jobs.groupby("tenant")[used].agg(["size", "sum"])
        done = run.completed.groupby("tenant")
        times = [done["jct"].mean(), done["wait"].mean(), done["wait"].quantile(0.95)]
        for tenant, (count, total) in totals.nlargest(_MOST_TENANTS, "sum").iterrows():
            own = [each.get(tenant) for each in times]
            share = f"{total / (totals['sum'].sum() or 1):.1%}"
            cells = [number(count), *map(seconds.show, own), number(total / 3600), share]
            rows.append([str(tenant) or "(none)", run.label, *cells])
    header = ["Tenant", "Run", "Jobs", "Mean JCT", "Mean wait", "p95 wait", hours, "Share"]
    ranks = {tenant: n for n, tenant in enumerate(dict.fromkeys(row[0] for row in rows))}
    table = ResultTable(header, sorted(rows, key=lambda row: ranks[row[0]]), "llrrrrrr")
    if any(run.result.jobs["tenant"].nunique() > _MOST_TENANTS for run in runs):
        table.notes.append(f"The {_MOST_TENANTS} that used the most.")
    section.tables["By tenant"] = table
    return section
