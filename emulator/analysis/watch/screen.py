"""One frame of the live view, for a terminal of any size."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import fmean

from rich.text import Text

from emulator.analysis.measures import capitalised, clock, resource_name
from emulator.analysis.tables import ResultTable, printable
from emulator.analysis.watch.follower import Follower, Sample
from emulator.cluster.nodes import DOWN, DRAINING, OFF, UP
from emulator.engine.lifecycle import CANCELLED, REJECTED, TIMEOUT
from emulator.support.units import duration, plural

_BLOCKS = " ▁▂▃▄▅▆▇█"
_MARKS = {DOWN: ("x", "bold red"), DRAINING: ("d", "yellow"), OFF: ("-", "dim")}
_MARGIN = 7
_FIXED_LINES = 9
"""Four of figures, four headings and the time axis."""


def frame(run: Follower, width: int, height: int) -> Text:
    if not run.has_begun:
        return Text(f"Waiting for a run in {printable(run.folder)}")
    resource, columns = run.resource(), max(10, width - _MARGIN)
    spare = max(4, height - _FIXED_LINES)
    nodes = _nodes(run, resource, columns, max(1, spare // 5))
    tall = max(1, min(10, (spare - len(nodes) + 1) * 3 // 10))
    short = max(1, tall * 3 // 4)
    shares = _columns(
        run.samples, columns, lambda part: fmean(s.utilisation[resource] for s in part)
    )
    queue = _columns(run.samples, columns, lambda part: max(s.backlog for s in part))
    peak = max(queue, default=0)
    now = f"{run.latest.utilisation[resource]:.0%} in the last slot" if run.latest else ""
    lines = [
        *_figures(run, width),
        _heading(f"{resource_name(resource)} utilisation", now, width),
        *_chart(shares, 1.0, "100%", tall, "cyan"),
        _heading("Queue", f"peak {peak:,.0f}", width),
        *_chart(queue, peak or 1, f"{peak or 1:.0f}", short, "yellow"),
        _time_axis(run, columns),
        _heading("Nodes", _node_counts(run, resource), width),
        *nodes,
        _heading("Latest completions", _mean_jct(run), width),
    ]
    lines += _completions(run, height - len(lines))
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return Text("\n").join(lines[:height])


def _figures(run: Follower, width: int) -> list[Text]:
    last, live = run.last, run.status if run.running else {}
    time = max(live.get("time", 0.0), last.get("time", 0.0))
    speed = live.get("speed") or run.params.get("clock", {}).get("speed", "max")
    pace = "unpaced" if speed == "max" else f"{speed:g}× real time"
    if speed != "max" and "wall_lag" in last:
        lag = last["wall_lag"]
        pace += f", lag {lag * 1000:.1f} ms" if lag < 1 else f", lag {duration(lag)}"
    state, style = _state(run)
    name = Text(printable(run.folder.resolve().name), "bold")
    name.truncate(max(1, width - len(state) - 1), overflow="ellipsis", pad=True)
    return [
        Text.assemble(name, " ", (state, style)),
        _labelled("Clock", f"{clock(time)}, slot {last.get('timeslot', 0):,}, {pace}"),
        _labelled("Scheduler", _scheduler(run)),
        _labelled("Jobs", _jobs(run)),
    ]


def _state(run: Follower) -> tuple[str, str]:
    if run.running:
        state = run.status.get("state", "running")
        return ("running", "bold green") if state in ("running", "deciding") else (state, "yellow")
    if not run.summary:
        return "stopped without a summary" if run.about else "recorded", "bold red"
    status = printable(run.summary.get("status"))
    return status, "bold green" if status == "finished" else "bold red"


def _scheduler(run: Follower) -> str:
    status, summary = run.status, run.summary
    policy = run.about.get("policy") or run.last.get("JOB_SCHEDULER")
    name = summary.get("scheduler") or status.get("scheduler")
    parts = [str(name or policy)]
    if policy == "external":
        parts = [f"{name}, attached" if name else "none is attached"]
        if not name and run.running:
            with suppress(OSError):
                parts = [f"none yet; attach one at {(run.folder / 'endpoint').read_text()}"]
    if run.running and status.get("state") == "deciding":
        parts.append("deciding")
    if rounds := summary.get("decisions") or status.get("round"):
        parts.append(plural(rounds, "round"))
    if summary.get("status", "finished") != "finished":
        parts.append(str(summary.get("reason")).partition("\n")[0])
    elif "wall_decision" in run.last:
        parts.append(f"{run.last['wall_decision'] * 1000:.1f} ms deciding in the last slot")
    return ", ".join(parts)


def _jobs(run: Follower) -> str:
    last = run.last | (run.status if run.running else {})
    others = {key: last.get(f"num_{key}_jobs", 0) for key in (REJECTED, CANCELLED, TIMEOUT)}
    completed = max(
        last.get("num_completed_jobs", 0), last.get("accounted", 0) - sum(others.values())
    )
    total = f" of {run.about['jobs']:,}" if "jobs" in run.about else ""
    counts = f"{last.get('backlog', 0):,} waiting, {last.get('running', 0):,} running"
    rest = "".join(f", {count:,} {status}" for status, count in others.items() if count)
    return f"{counts}, {completed:,}{total} completed{rest}"


def _mean_jct(run: Follower) -> str:
    mean = run.last.get("avg_completion_time", -1)
    return f"mean JCT {duration(mean)}" if mean >= 0 else "none yet"


def _labelled(label: str, text: str) -> Text:
    return Text.assemble((f"{label:<10}", "dim"), printable(text))


def _heading(title: str, remark: str, width: int) -> Text:
    rule = "─" * max(1, width - len(title) - len(remark) - 2)
    return Text.assemble((capitalised(title), "bold"), (f" {rule} ", "dim"), remark)


def _columns(
    samples: Sequence[Sample], count: int, reduce: Callable[[Sequence[Sample]], float]
) -> list[float]:
    """A value for each of `count` equal stretches of the run so far."""
    if not samples:
        return []
    ends = [sample.end for sample in samples]
    step = ends[-1] / count
    firsts = [min(bisect_right(ends, n * step), len(ends) - 1) for n in range(count)]
    return [
        reduce(samples[first : max(first, bisect_left(ends, (n + 1) * step)) + 1])
        for n, first in enumerate(firsts)
    ]


def _chart(values: list[float], top: float, label: str, rows: int, style: str) -> list[Text]:
    eighths = [max(value > 0, round(value / top * rows * 8)) for value in values]
    lines = []
    for row in reversed(range(rows)):
        tick = label if row == rows - 1 else "" if row else "0"
        bars = "".join(_BLOCKS[max(0, min(8, level - 8 * row))] for level in eighths)
        lines.append(Text.assemble((f"{tick:>{_MARGIN - 2}} │", "dim"), (bars, style)))
    return lines


def _time_axis(run: Follower, columns: int) -> Text:
    end = run.last.get("time", 0.0)
    middle, last = duration(end / 2), duration(end)
    axis = "0".ljust((columns - len(middle)) // 2) + middle
    return Text(" " * _MARGIN + axis + last.rjust(columns - len(axis)) if end else "", "dim")


def _node_counts(run: Follower, resource: str) -> str:
    loads = run.loads(resource)
    counts = Counter(
        node["state"]
        if node["state"] != UP
        else "idle"
        if not loads[number]
        else "full"
        if loads[number] == 1
        else "part used"
        for number, node in run.nodes.items()
    )
    names = ("full", "part used", "idle", DRAINING, DOWN, OFF)
    marks = {name: f" ({mark})" for name, (mark, _) in _MARKS.items()}
    return ", ".join(f"{counts[n]:,} {n}{marks.get(n, '')}" for n in names if counts[n])


def _nodes(run: Follower, resource: str, columns: int, rows: int) -> list[Text]:
    """A gauge for each node if there is room; else a cell for each, or for each few."""
    loads, nodes = run.loads(resource), list(run.nodes.values())
    across = max(1, (columns + _MARGIN) // 10)
    if len(nodes) <= across * rows:
        gauges = [_gauge(node["id"], node["state"], loads[node["id"]]) for node in nodes]
        return [Text().join(gauges[n : n + across]) for n in range(0, len(nodes), across)]
    across = min(columns, 1 << columns.bit_length() - 1)
    size = math.ceil(len(nodes) / (across * rows))
    cells = []
    for group in (nodes[n : n + size] for n in range(0, len(nodes), size)):
        states = {node["state"] for node in group}
        load = fmean(loads[node["id"]] for node in group)
        level = _BLOCKS[max(1, round(load * 8))] if load else "·"
        odd = next((s for s in (DOWN, DRAINING) if s in states), OFF if states == {OFF} else UP)
        cells.append(_MARKS.get(odd, (level, "green" if load else "dim")))
    return [
        Text.assemble((f"{n * size:>{_MARGIN - 2}} │", "dim"), *cells[n : n + across])
        for n in range(0, len(cells), across)
    ]


def _gauge(number: int, state: str, load: float) -> Text:
    filled = 4 if load == 1 else min(3, math.ceil(load * 4))
    mark, style = _MARKS.get(state, ("·", "dim"))
    return Text.assemble(
        (f"{number:>4} ", "dim"), ("■" * filled, "green"), (mark * (4 - filled), style), " "
    )


def _completions(run: Follower, lines: int) -> list[Text]:
    rows = []
    for job in list(reversed(run.completions))[: max(0, lines - 1)]:
        with suppress(KeyError, ValueError):
            times = [
                clock(float(job["finished"])),
                *(duration(float(job[k])) for k in ("jct", "wait")),
            ]
            rows.append([*times, job["kind"], _short(job["tenant"], 14), _short(job["id"], 40)])
    if not rows:
        return []
    table = ResultTable(["at", "JCT", "wait", "kind", "tenant", "job"], rows, "rrrlll")
    header, *body = table.text().splitlines()
    return [Text(f"  {header}", "dim"), *(Text(f"  {line}") for line in body)]


def _short(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"
