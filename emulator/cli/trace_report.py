"""The report of `emulator trace inspect` in words."""

from collections.abc import Callable, Iterator
from itertools import islice

from emulator.support.data import Data
from emulator.support.units import duration, plural
from emulator.traces.log import first_lines

_MOST_TENANTS = 5


def report_lines(report: Data) -> Iterator[str]:
    rows = _node_rows(report) if "nodes" in report else _trace_rows(report)
    for label, text in (*rows, *(("Warning", warning) for warning in report["warnings"])):
        yield f"{label:<11}" + "".join(char if char.isprintable() else "?" for char in text)


def _amount(value: float) -> str:
    return f"{value:,.3f}".rstrip("0").rstrip(".")


def _spread(figures: Data, word: Callable[[float], str]) -> str:
    names = {"min": "least", "p50": "median", "avg": "mean", "p95": "p95", "max": "most"}
    return ", ".join(f"{name} {word(figures[key])}" for key, name in names.items())


def _trace_rows(report: Data) -> Iterator[tuple[str, str]]:
    dropped, tenants = report["dropped"], report["tenants"]
    yield "Format", f"{report['format']} (times: {report['time_unit']})"
    parts = f"{plural(report['jobs'], 'job')} + {plural(report['steps'], 'step')}"
    yield "Rows", f"{report['rows']:,} = {parts} + {sum(dropped.values()):,} dropped"
    for reason, count in dropped.items():
        lines = first_lines(report["dropped_lines"][reason], count)
        yield "Dropped", f"{count:,} {reason} ({lines})"
    if not report["jobs"]:
        return
    counts = {**report["kinds"], "with no GPU": report["cpu_only_jobs"]}
    counts["with part of a GPU"] = report["fractional_gpu_jobs"]
    yield "Jobs", ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    since = f" from {report['start_date']}" if report["start_date"] else ""
    yield "Span", duration(report["span"]) + since
    if tenants:
        top = [f"{name} ({count:,})" for name, count in islice(tenants.items(), _MOST_TENANTS)]
        yield "Tenants", f"{len(tenants):,}: {', '.join(top + ['...'] * (len(tenants) > len(top)))}"
    for label, key, word in (
        ("GPUs", "gpus", _amount),
        ("Cores", "cpus", _amount),
        ("Duration", "duration", duration),
        ("Real wait", "recorded_wait", duration),
    ):
        if report[key]:
            yield label, _spread(report[key], word)
    if report["duration"]:
        hours = (report[key] / 3600 for key in ("gpu_seconds", "cpu_seconds"))
        yield "Work", "{:,.1f} GPU hours, {:,.1f} core hours".format(*hours)
        basis = "as recorded" if report["recorded_wait"] else "if no job waited"
        peak = report["peak"]
        yield "Peak", f"{_amount(peak['gpus'])} GPUs, {_amount(peak['cpus'])} cores, {basis}"


def _node_rows(report: Data) -> Iterator[tuple[str, str]]:
    yield "Format", "a node list; give it as cluster.node_list"
    yield "Nodes", f"{report['nodes']:,}"
    for label, key in (("GPUs", "gpus"), ("Cores", "cpus"), ("GiB", "mem")):
        yield label, _amount(report[key])
    for group in report["groups"]:
        units = {"gpu": f"{group['gpu_type'] or ''} GPUs".strip(), "cpu": "cores", "mem": "GiB"}
        has = [f"{_amount(group[key])} {unit}" for key, unit in units.items() if group[key]]
        yield "Group", f"{plural(group['nodes'], 'node')} of {', '.join(has)}"
