"""A rigid job's columns."""

from collections.abc import Callable

from emulator.config.schema import Params
from emulator.traces.columns import Columns
from emulator.traces.log import Request
from emulator.traces.params import REQUEST_FIELDS
from emulator.traces.requests import read_request
from emulator.traces.table import Row

_COLUMNS = {name: name for name in REQUEST_FIELDS}


def reader(params: Params) -> Callable[[Row], Request]:
    return _read


def _read(row: Row) -> Request:
    """Only what the job asks for, which many jobs share; its times are read with `submit`."""
    if not row.text("cpus"):
        row.required("gpus")
    return read_request(row, _COLUMNS)


COLUMNS = Columns(
    required=("gpus", "duration"), optional=(*REQUEST_FIELDS[1:], "recorded_start"), reader=reader
)
