"""The times in a row of a table: when its job came, started and ended, and its limits."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from emulator.support.errors import excerpt
from emulator.support.units import UNITS
from emulator.traces import log as reasons
from emulator.traces.table import LARGEST, BadRow, Row, Table
from emulator.traces.times import (
    DAY,
    EPOCH,
    NO_TIME,
    UNIX_TIMES,
    clock_length,
    looks_like_date,
    scaler,
    tidy,
)

if TYPE_CHECKING:
    from emulator.traces.layout import Layout

Times = tuple[float, float | None, float]
"""The submit time, the start if that is known, and the duration."""
_HOUR = 3600
_PRECEDING = {"start": "submit", "end": "start"}


class Drop(Exception):
    """A row cannot be replayed, for the reason given."""


class RowTimes:
    """The usual cell takes a short path; any other goes through a `Row`, which words errors."""

    def __init__(self, table: Table, layout: "Layout") -> None:
        self._table, self._layout = table, layout
        self.line = 0
        self.cells: list[str] = []
        """With `line`, the row that is being read."""
        self.at = {name: table.columns.index(column) for name, column in layout.fields.items()}
        self.dates: bool | None = None
        """Whether the file has dates or numbers, once its first time has been read."""
        self.cut_jobs = 0
        self._time_unit = table.settings.time_unit or layout.time_unit
        self._length_unit = table.settings.duration_unit or self._time_unit
        self._no_time = NO_TIME | {"nan"} if layout.windowed else NO_TIME
        self._plain_dates = self._plain_times = False
        self._plain_lengths = self._is_plain(self._length_unit)

    def _is_plain(self, unit: str | None) -> bool:
        return unit == "s" and not self._table.decimal_comma

    def units(self) -> str:
        units = [None if self.dates else self._time_unit]
        if "duration" in self.at and self._length_unit not in (*units, None):
            units.append(f"durations in {self._length_unit}")
        return ", ".join(unit or "dates" for unit in units)

    def row(self) -> Row:
        if self._table.is_header(self.cells):
            raise Drop(reasons.HEADER)
        return self._table.row(self.line, self.cells)

    def reader(self) -> Callable[[list[str]], Times]:
        """The fastest way to read this table's rows."""
        at, read = self.at, self._read
        if self._layout.windowed:
            return self._window_reader()
        if "duration" not in at or not self._plain_lengths or at.keys() & {"start", "end", "wait"}:
            return read
        submit_at, duration_at, parse = at["submit"], at["duration"], datetime.fromisoformat

        def read_usual(cells: list[str]) -> Times:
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

    def _read(self, cells: list[str]) -> Times:
        at, submit = self.at, self.submit()
        start = end = None
        if "start" in at:
            if (start := self.event("start", submit)) is None and not self._layout.strict:
                raise Drop(reasons.NEVER_STARTED)
        elif "wait" in at and not cells[at["wait"]].startswith("-"):
            start = None if (wait := self.length("wait")) is None else submit + wait
        if "end" in at and (end := self.event("end", submit)) is None:
            raise Drop(reasons.STILL_RUNNING)
        if "duration" in at:
            if (duration := self.length("duration")) is None:
                raise self._lacking("duration", reasons.NO_DURATION)
            return submit, start, duration
        if start is None or end is None:
            raise Drop(reasons.NEVER_STARTED)
        span = end - start
        if "suspended" in at:
            span -= self.length("suspended") or 0
        if "elapsed" in at:
            span = self._corrected(span, start - submit)
        return submit, start, tidy(span)

    def _corrected(self, span: float, wait: float) -> float:
        """A stated run time counts where a suspension or a change of the clocks explains it."""
        with suppress(BadRow):
            stated = self.length("elapsed") or span
            if stated < span - 1 or (stated == span + _HOUR and wait != _HOUR):
                return stated
        return span

    def _window_reader(self) -> Callable[[list[str]], Times]:
        """Cut each job to the window, which ends at the file's latest time."""
        fields, times = ("submit", "start", "end"), list[float]()
        for line, cells in self._table.records():
            self.line, self.cells = line, cells
            for field in fields:
                with suppress(Drop, BadRow, IndexError):
                    times += filter(None, [self.moment(field)])
        earliest, closes = min(times, default=0.0), max(times, default=0.0)
        opens = earliest if earliest > UNIX_TIMES else 0.0

        def read(cells: list[str]) -> Times:
            submit, start, end = map(self.moment, fields)
            if start is None and submit is not None:
                raise Drop(reasons.NEVER_STARTED)
            self.cut_jobs += start is None or end is None
            start = start or opens
            return submit or opens, start, tidy((closes if end is None else end) - start)

        return read

    def submit(self) -> float:
        if (submit := self.moment("submit")) is None:
            raise self._lacking("submit", reasons.NO_SUBMIT)
        return submit

    def _lacking(self, field: str, reason: str) -> Exception:
        if self._layout.strict:
            self.row().number(self._layout.fields[field])
        return Drop(reason)

    def event(self, field: str, submit: float) -> float | None:
        """A time that follows the submission. Among Unix times, 0 says that it never came."""
        when = self.moment(field)
        if when is not None and when < DAY and submit > UNIX_TIMES and (self.dates or not when):
            return None
        return when

    def moment(self, field: str) -> float | None:
        text = self.cells[self.at[field]]
        try:
            if self._plain_dates:
                if text[4] == "-":
                    return (datetime.fromisoformat(text) - EPOCH).total_seconds()
            elif self._plain_times and 0 <= (value := float(text)) <= LARGEST:
                return value
        except (ValueError, TypeError, IndexError):
            pass
        if (text := text.strip()).lower() in self._no_time or (self.dates and text == "0"):
            return None
        row, column = self.row(), self._layout.fields[field]
        is_date = looks_like_date(text)
        value = row.date(column) if is_date else self._scaled(row, column, self._time_unit)
        if self.dates is None:
            if self._layout.dated and 3e4 < value < 6e4 and not self._table.settings.time_unit:
                raise row.error(
                    f"{column} {excerpt(text)} looks like a spreadsheet's count of days; if so, set"
                    " trace.time_unit to d and trace.duration_unit to s, or else the first to s"
                )
            self.dates = is_date
            self._plain_dates = is_date and self._table.dates.plain
            self._plain_times = self._is_plain(self._time_unit) and not is_date
        if is_date != self.dates:
            raise row.error(f"{column} mixes dates with seconds")
        if is_date and not self._table.dates.plain and _PRECEDING.get(field) in self.at:
            return self._table.dates.following(value, self.moment(_PRECEDING[field]))
        return value

    def length(self, field: str) -> float | None:
        text = self.cells[self.at[field]]
        try:
            if self._plain_lengths and 0 <= (value := float(text)) <= LARGEST:
                return value
        except ValueError:
            pass
        if (text := text.strip()).lower() in NO_TIME:
            return None
        row, column = self.row(), self._layout.fields[field]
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
