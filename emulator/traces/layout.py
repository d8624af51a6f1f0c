"""Reading jobs from a table, given which column holds what."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from operator import itemgetter
from typing import Any, TypedDict

from emulator.cluster.constraints import feature_alternatives
from emulator.config.schema import Params
from emulator.support.data import Data
from emulator.support.errors import excerpt, suggest
from emulator.support.units import UNITS
from emulator.traces import log as reasons
from emulator.traces.log import (
    DURATION,
    ID,
    LINE,
    MOST_CACHED,
    REQUEST,
    JobLog,
    Labels,
    Request,
    labelled,
    rigid_request,
)
from emulator.traces.network import read_network_fields, use_topology
from emulator.traces.params import LABEL_FIELDS, LATER_FIELDS, NETWORK_FIELDS, REQUEST_FIELDS
from emulator.traces.rigid import why_impossible
from emulator.traces.table import LARGEST, BadRow, Row, Table, TableFormat, column_name
from emulator.traces.times import (
    EPOCH,
    NO_TIME,
    clock_length,
    looks_like_date,
    scaler,
    tidy,
)

MOST_TASKS = 10**7
_TOTALS = ("total", "sum", "grand total")
_WAITING = ("pending", "waiting", "queued")
_RUNNING = ("running", "suspended")


@dataclass(frozen=True)
class Layout:
    fields: Mapping[str, str]
    """The column of each field. A table may lack those that it is not recognised by."""
    request: Callable[[Row], Request] | None = None
    """What a row asks for, if its columns do not say so as they are."""
    request_columns: tuple[str, ...] = ()
    """All that `request` reads, apart from the duration."""
    time_unit: str | None = "s"
    strict: bool = False
    """Refuse a row that lacks a value or has a bad one, rather than drop it."""
    dated: bool = False
    """Whether the format is published with dates."""
    states_tell: bool = True
    """Whether a state such as Running means that the job has not ended."""

    def format(self, name: str, *columns: str, remedy: str = "") -> TableFormat:
        return TableFormat(name, frozenset(columns), self.read, remedy)

    def read(self, table: Table, params: Params) -> JobLog:
        use_topology(table, params)
        fields = {name: column for name, column in self.fields.items() if column in table.columns}
        for name in set(LATER_FIELDS).intersection(table.settings.ignore):
            fields.pop(name, None)
        mapped = {name: find_column(table, params, name) for name in table.settings.columns}
        _Reader(table, replace(self, fields=fields | mapped)).read()
        return table.log


def find_column(table: Table, params: Params, name: str) -> str:
    """The column to which params map a field."""
    given = table.settings.columns[name]
    if (column := column_name(given)) in table.columns:
        return column
    if given.isdecimal() and len(given) < 9 and 1 <= int(given) <= len(table.columns):
        index = int(given) - 1
        table.columns[index] = table.columns[index] or f"column_{given}"
        return table.columns[index]
    hint = f"it has {len(table.columns)}" if given.isdecimal() else suggest(column, table.columns)
    raise params.error(
        f"trace.columns.{name}", f"{table.path} has no column {excerpt(given)}; {hint}"
    )


def read_request(row: Row, fields: Mapping[str, str]) -> Request:
    """What a rigid job asks for, from the columns that `fields` names."""
    request: Data = {}
    for name in REQUEST_FIELDS:
        if name in NETWORK_FIELDS or not (text := row.text(column := fields.get(name, "\n"))):
            continue
        if name in LATER_FIELDS and name in row.table.settings.ignore:
            continue
        if name == "features":
            request[name] = "|".join(map("&".join, feature_alternatives(text)))
        elif name == "gpu_types":
            request[name] = "|".join(filter(None, map(str.strip, text.split("|"))))
        elif name == "model":
            request[name] = text
        elif name == "exclusive":
            request[name] = row.flag(column)
        elif name in ("tasks", "max_nodes", "min_nodes", "tasks_per_node"):
            request[name] = row.whole(column)
        else:
            request[name] = row.number(column)
        if name in ("tasks", "gpus", "cpus") and request[name] > MOST_TASKS:
            raise row.bad_cell(column, "is too large")
    checked = rigid_request(**request)
    read_network_fields(row, fields, checked)
    if conflict := why_impossible(checked):
        raise row.error(conflict)
    return checked


def _drop_totals(log: JobLog) -> None:
    """A spreadsheet's last row may add up the others."""
    if len(log.entries) < 3 or log.entries[-1][ID].lower().rstrip("s:") not in _TOTALS:
        return
    rows: list[Data] = [{"duration": entry[DURATION], **entry[REQUEST]} for entry in log.entries]
    *others, last = rows
    sizes = ["duration"] if last["duration"] else [k for k, v in last.items() if type(v) is float]
    if any(
        math.isclose(last[k], sum(row.get(k) or 0 for row in others), rel_tol=1e-3) for k in sizes
    ):
        log.drop("a row of totals", log.entries.pop()[LINE])


