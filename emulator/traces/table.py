"""Reading a delimited table as people save it: any delimiter, letter case, title or empty rows."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from emulator.config.schema import Params
from emulator.config.topology import TopologyParams
from emulator.protocol import JobSpec
from emulator.support.errors import InputError, excerpt
from emulator.support.escaping import unescaped
from emulator.support.text import TextFile
from emulator.traces.decimal_marks import GROUPED, Cells, comma_columns, doubtful_point
from emulator.traces.log import HEADER, TOO_WIDE, JobLog
from emulator.traces.params import TraceParams
from emulator.traces.spelling import column_name as column_name
from emulator.traces.spelling import letters
from emulator.traces.times import AmbiguousDate, Dates, looks_like_date, tidy

DELIMITERS = ",;\t|"
LARGEST = 1e15
ESCAPED = "text_escaped"
"""The column that marks the rows in which `'` was put before text that looks like a formula."""
_THOUSANDS = re.compile(
    r"-?[1-9]\d{0,2}(?P<mark>[,.' \xa0\u202f])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?"
)
_LONGEST_HEADER = 1 << 16


class BadRow(InputError):
    """What is wrong with one row alone. A format may drop the row for that `reason`."""

    def __init__(self, message: object, reason: str = "") -> None:
        super().__init__(str(message))
        self.reason = reason


def name_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line. A blank as the delimiter stands for any run of white space."""
    line = line[:_LONGEST_HEADER]
    if delimiter == " ":
        return line.split()
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def headers(file: TextFile, delimiters: str = DELIMITERS) -> Iterator[tuple[int, str, list[str]]]:
    """Each way to read one of the first lines as a header: its number, delimiter and names."""
    for number, line in enumerate(file.head, 1):
        for delimiter in delimiters:
            if delimiter in line:
                yield number, delimiter, [column_name(c) for c in split_line(line, delimiter)]


