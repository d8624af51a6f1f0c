"""From a file to a workload: reading, checking, selecting and scaling."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import repeat
from operator import is_not, itemgetter
from pathlib import Path
from typing import cast

from emulator.config.schema import Params
from emulator.engine.workload import FRACTIONS, Workload
from emulator.protocol import JobSpec
from emulator.support.data import Data
from emulator.support.errors import InputError
from emulator.support.units import duration, plural
from emulator.traces import dependencies
from emulator.traces.doubts import doubt_clock_changes, doubt_unit, drop_unset_times
from emulator.traces.fitting import Fitter, is_one_pool
from emulator.traces.kept import attach_kept
from emulator.traces.log import (
    ELIGIBLE,
    LABELS,
    OPTIONAL,
    PROJECT_FORMAT,
    REQUEST,
    START,
    SUBMIT,
    JobLog,
    Request,
    specs,
)
from emulator.traces.lost_work import warn_of_dropped
from emulator.traces.params import TraceParams
from emulator.traces.recognition import read_log
from emulator.traces.rigid import gpu_tasks, roles_without
from emulator.traces.selection import select
from emulator.traces.times import UNIX_TIMES, YEAR

_MOST_SLOTS = 1_000_000


@dataclass
class Trace:
    log: JobLog
    origin: float
    """The time in the file that is time 0 of the run."""
    settings: TraceParams
    fields: frozenset[str]
    kinds: tuple[str, ...]
    ignored: frozenset[str]
    partitions: frozenset[str]
    longest: float = 0.0

    def jobs(self, load: float | None = None, *, whole: bool = False) -> Iterator[JobSpec]:
        """With `whole`, also those that lie outside `trace.window`."""
        entries = self.log.before_window if whole and self.log.window else self.log.entries
        jobs = specs(entries, self.origin, load or self.settings.load)
        return map(self._edited, jobs) if self.ignored or self.settings.tenant else jobs

    def _edited(self, spec: JobSpec) -> JobSpec:
        fields = cast(Data, spec)
        for field in self.ignored:
            needed = field == "cpus" and not spec.get("gpus")
            if not (needed or (field == "model" and spec["kind"] != "rigid")):
                fields.pop(field, None)
                if "roles" in fields:
                    fields["roles"] = roles_without(fields["roles"], field)
        if self.settings.tenant:
            spec["tenant"] = spec.get(self.settings.tenant, "")
        return spec

    def check(self) -> None:
        """Refuse a trace that has nothing to replay."""
        log = self.log
        if not log.entries:
            causes = log.reasons() + ([plural(log.steps, "step")] if log.steps else [])
            rows = f"of {plural(log.rows, 'row')}: {'; '.join(causes)}"
            raise InputError(
                f"{log.path}: no jobs to replay; {rows if causes else 'no row follows the header'}"
                + (f"; {log.remedy}" if log.remedy else "")
            )

    def notes(self) -> list[str]:
        log = self.log
        if not log.dropped:
            return list(log.notes)
        dropped = f"dropped {log.dropped.total():,} of {plural(log.rows, 'row')}"
        return [f"{log.path.name}: {dropped}: {'; '.join(log.reasons())}", *log.notes]

    def workload(self) -> Workload:
        digest = sha256()
        for path in self.log.files:
            with path.open("rb") as file:
                while content := file.read(1 << 20):
                    digest.update(content)
        return Workload(
            self.jobs,
            len(self.log.entries),
            self.kinds,
            self.fields,
            trace_hash=digest.hexdigest(),
            notes=self.notes(),
            unscaled=lambda: self.jobs(1.0, whole=True),
            capacity=self.log.capacity,
            window=self.log.window,
            trace_format=self.log.format,
            warnings=self.log.warnings,
        )


def open_trace(path: Path, params: Params, *, fitted: bool = False) -> Trace:
    """The jobs of a file that params select, which may be none; if `fitted`, for their cluster."""
    settings, collecting = params.section(TraceParams), gc.isenabled()
    gc.disable()  # reading makes no cycles, and a third of its time would go to looking for them
    try:
        log = read_log(path, params)
    finally:
        if collecting:
            gc.enable()
    if settings.keep:
        attach_kept(log, params)
    log.make_ids_distinct()
    if log.linked:
        dependencies.link(log)
    log.entries.sort(key=itemgetter(SUBMIT))
    if log.format != PROJECT_FORMAT:
        drop_unset_times(log)
    warn_of_dropped(log)
    first = log.entries[0][SUBMIT] if log.entries else 0.0
    if first > UNIX_TIMES and not log.dated:
        log.dated = log.format != PROJECT_FORMAT
        if not log.dated:
            log.note(f"the first job comes after {duration(first)}; trace.start skips the wait")
    origin = select(log, first if log.dated else 0.0, params)
    if log.linked:
        dependencies.prune(log)
    doubt_clock_changes(log)
    fitter = Fitter(params.cluster, settings.ignore, log) if fitted else None
    return _described(log, origin, settings, fitter)


def _distinct(log: JobLog, position: int) -> list[Data]:
    """The dicts that entries share."""
    shared = list(map(itemgetter(position), log.entries))
    return list(dict(zip(map(id, shared), shared, strict=True)).values())


def _described(log: JobLog, origin: float, settings: TraceParams, fitter: Fitter | None) -> Trace:
    entries, requests, labels = log.entries, _distinct(log, REQUEST), _distinct(log, LABELS)
    partitions = frozenset(each["partition"] for each in labels if "partition" in each)
    fields = {"id", "submit"}
    for position, field in OPTIONAL.items():
        if any(map(is_not, map(itemgetter(position), entries), repeat(None))):
            fields.add(field)
    rigid = [cast(Request, request) for request in requests if request["kind"] == "rigid"]
    exported = log.format != PROJECT_FORMAT
    if fitter:
        fitter.fit(rigid, really_ran=exported or "recorded_start" in fields)
    fields.update(*requests, *labels)
    if any(map(_shares_gpus, rigid)):
        fields.add(FRACTIONS)
    if settings.tenant:
        if settings.tenant not in fields and entries:
            raise InputError(f"{log.path}: no job has a {settings.tenant}, as trace.tenant needs")
        fields.add("tenant")
    if "recorded_start" in fields:
        if early := sum(1 for e in entries if e[START] is not None and e[START] < e[SUBMIT]):
            log.note(f"{plural(early, 'job')} started before being submitted; taken as no wait")
        if settings.load != 1:
            fields.remove("recorded_start")
            log.note("with trace.load, the recorded start times no longer apply")
    kinds = tuple(sorted({request["kind"] for request in requests}))
    ignored = frozenset(fields.intersection(settings.ignore))
    trace = Trace(log, origin, settings, frozenset(fields - ignored), kinds, ignored, partitions)
    trace.longest = doubt_unit(log, exported=exported)
    return trace


def _shares_gpus(request: Request) -> bool:
    if "roles" in request:
        return any(gpus % 1 for _, gpus in gpu_tasks(request))
    return bool(request.get("node_gpus", request.get("gpus", 0) / request.get("tasks", 1)) % 1)


def _span(trace: Trace) -> float:
    """About how long its run would take on a cluster without bounds."""
    entries = trace.log.entries
    latest = (entries[-1][SUBMIT] - trace.origin) / trace.settings.load
    for field, position in (("eligible", ELIGIBLE), ("recorded_start", START)):
        if field in trace.fields:
            times = filter(None, map(itemgetter(position), entries))
            latest = max(latest, max(times, default=0.0) - trace.origin)
    if "think_time" in trace.fields:
        latest += max(entry[LABELS].get("think_time", 0) for entry in entries)
    return latest + trace.longest


def read_trace(path: Path, params: Params) -> Workload:
    trace = open_trace(path, params, fitted=True)
    trace.check()
    log, cluster = trace.log, params.cluster
    span = _span(trace)
    if params.clock.until is None and span > max(30 * YEAR, _MOST_SLOTS * params.clock.slot):
        raise InputError(
            f"{path}: the jobs span {span / YEAR:,.0f} years; if times are not in"
            f" {log.time_unit}, set trace.time_unit; otherwise set trace.start, clock.until or a"
            " longer clock.slot"
        )
    typed = cluster.gpu_type or any(g.gpu_type or g.gpu_counts for g in cluster.groups)
    meaningless = {"gpu_types", "exclusive", "features"} if cluster.infer else set()
    by_node = trace.fields & {"min_nodes", "tasks_per_node"}
    if by_node and is_one_pool(cluster, cast(list[Request], _distinct(log, REQUEST))):
        meaningless |= by_node
    if not typed and log.format != PROJECT_FORMAT:
        meaningless.add("gpu_types")
    if meaningless := meaningless & trace.fields:
        trace.ignored |= meaningless
        trace.fields -= meaningless
        log.note(f"ignored {' and '.join(sorted(meaningless))}, for want of a list of the nodes")
    if len(partitions := trace.partitions) > 1 and log.format.startswith("sacct"):
        log.note(
            f"the jobs of its {len(partitions)} partitions share all nodes here; to replay one"
            f" alone, set trace.where=partition={min(partitions)}; to replay them as Slurm ran"
            " them, export the site with `emulator slurm script` and set slurm.site"
        )
    return trace.workload()
