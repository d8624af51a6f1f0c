"""The emulation beside what really happened, for a trace that has start times."""

from functools import partial

import numpy as np
import pandas as pd

from emulator.analysis.measures import measure, resource_name
from emulator.analysis.report.page import Section
from emulator.analysis.report.runs import Jobs, Run, Runs
from emulator.analysis.report.steps import Steps
from emulator.analysis.tables import ResultTable


def recorded_history(runs: Runs) -> Section:
    section = Section("Emulated against recorded")
    if not any(len(_with_history(run.result.jobs)) for run in runs):
        return section
    section.text = "Over the jobs that started, both here and in history."
    on_gpus = any(run.result.jobs["gpus"].any() for run in runs)
    unit = resource_name("gpu" if on_gpus else "cpu")
    sides = {"emulated": False, "recorded": True}
    in_use = {name: partial(_in_use, real=real, gpus=on_gpus) for name, real in sides.items()}
    section.charts += runs.over_time(
        "recorded-use", f"{unit}s in use", f"In use ({unit}s)", in_use, wide=True
    )
    queues = {name: partial(_not_started, real=real) for name, real in sides.items()}
    section.charts += runs.over_time(
        "recorded-queue", "Jobs not yet started", "Waiting (jobs)", queues
    )
    waits = {name: partial(_first_waits, real=real) for name, real in sides.items()}
    section.charts += runs.distribution(
        "recorded-wait", "Wait for the first start", "Wait", waits, all_jobs=True
    )
    if rows := [row for run in runs for row in _rows(run)]:
        header = ["Figure", "Run", "Recorded", "Emulated", "Error"]
        section.tables["Emulated less recorded"] = ResultTable(header, rows, "llrrr")
    return section


def _with_history(jobs: Jobs) -> Jobs:
    if "recorded_start" not in jobs:
        return jobs.iloc[:0]
    return jobs.dropna(subset=["recorded_start", "started"])


def _first_waits(jobs: Jobs, real: bool) -> "pd.Series[float] | None":
    if (jobs := _with_history(jobs)).empty:
        return None
    return (jobs["recorded_start" if real else "started"] - jobs["submitted"]).clip(lower=0)


def _end(run: Run, jobs: Jobs) -> float:
    return max(run.end, float((jobs["recorded_start"] + jobs["recorded_duration"]).max()))


def _not_started(run: Run, real: bool) -> Steps | None:
    if (jobs := _with_history(run.result.jobs)).empty:
        return None
    starts = jobs["submitted"].to_numpy()
    ends = np.fmax(starts, jobs["recorded_start" if real else "started"].to_numpy())
    return Steps.of_spans(starts, ends, np.ones(len(jobs)), _end(run, jobs))


def _in_use(run: Run, real: bool, gpus: bool) -> Steps | None:
    if (jobs := _with_history(run.result.jobs)).empty:
        return None
    placed = jobs["run_time"] + jobs["stall_time"]
    sizes = jobs["gpus"] if gpus else (jobs["cpu_seconds"] / placed).fillna(0)
    if real:
        starts = jobs["recorded_start"].to_numpy()
        ends, amounts = starts + jobs["recorded_duration"].to_numpy(), sizes.to_numpy(float)
    else:
        size_of = dict(zip(jobs["id"].tolist(), sizes.tolist(), strict=True))
        stays = [(s.start, s.end, size_of[s.job]) for s in run.history.stays if s.job in size_of]
        starts, ends, amounts = np.array(stays).reshape(-1, 3).T
    return Steps.of_spans(starts.clip(0), ends.clip(0), amounts, _end(run, jobs))


def _rows(run: Run) -> list[list[str]]:
    real = run.result.summary.get("recorded") or {}
    emulated = real.get("emulated", {})
    pairs = {
        key: (real.get(key), emulated.get(key)) for key in ("avg_wait", "p50_wait", "p95_wait")
    }
    for resource, shares in real.get("utilisation", {}).items():
        pairs[f"utilisation.{resource}"] = shares["avg"], emulated["utilisation"][resource]["avg"]
    rows = []
    for key, (was, now) in pairs.items():
        if was is not None and now is not None:
            figure, size = measure(key), max(was, now)
            values = [figure.show(value, size) for value in (was, now, now - was)]
            rows.append([figure.label, run.label, *values])
    return rows