class Table:
    """A delimited file whose header has been found. `columns` has its names, in lower case."""

    def __init__(
        self,
        path: Path,
        body: str | TextFile,
        delimiter: str,
        columns: list[str],
        header_line: int,
        settings: TraceParams | None = None,
    ) -> None:
        """`body` is the text that follows the header, or the whole file."""
        self.path, self._body, self.delimiter = path, body, delimiter
        self.columns, self.header_line = columns, header_line
        self.settings = settings or TraceParams.model_construct()
        """The `[trace]` table of the params."""
        self.topology: TopologyParams | None = None
        self.number_columns: Collection[str] | None = None
        """Those that speak for the whole file's decimal mark; None for all."""
        self.log = JobLog(path)
        self.notes = self.log.notes
        """What the user will be told about the file. A reader may append to it."""
        self.dates = Dates(self.settings, self.lines)
        self.row_lines: list[int] = []
        """The line of each row that `rows` has given and that was not dropped."""

    @property
    def text(self) -> str:
        return "".join(self.lines())

    def lines(self) -> Iterator[str]:
        if isinstance(self._body, str):
            return iter(io.StringIO(self._body))
        return islice(self._body.lines(keep_ends=True), self.header_line, None)

    def error(self, cause: str) -> InputError:
        """An error to raise about the whole table. It names the file and the header's line."""
        return InputError(f"{self.path}: line {max(self.header_line, 1)}: {cause}")

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line. It may have any number of cells."""
        if ESCAPED not in self.columns:
            return self._records()
        at = self.columns.index(ESCAPED)
        return (
            (line, list(map(unescaped, cells)) if "".join(cells[at : at + 1]).strip() else cells)
            for line, cells in self._records()
        )

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        if self.delimiter == " ":
            numbered = enumerate(map(str.split, self.lines()), self.header_line + 1)
            yield from ((line, cells) for line, cells in numbered if cells)
            return
        reader = csv.reader(self.lines(), delimiter=self.delimiter, skipinitialspace=True)
        before = line = self.header_line
        try:
            for cells in reader:
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield line + 1, cells
                line = before + reader.line_num
        except csv.Error as error:
            cause = (
                "a quote is never closed, or a cell is too long" if "limit" in str(error) else ""
            )
            raise InputError(f"{self.path}: line {line + 1}: {cause or error}") from None

    def row(self, line: int, cells: list[str]) -> "Row":
        row, width = (
            Row(self, line, dict(zip(self.columns, cells, strict=False))),
            len(self.columns),
        )
        if len(cells) > width and "".join(cells[width:]).strip():
            cause = f"{len(cells)} values, but the header has {width} columns"
            raise BadRow(row.error(cause), TOO_WIDE)
        return row

    def rows(self) -> Iterator["Row"]:
        """The rows that are neither empty nor a repeat of the header."""
        self.log.rows, self.row_lines = 0, []
        for line, cells in self.records():
            self.log.rows += 1
            if self.is_header(cells):
                self.log.drop(HEADER, line)
            else:
                self.row_lines.append(line)
                yield self.row(line, cells)

    def is_header(self, cells: list[str]) -> bool:
        pairs = zip(cells, self.columns, strict=False)
        return all(letters(cell) == letters(column) for cell, column in pairs)

    def drop(self, row: "Row", reason: str) -> None:
        """Leave out the row that `rows` gave last. The user is told how many had each reason."""
        self.row_lines.pop()
        self.log.drop(reason, row.line)

    @cached_property
    def decimal_comma(self) -> bool:
        """Whether one of `number_columns` shows beyond doubt that the decimal mark is a comma."""
        if any(map(self._holds_numbers, self.comma_columns)):
            return True
        if self.delimiter == ";":  # where spreadsheets save this way, a point may mark thousands
            texts = (text for column, text in self._cells_with(".") if self._holds_numbers(column))
            if doubtful := doubtful_point(texts):
                self.log.note(
                    f"the point in {doubtful} is read as a decimal mark, not as thousands"
                )
        return False

    @cached_property
    def comma_columns(self) -> set[str]:
        return set() if self.delimiter == "," else comma_columns(self._cells_with(","))

    def _holds_numbers(self, column: str) -> bool:
        return self.number_columns is None or column in self.number_columns

    def _cells_with(self, mark: str) -> Cells:
        delimiter = self.delimiter
        for line in self.lines():
            if mark in line:
                plain = '"' not in line and delimiter != " "
                cells = line.split(delimiter) if plain else split_line(line, delimiter)
                for column, cell in zip(self.columns, cells, strict=False):
                    if mark in cell:
                        yield column, cell.strip()


def named_table(file: TextFile, settings: TraceParams) -> Table:
    """A file with no header, whose columns `trace.header` names."""
    columns = [column_name(name) for name in settings.header]
    widest = (0, 1)
    for number, readings in groupby(headers(file, DELIMITERS + " "), itemgetter(0)):
        _, delimiter, cells = max(readings, key=lambda found: (found[1] != " ", len(found[2])))
        fits = len(cells) >= len(columns) and cells[len(columns) :] in ([], [""])
        if (fits and any(char.isdecimal() for char in "".join(cells[1:]))) or cells == columns:
            columns += [""] * (len(cells) - len(columns))
            return Table(file.path, file, delimiter, columns, number - (cells != columns), settings)
        widest = max(widest, (len(cells), -number))
    raise InputError(
        f"{file.path}: line {abs(widest[1])}: {widest[0] or 1} values, but trace.header (--header)"
        f" names {len(columns)} columns"
    )


class Row:
    """One row of a table. A bad cell raises `InputError`, with the file and the line."""

    __slots__ = ("cells", "line", "table")

    def __init__(self, table: Table, line: int, cells: dict[str, str]) -> None:
        self.table, self.line, self.cells = table, line, cells

    def error(self, cause: str) -> InputError:
        """An error to raise about this row. It names the file and the line."""
        return InputError(f"{self.table.path}: line {self.line}: {cause}")

    def text(self, column: str) -> str:
        """The cell without surrounding space; empty if the table has no such column."""
        return self.cells.get(column, "").strip()

    def bad_cell(self, column: str, cause: str) -> "BadRow":
        text = self.text(column)
        shown = f"{column} {excerpt(text)}" if text else column
        return BadRow(self.error(f"{shown} {cause}"), f"{column} {cause}")

    def required(self, column: str) -> str:
        """The cell's text, which must not be empty."""
        if text := self.text(column):
            return text
        raise self.bad_cell(column, "is missing")

    def number(self, column: str, *, signed: bool = False, largest: float = LARGEST) -> float:
        """The cell as a finite number, which may be negative only if `signed`."""
        text = self.required(column)
        comma = self.table.decimal_comma or column in self.table.comma_columns
        if GROUPED.fullmatch(text) and ("," in text) != comma:
            raise self.error(f"{column} {excerpt(text)} is ambiguous; drop any thousands separator")
        try:
            value = float(text.replace(",", ".") if comma else text)
        except ValueError:
            if not (grouped := _THOUSANDS.fullmatch(text)):
                raise self.bad_cell(column, "is not a number") from None
            value = float(text.replace(grouped["mark"], "").replace(",", "."))
        if not math.isfinite(value):
            raise self.bad_cell(column, "is not finite")
        if value < 0 and not signed:
            raise self.bad_cell(column, "is negative")
        if abs(value) > largest:
            raise self.bad_cell(column, "is too large")
        return value

    def whole(self, column: str) -> int:
        """The cell as a whole number, from 0 up."""
        value = self.number(column)
        if not value.is_integer():
            raise self.bad_cell(column, "is not a whole number")
        return int(value)

    def flag(self, column: str) -> bool:
        """The cell as true (`1`, `true`, `yes`) or false (`0`, `false`, `no`, empty)."""
        text = self.text(column).lower()
        if text not in ("", "0", "1", "false", "true", "no", "yes"):
            raise self.error(f"{column} {excerpt(text)} should be true or false")
        return text in ("1", "true", "yes")

    def date(self, column: str) -> float:
        """The cell as a date, in seconds since 1970."""
        text = self.required(column)
        try:
            return self.table.dates.read(text)
        except AmbiguousDate as error:
            raise self.error(f"{column} {excerpt(text)} {error}") from None
        except ValueError as error:
            raise self.bad_cell(column, str(error)) from None


