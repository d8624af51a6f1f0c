"""Who had which node when: each job where that can be told apart, and else a heat map."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from emulator.analysis.history import History
from emulator.analysis.measures import resource_name
from emulator.analysis.report.charts import COLOURS, OUTAGE, Boxes, NodeChart
from emulator.analysis.report.runs import Run, Runs
from emulator.analysis.report.steps import Steps
from emulator.cluster.nodes import DOWN, OFF
from emulator.protocol import NodeDescription

_MOST_BOXES, _MOST_LANES = 4000, 160
_MOST_CELLS, _COLUMNS = 300_000, 400
"""Of all of a report's heat maps together, and across one."""
_MOST_ROWS = 128
_HELD = ""
"""In place of a job's id, for what the cluster itself holds."""


class Use(NamedTuple):
    start: float
    end: float
    node: int
    amount: float
    job: str


def node_charts(runs: Runs) -> Iterator[NodeChart]:
    for run in runs:
        history = run.history
        if not history.nodes or not history.end:
            continue
        resource, unit = history.main_resource, runs.time_unit
        key, title = "nodes", "Allocations by node"
        if len(runs) > 1:
            key, title = f"{key}-{run.colour + 1}", f"{title}: {run.label}"
        end, count = history.end / unit, len(history.nodes)
        chart = NodeChart(key, title, runs.time_label, "Node", end, count, [], wide=True)
        uses = _uses(history, resource)
        capacities = [node["capacity"].get(resource or "", 0) for node in history.nodes]
        if resource and len(uses) <= _MOST_BOXES and _has_lanes(uses, capacities):
            column, groups = _groups(run)
            chart.boxes = _job_boxes(uses, groups, capacities, unit)
            chart.note = (
                f"A box is a job's {resource_name(resource)}s on one node, coloured by {column}."
            )
        else:
            _add_heat(chart, uses, history, capacities if resource else None, len(runs))
        outages = node_spans(history, lambda node: node["state"] in (DOWN, OFF))
        if longest := sorted(outages, key=lambda use: use.start - use.end)[:_MOST_BOXES]:
            boxes = [
                (u.start / unit, u.end / unit, u.node - 0.5, 1.0, "down or off") for u in longest
            ]
            chart.boxes.append(Boxes("node down or off", OUTAGE, boxes))
        yield chart


def _uses(history: History, resource: str | None) -> list[Use]:
    """With no resource, amounts are tasks."""

    @cache
    def amounts(shape: int, placement: str) -> list[tuple[int, float]]:
        if resource is None:
            return [(node, count) for node, _, count in history.placement(placement, shape)]
        return [pair for pair in history.amounts(shape, placement, resource).items() if pair[1]]

    uses = [
        Use(start, end, node, amount, job)
        for start, end, job, shape, placement in history.stays
        for node, amount in amounts(shape, placement)
    ]
    return uses + list(node_spans(history, lambda node: node["held"].get(resource or "", 0)))


def node_spans(history: History, level: Callable[[NodeDescription], float]) -> Iterator[Use]:
    """The stretches in which something about a node is above zero and constant."""
    current = {node["id"]: (0.0, level(node)) for node in history.nodes}
    changes = [(time, node["id"], level(node)) for time, node in history.node_changes]
    for time, node, amount in changes + [(history.end, node, 0.0) for node in current]:
        since, before = current[node]
        if amount != before:
            if before and time > since:
                yield Use(since, time, node, before, _HELD)
            current[node] = time, amount


def _has_lanes(uses: list[Use], capacities: list[float]) -> bool:
    whole = all(use.amount == int(use.amount) and capacities[use.node] for use in uses)
    return whole and len(capacities) * max(capacities) <= _MOST_LANES


def _job_boxes(
    uses: list[Use], groups: dict[str, str], capacities: list[float], unit: float
) -> list[Boxes]:
    """The records do not say which devices a job had, so it is drawn on the first free ones."""
    lanes = [[(0.0, _HELD)] * math.ceil(capacity) for capacity in capacities]
    names = sorted(set(groups.values()))
    found: dict[str, Boxes] = {n: Boxes(n, COLOURS[index]) for index, n in enumerate(names)}
    turns: dict[str, int] = defaultdict(lambda: len(turns) % 6)
    for start, end, node, amount, job in sorted(uses):
        own = lanes[node]
        free = sorted((last != job, n) for n, (until, last) in enumerate(own) if until <= start)
        taken = sorted(n for _, n in free[: int(amount)])
        if job == _HELD:
            boxes = found.setdefault("\0held", Boxes("held by the cluster", "#d9d9d9"))
        elif groups:
            boxes = found.get(groups.get(job, "")) or found.setdefault(
                "\0", Boxes("other", COLOURS[7])
            )
        else:
            boxes = found.setdefault(str(turns[job]), Boxes("", COLOURS[turns[job]]))
        height = 0.9 / len(own)
        for lane in taken:
            own[lane] = end, job
            if lane - 1 not in taken:
                width = next(n for n in range(lane, len(own) + 1) if n not in taken) - lane
                lower = node - 0.45 + lane * height
                boxes.boxes.append((start / unit, end / unit, lower, width * height, job))
    return [boxes for boxes in found.values() if boxes.boxes]


def _groups(run: Run) -> tuple[str, dict[str, str]]:
    """A column whose values are few enough to have a colour each, and each job's value."""
    jobs = run.result.jobs
    for column in ("kind", "tenant", "model", "application"):
        if column in jobs and 1 < jobs[column].nunique() < len(COLOURS) - 1:
            pairs = zip(jobs["id"], jobs[column].fillna(""), strict=True)
            return column, {job: str(group) for job, group in pairs if group != ""}
    return "job", {}


def _add_heat(
    chart: NodeChart, uses: list[Use], history: History, capacities: list[float] | None, runs: int
) -> None:
    most_rows = max(4, min(_MOST_ROWS, _MOST_CELLS // (2 * _COLUMNS * runs)))
    chart.rows_of = size = math.ceil(chart.nodes / most_rows)
    table = np.array([use[:4] for use in uses]).reshape(-1, 4)
    rows = table[:, 2] // size
    means, peaks = [], []
    for row, first in enumerate(range(0, chart.nodes, size)):
        start, end, _, amount = table[rows == row].T
        mean, peak = Steps.of_spans(start, end, amount, history.end).binned(_COLUMNS)
        if capacities is None:
            means.append(mean.round(1).tolist())
            peaks.append(peak.tolist())
        else:
            whole = sum(capacities[first : first + size]) or math.inf
            means.append(np.rint(mean * 100 / whole).astype(int).tolist())
            peaks.append(np.rint(peak * 100 / whole).astype(int).tolist())
    chart.layers = {"mean": means, "peak": peaks}
    if capacities is None:
        chart.z_label, chart.z_top = "Tasks", max(1, *map(max, peaks))
    else:
        chart.z_label = f"{resource_name(history.main_resource or '')} allocated (%)"
    chart.note = f"A row is {size} nodes." * (size > 1)
