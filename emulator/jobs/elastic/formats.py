"""The workloads of Pollux's simulator (Qiao et al., OSDI 2021)."""

from collections.abc import Callable
from typing import cast

from emulator.config.schema import Params
from emulator.jobs.elastic import columns
from emulator.jobs.elastic.fields import (
    ElasticSpec,
)
from emulator.protocol import JobSpec
from emulator.support.errors import excerpt
from emulator.traces.table import Row, SubmitTimes, Table, TableFormat

COLUMNS = frozenset({"name", "time", "application", "num_replicas", "batch_size"})


SpecReader = Callable[[Row, str, float], JobSpec]
"""From a row, with its name and submit time, to a spec."""


def training_reader(params: Params) -> SpecReader:
    fields = columns.reader(params, "num_replicas")

    def read_row(row: Row, name: str, submit: float) -> ElasticSpec:
        row.required("num_replicas")
        row.required("batch_size")
        common = JobSpec(id=name, submit=submit, kind="elastic")
        number = row.line - row.table.header_line
        spec = cast(ElasticSpec, {**common, "row": number, **fields(row)})
        if (category := row.text("category").lower()) in ("scale-gpus", "rigid"):
            spec["category"] = category
        return spec

    return read_row


def read_rows(table: Table, read_spec: SpecReader) -> list[JobSpec]:
    """The jobs of a table with `name` and `time`, whose other fields the caller reads."""
    times, lines, specs = SubmitTimes("time"), dict[str, int](), []
    for row in table.rows():
        name = row.required("name")
        if lines.setdefault(name, row.line) != row.line:
            raise row.error(f"the name {excerpt(name)} is repeated from line {lines[name]}")
        specs.append(read_spec(row, name, times.read(row)))
    times.rebase(specs)
    return specs


def read(table: Table, params: Params) -> list[JobSpec]:
    return read_rows(table, training_reader(params))


POLLUX = TableFormat("Pollux's workload CSV", COLUMNS, read)
