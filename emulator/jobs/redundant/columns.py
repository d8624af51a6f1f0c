"""A redundant job's columns."""

from collections.abc import Callable

from emulator.config.schema import Params
from emulator.jobs.redundant.fields import RedundantFields
from emulator.traces.columns import Columns
from emulator.traces.table import Row

_SMALLEST = 1e-6


def reader(params: Params) -> Callable[[Row], RedundantFields]:
    nodes = params.cluster.max_nodes or params.cluster.size

    def read(row: Row) -> RedundantFields:
        tasks = row.whole("tasks")
        if not tasks:
            raise row.error("tasks should be at least 1")
        if 0 < nodes < tasks:
            raise row.error(f"{tasks} tasks need a node each, but the cluster has {nodes} nodes")
        return {
            "tasks": tasks,
            "base_duration": _positive(row, "base_duration"),
            "task_cpus": _positive(row, "task_cpus") if row.text("task_cpus") else 1.0,
        }

    return read


def _positive(row: Row, column: str) -> float:
    if (value := row.number(column)) < _SMALLEST:
        raise row.error(f"{column} should be above 0 (at least {_SMALLEST:f})")
    return value


COLUMNS = Columns(required=("tasks", "base_duration"), optional=("task_cpus",), reader=reader)
