"""An inference request's columns."""

from collections.abc import Callable

from emulator.config.schema import Params
from emulator.jobs.inference.fields import RequestFields
from emulator.jobs.inference.params import InferenceParams, unknown_model
from emulator.support.errors import excerpt
from emulator.traces.columns import Columns
from emulator.traces.table import Row


def reader(params: Params) -> Callable[[Row], RequestFields]:
    cold_starts = params.section(InferenceParams).cold_starts
    return lambda row: request(row, row.required("service"), row.required("model"), cold_starts)


def request(row: Row, service: str, model: str, cold_starts: dict[str, float]) -> RequestFields:
    """A request's fields of a job spec. A row with a `cold_start` may name any model."""
    duration = row.number("duration", signed=True)
    if duration <= 0:
        raise row.error(f"a request's duration should be above 0, not {excerpt(duration)}")
    if row.text("cold_start"):
        cold_start = row.number("cold_start")
    elif model in cold_starts:
        cold_start = cold_starts[model]
    else:
        raise row.error(unknown_model(model, cold_starts))
    return {"service": service, "model": model, "duration": duration, "cold_start": cold_start}


COLUMNS = Columns(
    required=("service", "model", "duration"), optional=("cold_start",), reader=reader
)
