"""The rows of `sacct` in any of its forms, with those that a plain trace leaves out."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from emulator.config.schema import Params
from emulator.slurm import sacct, sacct_json, values
from emulator.slurm.jobs import Drop, is_step, note_cut_cells, read_moment
from emulator.slurm.replay.submit_line import Flags, flags_of
from emulator.support.errors import InputError
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.json_stream import stream_with
from emulator.traces.log import JobLog
from emulator.traces.params import TraceParams
from emulator.traces.table import Table

_NO_NODES = "None assigned"
_UNENDED = ("pending", "running", "suspended")
_PART = re.compile(r"\d+\+(\d{1,4})")
_SIZE_COLUMNS = (*values.REQUEST_COLUMNS, "constraints")
_JSON_COLUMNS = ["eligible", "start", "end"]

Cells = Mapping[str, str]


class Owner(NamedTuple):
    user: str
    account: str
    qos: str
    partition: str
    reservation: str


class Row(NamedTuple):
    """Times are seconds since 1970."""

    line: int
    id: str
    raw_id: str
    name: str
    state: str
    owner: Owner
    size: tuple[tuple[str, str], ...]
    """The cells that say what it asked for and got, each with its column."""
    flags: Flags
    submit: float
    eligible: float | None
    """None if it never was. Without the column, the same as `submit`."""
    start: float | None
    """None if it never started, or if the export has no starts."""
    end: float | None
    run_time: float | None
    """None if it never started, or has not ended."""
    time_limit: float | None
    """Infinite for UNLIMITED, and None if the export does not say."""
    nodes: str


def read_rows(path: Path, params: Params, today: float) -> tuple[JobLog, list[Row]]:
    """`today` is the midnight from which times with no date count."""
    table, records = _open(TextFile(path), params)
    reader, log, rows = _RowReader(table, today), table.log, []
    for line, cells in records:
        log.rows += 1
        name = cells.get("jobid") or cells.get("jobidraw", "")
        if "." in name or (name[-1:] in "+" and is_step(cells)):
            log.steps += 1
            continue
        try:
            rows.append(reader.row(line, name or f"line{line}", cells))
        except Drop as drop:
            log.drop(drop.args[0], line)
        if len(rows) > reasons.MOST_JOBS:
            raise InputError(f"{path}: line {line}: over {reasons.MOST_JOBS:,} jobs")
    return log, rows


def _open(file: TextFile, params: Params) -> tuple[Table, Iterator[tuple[int, Cells]]]:
    if stream := stream_with(file, "tres", "time"):
        table = Table(file.path, "", "|", _JSON_COLUMNS, 0, params.section(TraceParams))
        table.log.dated, table.log.remedy = True, values.EXPORT
        return table, ((line, sacct_json.as_cells(job)) for line, job in stream.jobs())
    if opened := sacct.open_records(file, params):
        return opened[0], _named(*opened)
    raise InputError(
        f"{file.path}: line 1: this is no output of sacct; `emulator slurm script` exports a site"
    )


def _named(table: Table, records: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, Cells]]:
    log, width = table.log, len(table.columns)
    for line, cells in records:
        if not any(cells):
            continue
        if len(cells) == width and not table.is_header(cells):
            yield line, dict(zip(table.columns, map(str.strip, cells), strict=True))
            continue
        log.rows += 1
        wrong = reasons.CUT_SHORT if len(cells) < width else reasons.TOO_WIDE
        log.drop(reasons.HEADER if len(cells) == width else wrong, line)


class _RowReader:
    def __init__(self, table: Table, today: float) -> None:
        self._table, self._today = table, today
        # Most rows repeat an earlier one's owner and size, which they then share.
        self._owners: dict[Owner, Owner] = {}
        self._sizes: dict[tuple[tuple[str, str], ...], tuple[tuple[str, str], ...]] = {}

    def row(self, line: int, name: str, cells: Cells) -> Row:
        submit, eligible, start, end = (
            read_moment(self._table, line, column, cells.get(column, ""), self._today)
            for column in ("submit", "eligible", "start", "end")
        )
        if submit is None:
            raise Drop(reasons.NO_SUBMIT)
        state, nodes = values.state(cells.get("state", ""))[0], cells.get("nodelist", "")
        # Before 22.05, a job that was cancelled while pending has that time as its start.
        unallocated = state == "cancelled" and start == end and cells.get("alloctres") == ""
        pending = state == "pending" or unallocated or nodes == _NO_NODES
        pending |= "start" in cells and start is None
        if state in _UNENDED:
            end = None
        run_time = None
        if pending:
            start, nodes = None, ""
        elif state not in _UNENDED and (end is not None or "end" not in cells):
            run_time = _run_time(start, end, cells)
            start = end - run_time if start is None and end is not None else start
            end = None if start is None else max(end or 0, start + run_time)
        size = tuple((column, cells[column]) for column in _SIZE_COLUMNS if column in cells)
        if size not in self._sizes:
            note_cut_cells(self._table.log, cells)
        part, command = _PART.fullmatch(name), cells.get("submitline", "")
        # The line has lost its quotes, so a name of several words would end the flags early.
        if " " in (title := cells.get("jobname", "")):
            command = command.replace(title, "name")
        flags = flags_of(command, int(part[1]) if part else 0)
        owner = Owner(*(cells.get(column, "") for column in Owner._fields))
        if flags.reservation and not owner.reservation:  # sacct does not always keep it
            owner = owner._replace(reservation=flags.reservation)
        return Row(
            line,
            name,
            cells.get("jobidraw", ""),
            title,
            state,
            self._owners.setdefault(owner, owner),
            self._sizes.setdefault(size, size),
            flags,
            submit,
            eligible if "eligible" in cells else submit,
            start,
            end,
            run_time,
            _time_limit(cells.get("timelimit") or cells.get("timelimitraw", "")),
            nodes,
        )


def _run_time(start: float | None, end: float | None, cells: Cells) -> float:
    timed = start is not None and end is not None
    span = end - start if start is not None and end is not None and end >= start else None
    seconds = values.run_time(span, *(cells.get(name, "") for name in values.LENGTH_COLUMNS))
    if seconds is None:
        raise Drop(reasons.BACKWARDS if timed else reasons.NO_DURATION)
    return seconds


def _time_limit(text: str) -> float | None:
    return math.inf if text.lower() in ("unlimited", "infinite") else values.time_limit(text)
