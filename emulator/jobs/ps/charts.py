"""The report's charts of parameter-server jobs."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from emulator.analysis.measures import SECONDS
from emulator.analysis.report.charts import Chart
from emulator.analysis.report.runs import ChartSet, Run, Runs
from emulator.analysis.report.steps import Steps


def charts(runs: Runs) -> Iterator[Chart]:
    if not runs.have("ps"):
        return
    roles = {
        "workers": partial(_tasks, role="worker"),
        "parameter servers": partial(_tasks, role="ps"),
    }
    lines = roles if any(run.history.nodes for run in runs) else {"": "tot_num_running_tasks"}
    yield from runs.over_time("ps-tasks", "Tasks by role", "Running (tasks)", lines)
    usage = {
        name: partial(Run.slots, column=f"{role}_cpu_usage", factor=100)
        for name, role in (("workers", "worker"), ("parameter servers", "ps"))
    }
    yield from runs.over_time(
        "ps-cpu", "How busy tasks keep their cores", "Of requested cores (%)", usage
    )
    note = "The share of its epochs that each job gained in a slot, summed over the jobs."
    yield from runs.over_time(
        "ps-reward", "Training progress", "Progress (jobs per slot)", {"": "reward"}, note=note
    )
    group, value = ("model", "Model"), ("jct", "Mean JCT", SECONDS)
    yield from runs.by_group("ps-models", "JCT by model", group, value, kind="ps")


def _tasks(run: Run, role: str) -> Steps | None:
    history = run.history
    spans = [
        (stay.start, stay.end, count)
        for stay in history.stays
        if "ps" in history.shapes[stay.shape].roles
        for _, name, count in history.placement(stay.placement, stay.shape)
        if name == role
    ]
    starts, ends, counts = np.array(spans).reshape(-1, 3).T
    return Steps.of_spans(starts, ends, counts, history.end) if spans else None


CHARTS = ChartSet("Parameter-server jobs", charts)
