"""A run's summary in a few lines."""

import textwrap
from collections.abc import Callable, Iterator

from emulator.analysis.tables import printable
from emulator.engine.lifecycle import NOT_COMPLETED
from emulator.slurm.trust import far_from_history
from emulator.support.data import Data
from emulator.support.units import duration, plural


def closing_lines(summary: Data) -> list[str]:
    if "jobs" not in summary:
        return []
    counts = [f"{summary['completed']:,} of {plural(summary['jobs'], 'job')} completed"]
    counts += [f"{summary[key]:,} {key}" for key in NOT_COMPLETED if summary.get(key)]
    outcome = f"{summary['status'].capitalize()} after {summary['runtime']:.1f} s"
    lines = [f"{outcome}: {', '.join(counts)}"]
    figures = (*_job_figures(summary), *_cluster_figures(summary))
    lines += [f"  {label:<12} {text}" for label, text in figures]
    for sentence in far_from_history(summary):
        lines += textwrap.wrap(printable(sentence), 98, initial_indent="  ", subsequent_indent="  ")
    if summary["oracle"]:
        lines.append("  The policy was an oracle: it read what no real scheduler knows.")
    if summary["refused"]:
        lines.append(f"  Refused {plural(summary['refused'], 'decision')}; run.log says why.")
    return lines


def _spread(figures: Data, name: str, word: Callable[[float], str] = duration) -> str:
    mean, median, tail = (word(figures[f"{prefix}_{name}"]) for prefix in ("avg", "p50", "p95"))
    return f"mean {mean}, median {median}, p95 {tail}"


def _job_figures(summary: Data) -> Iterator[tuple[str, str]]:
    if not summary["completed"]:
        return
    yield "JCT", _spread(summary, "jct")
    yield "wait", _spread(summary, "wait")
    if summary.get("avg_first_wait") is not None:
        yield "first wait", _spread(summary, "first_wait")
    if (history := summary.get("recorded")) and history["jobs"]:
        yield "real wait", _spread(history, "wait")
        if not summary.get("site", {}).get("what_if"):  # a what-if is meant to differ
            error = duration(history["mean_absolute_error"]["wait"])
            yield "error", f"a job's wait is off by {error} on average"
    for kind, own in summary["by_kind"].items():
        if own["completed"] and len(summary["by_kind"]) > 1:
            yield kind, f"JCT {_spread(own, 'jct')}"
        if own.get("avg_slowdown"):
            yield "slowdown", _spread(own, "slowdown", "{:.3f}".format)
        if own.get("unstable"):
            growth = f"by {own['queue_growth']:.3g} jobs a second"
            yield "unstable", f"the queue grows without bound, {growth}"
        if "priced_cost" in own:
            missed = plural(own["missed_deadlines"], "missed deadline")
            yield "cost", f"{own['cost']:.3f}, effort {own['effort']:.0f}, {missed}"
    yield "makespan", duration(summary["makespan"])


def _cluster_figures(summary: Data) -> Iterator[tuple[str, str]]:
    if used := [f"{r} {share:.1%}" for r, share in summary["utilisation"].items() if share]:
        yield "utilisation", ", ".join(used)
    if stranded := summary.get("fragmentation"):
        yield "fragmented", f"{stranded['avg_gpus']:.1f} GPUs on average"
    if summary.get("goodput") is not None:
        lost = f"{summary['lost_gpu_seconds'] / 3600:,.1f} GPU-hours lost"
        yield "goodput", f"{summary['goodput']:.1%}, {lost}"
    if (watt_hours := summary.get("energy_wh")) is not None:
        energy = f"{watt_hours:,.1f} Wh" if watt_hours < 10_000 else f"{watt_hours / 1000:,.1f} kWh"
        yield "energy", f"{energy}, peak {summary['peak_watts']:,.0f} W"
    if "money" in summary:
        yield "money", f"{summary['money']:,.2f}"
