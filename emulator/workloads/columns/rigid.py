"""A rigid job's columns."""

from collections.abc import Callable

from emulator.config.schema import Params
from emulator.support.data import Data
from emulator.workloads.table import Row

REQUIRED = ("gpus", "duration")
OPTIONAL = ("cpus", "mem", "bw", "max_nodes", "gpu_types", "exclusive")


def reader(params: Params) -> Callable[[Row], Data]:
    return _read


def _read(row: Row) -> Data:
    fields: Data = {"gpus": row.number("gpus"), "duration": row.number("duration")}
    for column in ("cpus", "mem", "bw"):
        if row.text(column):
            fields[column] = row.number(column)
    if not fields["gpus"] and not fields.get("cpus"):
        raise row.error("the job asks for neither gpus nor cpus")
    if row.text("max_nodes"):
        fields["max_nodes"] = row.whole("max_nodes")
    if types := row.text("gpu_types"):
        fields["gpu_types"] = types
    if row.flag("exclusive"):
        fields["exclusive"] = True
    return fields
