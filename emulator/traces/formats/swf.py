"""The Standard Workload Format of the Parallel Workloads Archive (Chapin et al., JSSPP 1999)."""

import re
from functools import lru_cache

from emulator.config.schema import Params
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.log import MOST_CACHED, JobLog, Labels, Request, labelled, rigid_request
from emulator.traces.params import TraceParams
from emulator.traces.rigid import MOST_TASKS
from emulator.traces.table import LARGEST, FileFormat
from emulator.traces.times import scaler

_WIDTH = 18
_RECORD = re.compile(rf"\s*(?:-?\d+(?:\.\d*)?\s+){{{_WIDTH - 1}}}-?\d+(?:\.\d*)?(?:\s|$)")
_STATEMENT = re.compile(r";\s*(maxprocs|maxnodes|unixstarttime)\s*:\s*(\d{1,12})\b", re.IGNORECASE)
_STATES = {"0": "failed", "1": "completed", "5": "cancelled"}
_PARTIAL = ("2", "3", "4")
"""The states of the pieces of a job that was checkpointed, which also has a row for the whole."""


def read(file: TextFile, params: Params) -> JobLog | None:
    first = next((n for n, line in enumerate(file.head, 1) if _RECORD.match(line)), None)
    if first is None:
        # An SWF header may be longer than the first lines, by which a format is recognised.
        if not all(line.lstrip()[:1] in ";" for line in file.head) or ":" not in file.start:
            return None
        first = 1
    log, stated = JobLog(file.path), dict[str, float]()
    log.time_unit = params.section(TraceParams).time_unit or "s"
    for number, line in enumerate(file.lines(), 1):
        cells = line.split()
        if not cells:
            continue
        if cells[0][0] in ";#":
            if match := _STATEMENT.match(line.lstrip()):
                stated[match[1].lower()] = float(match[2])
        elif number >= first or cells[0].isdecimal():
            log.rows += 1
            _add(log, number, cells)
    if processors := stated.get("maxprocs") or stated.get("maxnodes"):
        log.capacity["cpu"] = processors
    log.epoch = stated.get("unixstarttime")
    return log


def _add(log: JobLog, line: int, cells: list[str]) -> None:
    if len(cells) < _WIDTH:
        return log.drop(reasons.CUT_SHORT, line)
    if cells[10] in _PARTIAL:
        log.steps += 1
        return None
    try:
        submit, wait, duration, given, _, used, asked, estimate, memory = numbers = [
            float(cell) for cell in cells[1:10]
        ]
        processors = given if given > 0 else max(asked, 0)
        if not all(abs(number) <= LARGEST for number in numbers) or processors > MOST_TASKS:
            raise ValueError
    except ValueError:
        return log.drop("a number cannot be read", line)
    seconds = scaler(log.time_unit)
    if submit < 0:
        log.lose(reasons.NO_SUBMIT, _request(processors, 0.0), 0.0, seconds(max(duration, 0)))
        return log.drop(reasons.NO_SUBMIT, line)
    if duration < 0:
        return log.drop(reasons.NEVER_STARTED if cells[10] == "5" else reasons.NO_DURATION, line)
    if len(cells) > _WIDTH:
        # Alea's logs have further fields, and give the whole job's memory in bytes.
        gib = max(memory, 0) / 2**30
    else:
        gib = (memory if memory > 0 else max(used, 0)) * processors / 2**20
    labels = _labels(cells[11], cells[14], cells[15], cells[10])
    # Alea's logs fill these two fields with a constant.
    if cells[16] != "-1" and len(cells) == _WIDTH and (link := _link(log, cells)):
        labels = {**labels, **link}
    return log.add(
        line,
        cells[0],
        seconds(submit),
        seconds(duration),
        _request(processors, gib),
        labels,
        start=seconds(submit + wait) if wait >= 0 else None,
        estimate=seconds(estimate) if estimate > 0 else None,
    )


def _link(log: JobLog, cells: list[str]) -> Labels | None:
    """A job may follow an earlier one, after its user's think time."""
    try:
        own, preceding, pause = float(cells[0]), float(cells[16]), float(cells[17])
    except ValueError:
        return None
    if not (0 < preceding < own <= LARGEST and pause <= LARGEST):
        if preceding > 0:
            log.note("ignored a preceding job that does not come before its successor")
        return None
    name, log.linked = f"{preceding:.0f}", True
    log.dropped_ids.add(name)  # a cleaned or cut log may no longer have it
    return {"after": name, "think_time": scaler(log.time_unit)(max(pause, 0.0))}


@lru_cache(MOST_CACHED)
def _request(processors: float, gib: float) -> Request:
    return rigid_request(cpus=processors, mem=gib)


@lru_cache(MOST_CACHED)
def _labels(user: str, queue: str, partition: str, status: str) -> Labels:
    cells = {"tenant": user, "user": user, "queue": queue, "partition": partition}
    known = {field: cell for field, cell in cells.items() if not cell.startswith("-")}
    return labelled(**known, state=_STATES.get(status, ""))


SWF = FileFormat("swf", read)