class _Extras(TypedDict, total=False):
    eligible: float
    priority: float
    estimate: float | None


class _Drop(Exception):
    """A row cannot be replayed, for the reason given."""


class _Reader:
    """The usual cell takes a short path; any other goes through a `Row`, which words errors."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self._table, self._layout, self._log = table, layout, table.log
        settings = table.settings
        self._time_unit = settings.time_unit or layout.time_unit
        self._length_unit = settings.duration_unit or self._time_unit
        self._dates: bool | None = None
        self._plain_dates = self._plain_times = False
        self._plain_lengths = self._is_plain(self._length_unit)
        self._line = 0
        self._cells: list[str] = []
        self._at = {name: table.columns.index(column) for name, column in layout.fields.items()}

    def _is_plain(self, unit: str | None) -> bool:
        return unit == "s" and not self._table.decimal_comma

    def read(self) -> None:
        table, log, at, layout = self._table, self._log, self._at, self._layout
        width = len(table.columns)
        shared_columns = {
            *(at[name] for name in (*REQUEST_FIELDS, *LABEL_FIELDS, "after") if name in at),
            *(table.columns.index(c) for c in layout.request_columns if c in table.columns),
        }
        key_of = itemgetter(*sorted(shared_columns) or [0])
        shared: dict[Any, tuple[Request, Labels]] = {}
        identify, read_times = at.get("id"), self._timing()
        extras = not at.keys().isdisjoint(("eligible", "priority", "estimate"))
        cutoffs = not at.keys().isdisjoint(("cancel", "limit", "deadline", "due"))
        add, number = log.add, 0
        for line, cells in table.records():
            number += 1
            self._line, self._cells = line, cells
            try:
                if len(cells) != width or cells[0][:1] in "#\ufeff":
                    self._mend(cells, width)
                if (found := shared.get(key := key_of(cells))) is None:
                    found = self._describe()
                    if found[0]["kind"] == "rigid" and len(shared) < MOST_CACHED:
                        shared[key] = found
                request, labels = found
                name = str(number) if identify is None else cells[identify].strip()
                if not name:
                    name = self._row().required("id") if layout.strict else f"line{line}"
                if cutoffs:
                    labels = self._with_cutoffs(labels, request)
                if request["kind"] != "rigid":
                    self._add_other_kind(name, request, labels)
                    continue
                submit, start, duration = read_times(cells)
                if extras:
                    more = self._extras(submit)
                    add(line, name, submit, duration, request, labels, start=start, **more)
                else:
                    add(line, name, submit, duration, request, labels, start=start)
            except _Drop as drop:
                log.drop(drop.args[0], line)
            except BadRow as bad:
                if layout.strict:
                    raise
                log.drop(bad.reason, line)
        _drop_totals(log)
        log.rows, log.dated, log.ids_are_distinct = number, bool(self._dates), identify is None
        units = [None if self._dates else self._time_unit]
        if "duration" in at and self._length_unit not in (*units, None):
            units.append(f"durations in {self._length_unit}")
        log.time_unit = ", ".join(unit or "dates" for unit in units)

    def _row(self) -> Row:
        if self._table.is_header(self._cells):
            raise _Drop(reasons.HEADER)
        return self._table.row(self._line, self._cells)

    def _mend(self, cells: list[str], width: int) -> None:
        if cells[0].startswith(("#", "```")) and not (self._layout.strict and any(cells[1:])):
            raise _Drop("a comment")
        self._row()
        if len(cells) <= max(self._at.values()) and not self._layout.strict:
            raise _Drop(reasons.CUT_SHORT)
        cells += [""] * (width - len(cells))

    def _describe(self) -> tuple[Request, Labels]:
        row, layout = self._row(), self._layout
        fields = layout.fields
        labels = labelled(
            **{name: row.text(fields[name]) for name in LABEL_FIELDS if name in fields}
        )
        if layout.states_tell and (state := labels.get("state", "").lower()) in _WAITING + _RUNNING:
            raise _Drop(reasons.STILL_RUNNING if state in _RUNNING else reasons.NEVER_STARTED)
        if "after" in fields and (after := row.text(fields["after"])):
            labels["after"], self._log.linked = after, True
        if layout.request is None:
            if layout.strict:
                row.required(fields["gpus"])
            return read_request(row, fields), labels
        request = layout.request(row)
        if request["kind"] == "rigid":
            request |= read_request(row, {n: fields[n] for n in self._table.settings.columns})
        return request, labels

    def _timing(self) -> Callable[[list[str]], tuple[float, float | None, float]]:
        """How a row gives its submit time, its start if that is known, and its duration."""
        at, moment, length = self._at, self._moment, self._length
        submit_at, start_at, end_at = at["submit"], at.get("start"), at.get("end")
        duration_at, wait_at = at.get("duration"), at.get("wait")
        strict = self._layout.strict

        def read(cells: list[str]) -> tuple[float, float | None, float]:
            submit = moment(cells, submit_at)
            if submit is None:
                raise self._lacking(submit_at, reasons.NO_SUBMIT)
            start = end = None
            if start_at is not None:
                start = moment(cells, start_at)
                if start is None and not strict:
                    raise _Drop(reasons.NEVER_STARTED)
            elif wait_at is not None and not cells[wait_at].startswith("-"):
                start = None if (wait := length(cells, wait_at)) is None else submit + wait
            if end_at is not None and (end := moment(cells, end_at)) is None:
                raise _Drop(reasons.STILL_RUNNING)
            if duration_at is not None:
                if (duration := length(cells, duration_at)) is None:
                    raise self._lacking(duration_at, reasons.NO_DURATION)
                return submit, start, duration
            if start is None or end is None:
                raise _Drop(reasons.NEVER_STARTED)
            return submit, start, tidy(end - start)

        if duration_at is None or not self._plain_lengths or at.keys() & {"start", "end", "wait"}:
            return read
        parse = datetime.fromisoformat

        def read_usual(cells: list[str]) -> tuple[float, float | None, float]:
            """The commonest table has just these two times, and may have millions of rows."""
            try:
                text, duration = cells[submit_at], float(cells[duration_at])
                if 0 <= duration <= LARGEST:
                    if self._plain_dates and text[4] == "-":
                        return (parse(text) - EPOCH).total_seconds(), None, duration
                    if self._plain_times and 0 <= (submit := float(text)) <= LARGEST:
                        return submit, None, duration
            except (ValueError, TypeError, IndexError):
                pass
            return read(cells)

        return read_usual

    def _lacking(self, index: int, reason: str) -> Exception:
        if self._layout.strict:
            self._row().number(self._table.columns[index])
        return _Drop(reason)

    def _extras(self, submit: float) -> _Extras:
        at, cells = self._at, self._cells
        extras: _Extras = {}
        if "eligible" in at and (when := self._moment(cells, at["eligible"])) and when > submit:
            extras["eligible"] = when
        if "estimate" in at:
            extras["estimate"] = self._length(cells, at["estimate"])
        if "priority" in at and (text := cells[at["priority"]].strip()):
            plain = text.isdecimal() and len(text) < 15
            column = self._layout.fields["priority"]
            extras["priority"] = float(text) if plain else self._row().number(column, signed=True)
        return extras

    def _with_cutoffs(self, labels: Labels, request: Request) -> Labels:
        at, cells, own = self._at, self._cells, labels.copy()
        # As in Slurm, a limit of 0 is none.
        if "limit" in at and (limit := self._length(cells, at["limit"])):
            own["limit"] = limit
        if "cancel" in at and (cancel := self._moment(cells, at["cancel"])) is not None:
            if cancel < (self._moment(cells, at["submit"]) or 0):
                raise self._row().bad_cell(
                    self._layout.fields["cancel"], "is before its submission"
                )
            own["cancel"] = cancel
        # A kind that has a column of this name has read it in its own way.
        if "deadline" not in request and (deadline := self._deadline()) is not None:
            own["deadline"] = deadline
        return own if len(own) > len(labels) else labels

    def _deadline(self) -> float | None:
        """`deadline` counts from the submission. `due`, and any date, is on the file's clock."""
        at, cells = self._at, self._cells
        if (index := at.get("due", at.get("deadline"))) is None:
            return None
        if "due" not in at and not looks_like_date(cells[index].strip()):
            return self._length(cells, index)
        submit, due = self._moment(cells, at["submit"]), self._moment(cells, index)
        if submit is None or due is None:
            return None
        if due < submit:
            raise self._row().bad_cell(self._table.columns[index], "is before its submission")
        return tidy(due - submit)

    def _add_other_kind(self, name: str, request: Request, labels: Labels) -> None:
        submit = self._moment(self._cells, self._at["submit"])
        if submit is None:
            raise self._lacking(self._at["submit"], reasons.NO_SUBMIT)
        more = self._extras(submit)
        eligible, priority, estimate = (
            more.get("eligible"),
            more.get("priority"),
            more.get("estimate"),
        )
        self._log.entries.append(
            (submit, name, None, None, eligible, priority, estimate, request, labels, self._line)
        )

    def _moment(self, cells: list[str], index: int) -> float | None:
        text = cells[index]
        try:
            if self._plain_dates:
                if text[4] == "-":
                    return (datetime.fromisoformat(text) - EPOCH).total_seconds()
            elif self._plain_times and 0 <= (value := float(text)) <= LARGEST:
                return value
        except (ValueError, TypeError, IndexError):
            pass
        if (text := text.strip()).lower() in NO_TIME:
            return None
        row, column = self._row(), self._table.columns[index]
        is_date = looks_like_date(text)
        value = row.date(column) if is_date else self._scaled(row, column, self._time_unit)
        if self._dates is None:
            if self._layout.dated and 3e4 < value < 6e4 and not self._table.settings.time_unit:
                raise row.error(
                    f"{column} {excerpt(text)} looks like a spreadsheet's count of days; if so, set"
                    " trace.time_unit to d and trace.duration_unit to s, or else the first to s"
                )
            self._dates = is_date
            self._plain_dates = is_date and self._table.dates.plain
            self._plain_times = self._is_plain(self._time_unit) and not is_date
        if is_date != self._dates:
            raise row.error(f"{column} mixes dates with seconds")
        return value

    def _length(self, cells: list[str], index: int) -> float | None:
        text = cells[index]
        try:
            if self._plain_lengths and 0 <= (value := float(text)) <= LARGEST:
                return value
        except ValueError:
            pass
        if (text := text.strip()).lower() in NO_TIME:
            return None
        row, column = self._row(), self._table.columns[index]
        if ":" not in text:
            return self._scaled(row, column, self._length_unit)
        try:
            if text.count(":") == 1 and "-" not in text:
                raise ValueError("is ambiguous; write it as HH:MM:SS")
            return clock_length(text)
        except ValueError as error:
            raise row.error(f"{column} {excerpt(text)} {error}") from None

    def _scaled(self, row: Row, column: str, unit: str | None) -> float:
        number = row.number(column, largest=LARGEST / UNITS[unit or "ns"])
        if unit is None:
            raise row.error(
                f"the unit of {column} {excerpt(row.text(column))} is unknown; set trace.time_unit"
                f" (--time-unit) to one of {', '.join(UNITS)}, and trace.duration_unit"
                " (--duration-unit) if durations have another"
            )
        return scaler(unit)(number)