class SubmitTimes:
    """Reads a column that holds seconds in every row, or dates in every row."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._dates: bool | None = None

    def read(self, row: Row) -> float:
        text = row.required(self._column)
        is_date = looks_like_date(text)
        if self._dates is None:
            self._dates = is_date
        value = row.date(self._column) if is_date else row.number(self._column)
        if is_date != self._dates:
            raise row.error(f"{self._column} mixes dates with seconds")
        return value

    def rebase(self, specs: Sequence[JobSpec]) -> None:
        """Make dates count from the earliest one."""
        if self._dates and specs:
            earliest = min(spec["submit"] for spec in specs)
            for spec in specs:
                spec["submit"] = tidy(spec["submit"] - earliest)


@dataclass(frozen=True)
class TraceFormat:
    """A `TableFormat` or a `FileFormat`."""

    name: str


@dataclass(frozen=True)
class TableFormat(TraceFormat):
    """A format that is told by the names in its header: `TableFormat(name, columns, read)`."""

    columns: frozenset[str]
    """The names that tell it, in lower case. Of the formats that match, the one with most wins."""
    read: Callable[[Table, Params], Sequence[JobSpec] | JobLog]
    """Gives a spec for each row that it did not drop, or fills the table's `log`."""
    remedy: str = ""
    """Where to get a file that has those columns."""


@dataclass(frozen=True)
class FileFormat(TraceFormat):
    """A format that no set of column names tells: `FileFormat(name, read)`.

    Its reader gets a `TextFile`, with the `path`, the first lines in `head`, and all from
    `lines()`.
    """

    read: Callable[[TextFile, Params], Sequence[JobSpec] | JobLog | None]
    """Gives the file's jobs, or None for a file of another format. Any file may be offered."""
