"""A parameter-server job's columns."""

from collections.abc import Callable

from emulator.config.schema import Params
from emulator.jobs.ps.fields import PsFields
from emulator.support.errors import excerpt
from emulator.traces.columns import Columns
from emulator.traces.table import Row


def reader(params: Params) -> Callable[[Row], PsFields]:
    from emulator.jobs.ps.speeds import Speeds

    speeds = Speeds(params)
    spellings = {name.lower(): name for name in speeds.models}

    def read(row: Row) -> PsFields:
        model = row.required("model")
        if model not in speeds.models:
            model = spellings.get(model.lower(), model)
        mode = row.text("mode").lower().removeprefix("dist_") or "sync"
        if mode not in ("sync", "async"):
            raise row.error(f"mode {excerpt(row.text('mode'))} should be sync or async")
        if cause := speeds.why_unknown(model, mode):
            raise row.error(cause)
        fields: PsFields = {"model": model, "mode": mode}
        if row.required("epochs").lower() != "auto":
            fields["epochs"] = row.number("epochs")
            if not fields["epochs"]:
                raise row.error('epochs should be above 0, or "auto" to run until convergence')
        return fields

    return read


COLUMNS = Columns(
    required=("model", "epochs"), optional=("mode",), reader=reader, defaults={"epochs": "auto"}
)
