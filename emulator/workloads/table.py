"""Reading a delimited table as people save it: any delimiter, letter case, title or empty rows."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from emulator.cluster.job import JobSpec
from emulator.config.schema import Params
from emulator.support.errors import InputError, excerpt

DELIMITERS = ",;\t|"
_LARGEST = 1e15
_EPOCH = datetime(1970, 1, 1)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))(?![\d,.])")
_GROUPED = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")


def column_name(cell: str) -> str:
    return "_".join(cell.lstrip("#\ufeff").lower().split())


@dataclass
class Table:
    path: Path
    text: str
    """What follows the header."""
    delimiter: str
    columns: list[str]
    header_line: int
    notes: list[str] = field(default_factory=list)

    def rows(self) -> Iterator["Row"]:
        """The rows that are not empty."""
        columns, width = self.columns, len(self.columns)
        reader = csv.reader(
            io.StringIO(self.text), delimiter=self.delimiter, skipinitialspace=True, strict=False
        )
        try:
            for cells in reader:
                if not "".join(cells).strip():
                    continue
                line = self.header_line + reader.line_num
                row = Row(self, line, dict(zip(columns, cells, strict=False)))
                if len(cells) > width and "".join(cells[width:]).strip():
                    raise row.error(f"{len(cells)} values, but the header has {width} columns")
                yield row
        except csv.Error as error:
            raise InputError(
                f"{self.path}: line {self.header_line + reader.line_num}: {error}"
            ) from None

    @cached_property
    def decimal_comma(self) -> bool:
        """Whether some number shows beyond doubt that this file's decimal mark is a comma."""
        return self.delimiter != "," and _DECIMAL_COMMA.search(self.text) is not None


class Row:
    __slots__ = ("cells", "line", "table")

    def __init__(self, table: Table, line: int, cells: dict[str, str]) -> None:
        self.table, self.line, self.cells = table, line, cells

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.table.path}: line {self.line}: {cause}")

    def text(self, column: str) -> str:
        """The cell without surrounding space; empty if the table has no such column."""
        return self.cells.get(column, "").strip()

    def required(self, column: str) -> str:
        if text := self.text(column):
            return text
        raise self.error(f"{column} is missing")

    def number(self, column: str, *, signed: bool = False) -> float:
        text = self.required(column)
        if _GROUPED.fullmatch(text) and ("," in text) != self.table.decimal_comma:
            raise self.error(f"{column} {excerpt(text)} is ambiguous; drop any thousands separator")
        try:
            value = float(text.replace(",", ".") if self.table.decimal_comma else text)
        except ValueError:
            raise self.error(f"{column} {excerpt(text)} is not a number") from None
        if not math.isfinite(value):
            raise self.error(f"{column} {excerpt(text)} is not finite")
        if value < 0 and not signed:
            raise self.error(f"{column} {excerpt(text)} is negative")
        if abs(value) > _LARGEST:
            raise self.error(f"{column} {excerpt(text)} is too large")
        return value

    def whole(self, column: str) -> int:
        value = self.number(column)
        if not value.is_integer():
            raise self.error(f"{column} {excerpt(self.text(column))} is not a whole number")
        return int(value)

    def flag(self, column: str) -> bool:
        text = self.text(column).lower()
        if text not in ("", "0", "1", "false", "true", "no", "yes"):
            raise self.error(f"{column} {excerpt(text)} should be true or false")
        return text in ("1", "true", "yes")

    def date(self, column: str) -> float:
        """Seconds since 1970. A date with no zone counts as UTC."""
        text = self.required(column)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise self.error(
                f"{column} {excerpt(text)} is neither seconds nor a date like 2024-01-31 09:30:00"
            ) from None
        if moment.tzinfo is not None:
            return (moment - _EPOCH.replace(tzinfo=UTC)).total_seconds()
        return (moment - _EPOCH).total_seconds()


class SubmitTimes:
    """Reads a column that holds seconds in every row, or dates in every row."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._dates: bool | None = None

    def read(self, row: Row) -> float:
        text = row.required(self._column)
        is_date = ":" in text or "/" in text or text.count("-") > 1 or text.count(".") > 1
        if self._dates is None:
            self._dates = is_date
        value = row.date(self._column) if is_date else row.number(self._column)
        if is_date != self._dates:
            raise row.error(f"{self._column} mixes dates with seconds")
        return value

    def rebase(self, specs: Sequence[JobSpec]) -> None:
        """Make dates count from the earliest one."""
        if self._dates:
            earliest = min(spec["submit"] for spec in specs)
            for spec in specs:
                # Dates near 2**31 s carry rounding noise below a microsecond.
                spec["submit"] = round(spec["submit"] - earliest, 6)


@dataclass(frozen=True)
class TableFormat:
    name: str
    columns: frozenset[str]
    """The columns by which it is recognised. Of several that match, the one with most wins."""
    read: Callable[[Table, Params], list[JobSpec]]
