"""Reading jobs from the rows of a table, given its layout."""

import math
from contextlib import suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypedDict

from emulator.support.data import Data
from emulator.support.errors import InputError
from emulator.support.units import plural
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
)
from emulator.traces.params import LABEL_FIELDS, REQUEST_FIELDS
from emulator.traces.requests import read_request
from emulator.traces.row_times import Drop, RowTimes
from emulator.traces.table import BadRow, Row, Table
from emulator.traces.times import looks_like_date, tidy

if TYPE_CHECKING:
    from emulator.traces.layout import Layout

_TOTALS = ("total", "sum", "grand total")
_WAITING = ("pending", "waiting", "queued")
_RUNNING = ("running", "suspended")
_SHARED_FIELDS = (*REQUEST_FIELDS, *LABEL_FIELDS, "workers", "after")
"""What many rows have in common, so that it is read once."""


class _Extras(TypedDict, total=False):
    eligible: float
    priority: float
    estimate: float | None


class RowReader:
    def __init__(self, table: Table, layout: "Layout") -> None:
        self._table, self._layout, self._log = table, layout, table.log
        self._times = RowTimes(table, layout)
        self._at = self._times.at

    def read(self) -> None:
        table, log, at, layout, times = self._table, self._log, self._at, self._layout, self._times
        width = len(table.columns)
        shared_columns = {
            *(at[name] for name in _SHARED_FIELDS if name in at),
            *(table.columns.index(c) for c in layout.request_columns if c in table.columns),
        }
        key_of = itemgetter(*sorted(shared_columns) or [0])
        shared: dict[Any, tuple[Request, Labels]] = {}
        identify, read_times = at.get("id"), times.reader()
        extras = not at.keys().isdisjoint(("eligible", "priority", "estimate"))
        own_labels = not at.keys().isdisjoint(("cancel", "limit", "deadline", "due", "think_time"))
        add, number = log.add, 0
        for line, cells in table.records():
            number += 1
            times.line, times.cells = line, cells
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
                    name = times.row().required("id") if layout.strict else f"line{line}"
                if own_labels:
                    labels = self._with_own(labels, request)
                if request["kind"] != "rigid":
                    self._add_other_kind(name, request, labels)
                    continue
                submit, start, duration = read_times(cells)
                if extras:
                    more = self._extras(submit)
                    add(line, name, submit, duration, request, labels, start=start, **more)
                else:
                    add(line, name, submit, duration, request, labels, start=start)
            except Drop as drop:
                self._drop(drop.args[0])
            except BadRow as bad:
                if layout.strict:
                    raise
                self._drop(bad.reason)
        log.rows, log.ids_are_distinct = number, identify is None
        self._finish()

    def _finish(self) -> None:
        log, times = self._log, self._times
        _drop_totals(log)
        log.dated, log.time_unit = bool(times.dates), times.units()
        log.decimal_comma = self._table.decimal_comma
        if log.dated and self._at.keys().isdisjoint(("duration", "elapsed")):
            log.local_dates = self._table.dates.zoneless
        if times.cut_jobs:
            log.note(f"cut {plural(times.cut_jobs, 'job')} to the time that the trace covers")

    def _drop(self, reason: str) -> None:
        """If the row still tells what work its job did, that is counted as lost."""
        times, at = self._times, self._at
        self._log.drop(reason, times.line)
        if reason in (reasons.NEVER_STARTED, reasons.HEADER, reasons.CUT_SHORT, reasons.COMMENT):
            return
        with suppress(Drop, InputError):
            start, end = (times.moment(name) if name in at else None for name in ("start", "end"))
            duration = times.length("duration") if "duration" in at else None
            if duration is None and start is not None and end:
                duration = end - start
            if duration is not None or (reason == reasons.STILL_RUNNING and start is not None):
                self._log.lose(reason, self._request(times.row()), start or 0.0, duration)

    def _mend(self, cells: list[str], width: int) -> None:
        if cells[0].startswith(("#", "```")) and not (self._layout.strict and any(cells[1:])):
            raise Drop(reasons.COMMENT)
        self._times.row()
        if len(cells) <= max(self._at.values()) and not self._layout.strict:
            raise Drop(reasons.CUT_SHORT)
        cells += [""] * (width - len(cells))

    def _describe(self) -> tuple[Request, Labels]:
        row, layout = self._times.row(), self._layout
        fields = layout.fields
        labels = labelled(
            **{name: row.text(fields[name]) for name in LABEL_FIELDS if name in fields}
        )
        if layout.states_tell and (state := labels.get("state", "").lower()) in _WAITING + _RUNNING:
            raise Drop(reasons.STILL_RUNNING if state in _RUNNING else reasons.NEVER_STARTED)
        if "after" in fields and (after := row.text(fields["after"])):
            labels["after"], self._log.linked = after, True
        return self._request(row), labels

    def _request(self, row: Row) -> Request:
        layout, fields = self._layout, self._layout.fields
        if layout.request is None:
            if layout.strict:
                row.required(fields["gpus"])
            return read_request(row, fields)
        request = layout.request(row)
        if request["kind"] == "rigid":
            request |= read_request(row, {n: fields[n] for n in self._table.settings.columns})
        return request

    def _extras(self, submit: float) -> _Extras:
        at, times = self._at, self._times
        extras: _Extras = {}
        if "eligible" in at and (when := times.moment("eligible")) and when > submit:
            extras["eligible"] = when
        if "estimate" in at:
            extras["estimate"] = times.length("estimate")
        if "priority" in at and (text := times.cells[at["priority"]].strip()):
            extras["priority"] = self._priority(text)
        return extras

    def _priority(self, text: str) -> float:
        if text.isdecimal() and len(text) < 15:
            return float(text)
        if named := self._layout.priorities:
            return named.get(text.lower(), 0.0)
        return self._times.row().number(self._layout.fields["priority"], signed=True)

    def _with_own(self, labels: Labels, request: Request) -> Labels:
        """The labels with those that are this job's alone."""
        at, times, own = self._at, self._times, labels.copy()
        # As in Slurm, a limit of 0 is none.
        if "limit" in at and (limit := times.length("limit")):
            own["limit"] = limit
        if "cancel" in at and (cancel := self._later_time("cancel")) is not None:
            own["cancel"] = cancel
        if "think_time" in at and (pause := times.length("think_time")) is not None:
            own["think_time"] = pause
        # A kind that has a column of this name has read it in its own way.
        if "deadline" not in request and (deadline := self._deadline()) is not None:
            own["deadline"] = deadline
        return own if len(own) > len(labels) else labels

    def _deadline(self) -> float | None:
        """`deadline` counts from the submission. `due`, and any date, is on the file's clock."""
        times, field = self._times, "due" if "due" in self._at else "deadline"
        if field not in self._at:
            return None
        if field == "deadline" and not looks_like_date(times.cells[self._at[field]].strip()):
            return times.length(field)
        due = self._later_time(field)
        return None if due is None else tidy(due - times.submit())

    def _later_time(self, field: str) -> float | None:
        submit = self._times.submit()
        if (when := self._times.event(field, submit)) is not None and when < submit:
            raise self._times.row().bad_cell(self._layout.fields[field], "is before its submission")
        return when

    def _add_other_kind(self, name: str, request: Request, labels: Labels) -> None:
        submit = self._times.submit()
        more = self._extras(submit)
        extras = more.get("eligible"), more.get("priority"), more.get("estimate")
        self._log.entries.append(
            (submit, name, None, None, *extras, request, labels, self._times.line)
        )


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
        log.drop(reasons.TOTALS_ROW, log.entries.pop()[LINE])
