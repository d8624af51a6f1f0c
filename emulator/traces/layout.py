"""Which column of a table holds what."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from emulator.config.schema import Params
from emulator.support.errors import excerpt, suggest
from emulator.traces.log import JobLog, Request
from emulator.traces.network import use_topology
from emulator.traces.params import LATER_FIELDS, TEXT_FIELDS
from emulator.traces.row_reader import RowReader
from emulator.traces.spelling import column_name, letters, respelled
from emulator.traces.table import Row, Table, TableFormat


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
    windowed: bool = False
    """Whether a blank time lies outside the window in which the trace was recorded."""
    priorities: Mapping[str, float] | None = None
    """By the word in lower case, for a format that names its priorities."""

    def format(self, name: str, *columns: str, remedy: str = "") -> TableFormat:
        return TableFormat(name, frozenset(columns), self.read, remedy)

    def read(self, table: Table, params: Params) -> JobLog:
        use_topology(table, params)
        table.columns[:] = respelled(table.columns, (*self.fields.values(), *self.request_columns))
        fields = {name: column for name, column in self.fields.items() if column in table.columns}
        for name in set(LATER_FIELDS).intersection(table.settings.ignore):
            fields.pop(name, None)
        fields |= {name: find_column(table, params, name) for name in table.settings.columns}
        table.number_columns = {
            *(column for name, column in fields.items() if name not in TEXT_FIELDS),
            *(column for column in self.request_columns if column not in TEXT_FIELDS),
        }
        RowReader(table, replace(self, fields=fields)).read()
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
    if alike := [each for each in table.columns if each and letters(each) == letters(given)]:
        return alike[0]
    hint = f"it has {len(table.columns)}" if given.isdecimal() else suggest(column, table.columns)
    raise params.error(
        f"trace.columns.{name}", f"{table.path} has no column {excerpt(given)}; {hint}"
    )
