"""Microsoft's Philly trace (Jeon et al., ATC 2019), as the Pollux authors converted it."""

from emulator.cluster.job import JobSpec
from emulator.config.schema import Params
from emulator.workloads.table import SubmitTimes, Table, TableFormat


def read(table: Table, params: Params) -> list[JobSpec]:
    times = SubmitTimes("timestamp")
    specs = [
        {
            "id": str(number),
            "kind": "rigid",
            "submit": times.read(row),
            "gpus": row.number("num_gpus"),
            "duration": row.number("duration"),
            "tenant": row.text("cluster"),
        }
        for number, row in enumerate(table.rows(), 1)
    ]
    times.rebase(specs)
    return specs


FORMAT = TableFormat("Philly CSV", frozenset({"timestamp", "duration", "num_gpus"}), read)
