"""The workloads of Pollux's simulator (Qiao et al., OSDI 2021)."""

from collections.abc import Callable

from emulator.config.schema import Params
from emulator.engine.job import JobSpec
from emulator.jobs.elastic import columns
from emulator.support.data import Data
from emulator.support.errors import excerpt
from emulator.traces.table import Row, SubmitTimes, Table, TableFormat

COLUMNS = frozenset({"name", "time", "application", "num_replicas", "batch_size"})


def training_reader(params: Params) -> Callable[[Row], Data]:
    """From a row to an elastic job's spec, all but its `id` and `submit`."""
    fields = columns.reader(params, "num_replicas")

    def read_row(row: Row) -> Data:
        row.required("num_replicas")
        row.required("batch_size")
        return {"kind": "elastic", "row": row.line - row.table.header_line, **fields(row)}

    return read_row


def read_rows(table: Table, fields: Callable[[Row], Data]) -> list[JobSpec]:
    """The jobs of a table with `name` and `time`, whose other fields the caller reads."""
    times, lines, specs = SubmitTimes("time"), dict[str, int](), []
    for row in table.rows():
        name = row.required("name")
        if lines.setdefault(name, row.line) != row.line:
            raise row.error(f"the name {excerpt(name)} is repeated from line {lines[name]}")
        specs.append({"id": name, "submit": times.read(row), **fields(row)})
    times.rebase(specs)
    return specs


def read(table: Table, params: Params) -> list[JobSpec]:
    return read_rows(table, training_reader(params))


POLLUX = TableFormat("Pollux's workload CSV", COLUMNS, read)
