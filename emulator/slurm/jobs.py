"""Turning `sacct` records into jobs."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from operator import itemgetter
from typing import Any

from emulator.slurm import values
from emulator.slurm.listed_nodes import ListedNodes
from emulator.slurm.records import Records
from emulator.support.errors import excerpt
from emulator.traces import log as reasons
from emulator.traces.log import MOST_CACHED, MOST_JOBS, JobLog, Labels, Request, labelled
from emulator.traces.table import Table
from emulator.traces.times import EPOCH, AmbiguousDate

_TIMES = ("submit", "start", "end", "eligible")
Times = tuple[float, float | None, float, float | None]
"""Submit, start, duration, and the time of becoming eligible if that is after submitting."""


def missing_fields(columns: list[str]) -> list[str]:
    have = set(columns)
    missing = [] if "submit" in have else ["Submit"]
    if not ({"start", "end"} <= have or have & {"elapsed", "elapsedraw"}):
        missing.append(" and ".join(sorted({"Start", "End"} - {c.title() for c in have})[::-1]))
        missing[-1] += " (or Elapsed)"
    if have.isdisjoint((*values.CPU_COLUMNS, *values.GPU_COLUMNS)):
        missing.append("NCPUS or AllocTRES")
    return missing


class Drop(Exception):
    """A record cannot be replayed, for the reason given."""


def read_moment(
    table: Table, line: int, column: str, text: str, today: float = values.DAY
) -> float | None:
    if len(text) == len("12:00:00") and values.TIME_OF_DAY.fullmatch(text):
        table.log.note(values.NO_DATE)
    try:
        return values.moment(text, table.dates, today)
    except AmbiguousDate as error:
        raise table.row(line, []).error(f"{column} {excerpt(text)} {error}") from None
    except ValueError:
        raise Drop(f"its {column} time cannot be read") from None


def is_step(cells: Mapping[str, str]) -> bool:
    """For a record whose id is absent or cut: a step has no user and no partition."""
    if telling := [cells[name].strip() for name in ("user", "partition") if name in cells]:
        return any(cells.values()) and not any(telling)
    return cells.get("jobname", "").strip().lower() in ("batch", "extern")


def note_cut_cells(log: JobLog, cells: Mapping[str, str]) -> None:
    for name in values.GPU_COLUMNS:
        if cells.get(name, "").endswith("+"):
            log.note(f"some {name} cells are cut short, so GPUs may be missed; {values.EXPORT}")


class JobReader:
    """Most records repeat an earlier one's request and owner, which are read once and shared."""

    def __init__(self, table: Table, tenant_column: str, nodes: ListedNodes) -> None:
        self._table, self._log, self._nodes = table, table.log, nodes
        self._index = {name: index for index, name in reversed(list(enumerate(table.columns)))}
        self._request_columns = [name for name in values.REQUEST_COLUMNS if name in self._index]
        self._labels = self._getter(tenant_column, "user", "partition", "state")
        self._lengths = self._getter(*values.LENGTH_COLUMNS)

    def _getter(self, *columns: str) -> Any:
        """A column that is absent reads as the blank cell that `read` adds to each record."""
        return itemgetter(*(self._index.get(name, -1) for name in columns))

    def read(self, records: Records) -> None:
        """One loop with no call for the usual record, since there may be millions."""
        log, index, width = self._log, self._index, len(self._table.columns)
        id_at = index.get("jobid", index.get("jobidraw", -1))
        submit_at, start_at, end_at, eligible_at = (index.get(name, -1) for name in _TIMES)
        limit_at = index.get("timelimit", index.get("timelimitraw", -1))
        priority_at = index.get("priority", -1)
        get_request, get_labels = self._getter(*self._request_columns, "\n"), self._labels
        get_lengths = None if index.keys().isdisjoint(values.LENGTH_COLUMNS) else self._lengths
        requests: dict[Any, Request] = {}
        owners: dict[Any, tuple[Labels, str | None]] = {}
        limits: dict[str, float | None] = {}
        parse = datetime.fromisoformat if self._table.dates.plain else _refuse
        append, rows, steps = log.entries.append, 0, 0
        for line, cells in records:
            rows += 1
            if len(cells) != width:
                log.drop(reasons.CUT_SHORT if len(cells) < width else reasons.TOO_WIDE, line)
                continue
            cells.append("")
            name = cells[id_at].strip()
            if "." in name or (name[-1:] in "+" and self._is_step(cells)):
                steps += 1
                continue
            if (owner := owners.get(key := get_labels(cells))) is None:
                owner = _remember(owners, key, _owner(*map(str.strip, key)))
            labels, reason = owner
            if reason or cells[start_at] == "None":
                self._drop(reason or reasons.NEVER_STARTED, line, cells)
                continue
            try:
                try:
                    start: Any = (parse(cells[start_at]) - EPOCH).total_seconds()
                    duration = (parse(cells[end_at]) - EPOCH).total_seconds() - start
                    submit = (parse(submitted := cells[submit_at]) - EPOCH).total_seconds()
                    eligible = None
                    if (released := cells[eligible_at]) != submitted and released:
                        eligible = (parse(released) - EPOCH).total_seconds()
                    if duration < 0:
                        raise ValueError
                    if get_lengths:
                        duration = values.run_time(duration, *get_lengths(cells)) or 0.0
                except (ValueError, TypeError):
                    if not any(cells):
                        rows -= 1
                        continue
                    submit, start, duration, eligible = self._times(line, cells)
                if not duration:
                    raise Drop(reasons.NO_TIME)
                if (request := requests.get(key := get_request(cells))) is None:
                    request = _remember(requests, key, self._request(key))
            except Drop as drop:
                self._drop(drop.args[0], line, cells)
                continue
            if eligible is not None:
                eligible = eligible if start is None else min(eligible, start)
                eligible = eligible if eligible > submit else None
            if (limit := limits.get(key := cells[limit_at], 0.0)) == 0.0:
                limit = _remember(limits, key, values.time_limit(key.strip()))
            rank = cells[priority_at]
            priority = float(rank) if rank.isdecimal() and len(rank) < 15 else None
            name = name or f"line{line}"
            append(
                (submit, name, duration, start, eligible, priority, limit, request, labels, line)
            )
            if rows > MOST_JOBS:
                log.check_size(line)
        log.rows += rows
        log.steps += steps

    def _drop(self, reason: str, line: int, cells: list[str]) -> None:
        self._log.drop(reason, line)
        if reason == reasons.STILL_RUNNING:
            with suppress(Drop):
                text = cells[self._index.get("start", -1)].strip()
                start = read_moment(self._table, line, "start", text)
                elapsed = values.run_time(None, *map(str.strip, self._lengths(cells)))
                key = tuple(cells[self._index[name]] for name in self._request_columns)
                if start or elapsed:
                    self._log.lose(reason, self._request(key), start or 0.0, elapsed)

    def _is_step(self, cells: list[str]) -> bool:
        return is_step(dict(zip(self._table.columns, cells, strict=False)))

    def _request(self, key: tuple[str, ...]) -> Request:
        cells = dict(zip(self._request_columns, map(str.strip, key), strict=False))
        note_cut_cells(self._log, cells)
        try:
            request = self._nodes.request(cells)
        except ValueError:
            raise Drop("its CPUs, GPUs or nodes cannot be read") from None
        if "gpus" not in request and "cpus" not in request:
            raise Drop(reasons.NO_DEMAND)
        return request

    def _times(self, line: int, cells: list[str]) -> Times:
        if self._table.is_header(cells):
            raise Drop(reasons.HEADER)
        index = self._index
        submit, start, end, eligible = (
            read_moment(self._table, line, name, cells[index.get(name, -1)].strip())
            for name in _TIMES
        )
        if "start" in index and start is None:
            raise Drop(reasons.NEVER_STARTED)
        if "end" in index and end is None:
            raise Drop(reasons.STILL_RUNNING)
        if submit is None:
            raise Drop(reasons.NO_SUBMIT)
        if end is not None:
            end = self._table.dates.following(end, start)
        timed = start is not None and end is not None
        # The end is before the start when the clocks went back meanwhile.
        span = end - start if start is not None and end is not None and end >= start else None
        if (duration := values.run_time(span, *map(str.strip, self._lengths(cells)))) is None:
            raise Drop(reasons.BACKWARDS if timed else reasons.NO_DURATION)
        return submit, end - duration if start is None and end else start, duration, eligible


def _refuse(text: str) -> datetime:
    raise ValueError


def _owner(tenant: str, user: str, partition: str, state: str) -> tuple[Labels, str | None]:
    name, reason = values.state(state)
    return labelled(tenant=tenant or user, user=user, partition=partition, state=name), reason


def _remember(cache: dict[Any, Any], key: Any, value: Any) -> Any:
    if len(cache) >= MOST_CACHED:
        cache.clear()
    cache[key] = value
    return value
