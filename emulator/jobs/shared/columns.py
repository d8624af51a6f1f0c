"""A shared task's columns."""

from collections.abc import Callable

from emulator.config.schema import Params
from emulator.jobs.shared.fields import TaskFields
from emulator.traces.columns import Columns
from emulator.traces.table import Row


def reader(params: Params) -> Callable[[Row], TaskFields]:
    return _read


def _read(row: Row) -> TaskFields:
    fields: TaskFields = {"work": row.number("work")}
    if application := row.text("application"):
        fields["application"] = application
    if row.text("deadline"):
        fields["deadline"] = row.number("deadline")
    return fields


COLUMNS = Columns(required=("work",), optional=("application", "deadline"), reader=reader)
