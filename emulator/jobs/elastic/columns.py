"""An elastic job's columns."""

from collections.abc import Callable

from emulator.config.schema import Params
from emulator.jobs.elastic.fields import ElasticFields
from emulator.traces.columns import Columns
from emulator.traces.table import Row


def reader(params: Params, gpus_column: str = "gpus") -> Callable[[Row], ElasticFields]:
    """Left empty, the request is one GPU and the batch is `"auto"`."""
    from emulator.jobs.elastic.batches import AUTO
    from emulator.jobs.elastic.library import Library

    library = Library(params)

    def read(row: Row) -> ElasticFields:
        name = row.required("application")
        if cause := library.why_unknown(name):
            raise row.error(cause)
        limits = library.get(name).limits
        gpus = row.whole(gpus_column) if row.text(gpus_column) else 1
        if gpus < 1:
            raise row.error(f"{gpus_column} should be at least 1")
        if row.text("batch_size").lower() in ("", AUTO):
            return {"application": name, "gpus": gpus, "batch_size": AUTO}
        batch = row.whole("batch_size")
        if outside := limits.why_not(batch):
            raise row.error(f"{outside}, the limits of {name}")
        return {"application": name, "gpus": gpus, "batch_size": batch}

    return read


COLUMNS = Columns(required=("application",), optional=("gpus", "batch_size"), reader=reader)
