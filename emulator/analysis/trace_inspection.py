"""What a trace holds, as figures."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any

import numpy as np

from emulator.runtime.node_lists import NodeList
from emulator.runtime.sizing import peak_of
from emulator.support.data import Data
from emulator.traces.log import DURATION, LABELS, REQUEST, START, SUBMIT
from emulator.traces.trace import Trace

REPORT_VERSION = 1


def trace_report(trace: Trace) -> Data:
    log, load = trace.log, trace.settings.load
    entries = log.entries

    def column(position: int) -> Any:
        return np.array(list(map(itemgetter(position), entries)), float)  # None becomes NaN

    def shared(position: int) -> tuple[list[Data], Any]:
        """The distinct dicts, and the number of each job's."""
        dicts = list(map(itemgetter(position), entries))
        ids = np.fromiter(map(id, dicts), np.uint64, len(dicts))
        _, firsts, numbers = np.unique(ids, return_index=True, return_inverse=True)
        return [dicts[index] for index in firsts.tolist()], numbers

    (requests, asked), (labels, owned) = shared(REQUEST), shared(LABELS)
    gpus, cpus = (np.array([r.get(f, 0) for r in requests], float)[asked] for f in ("gpus", "cpus"))
    if "cpus" in trace.ignored:
        cpus[gpus > 0] = 0
    submits, durations = column(SUBMIT), column(DURATION)
    waits = np.maximum(column(START) - submits, 0) if load == 1 else submits * np.nan
    submits = (submits - trace.origin) / load
    timed = ~np.isnan(durations)
    starts = submits + np.nan_to_num(waits)
    peaks = peak_of(starts[timed], durations[timed], gpus[timed], cpus[timed])
    owner = trace.settings.tenant or "tenant"
    return {
        "version": REPORT_VERSION,
        "format": log.format,
        "time_unit": log.time_unit,
        "rows": log.rows,
        "jobs": len(entries),
        "steps": log.steps,
        "dropped": dict(log.dropped.most_common()),
        "dropped_lines": log.dropped_lines,
        "repeated_ids": log.repeated_ids,
        "kinds": _counts("kind", requests, asked),
        "gpu_seconds": round(float(np.nansum(gpus * durations)), 3),
        "cpu_seconds": round(float(np.nansum(cpus * durations)), 3),
        "start_date": _date(trace),
        "span": round(float((starts + np.nan_to_num(durations)).max(initial=0)), 3),
        "tenants": _counts(owner, labels, owned) or _counts(owner, requests, asked),
        "gpus": _spread(gpus[gpus > 0]),
        "cpus": _spread(cpus[cpus > 0]),
        "duration": _spread(durations[timed]),
        "recorded_wait": _spread(waits[~np.isnan(waits)]),
        "cpu_only_jobs": int(np.count_nonzero((gpus == 0) & (cpus > 0))),
        "fractional_gpu_jobs": int(np.count_nonzero(gpus % 1)),
        "peak": {"gpus": peaks[0], "cpus": peaks[1]},
        "fields": sorted(trace.fields),
        "warnings": log.notes,
    }


def node_report(nodes: NodeList) -> Data:
    return {
        "version": REPORT_VERSION,
        "format": "node-list",
        "nodes": nodes.machines.total(),
        **{name: nodes.total(r) for name, r in (("gpus", "gpu"), ("cpus", "cpu"), ("mem", "mem"))},
        "groups": [{"nodes": n, **machine._asdict()} for machine, n in nodes.machines.items()],
        "jobs": 0,
        "gpu_seconds": 0,
        "cpu_seconds": 0,
        "dropped": {},
        "warnings": nodes.notes,
    }


def _counts(field: str, dicts: list[Data], numbers: Any) -> dict[str, int]:
    """How many jobs have each value of a field, the commonest first."""
    counts: Counter[str] = Counter()
    for each, count in zip(dicts, np.bincount(numbers).tolist(), strict=True):
        if field in each:
            counts[each[field]] += count
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _date(trace: Trace) -> str | None:
    """The date of time 0."""
    log = trace.log
    if not log.entries or not (log.dated or log.epoch):
        return None
    try:
        since = timedelta(seconds=trace.origin + (0 if log.dated else log.epoch or 0))
        moment = datetime(1970, 1, 1) + since
    except OverflowError:
        return None
    return (moment.replace(tzinfo=UTC) if trace.settings.time_zone else moment).isoformat()


def _spread(values: Any) -> Data | None:
    if not len(values):
        return None
    low, median, tail, high = np.percentile(values, (0, 50, 95, 100))
    figures = {"min": low, "p50": median, "avg": values.mean(), "p95": tail, "max": high}
    return {"jobs": len(values)} | {key: round(float(value), 6) for key, value in figures.items()}
