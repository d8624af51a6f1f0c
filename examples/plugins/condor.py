"""A trace format: HTCondor's job history, as a table of attributes under their names.

Run it with `emulator run examples/plugins/condor.toml`. The trace beside it is made up.
"""

from emulator.extend import Params, Registry, RigidSpec, Row, Table, TableFormat


def amount(row: Row, column: str) -> float:
    """HTCondor prints `undefined` for an attribute that a job lacks."""
    return 0 if row.text(column) in ("", "undefined") else row.number(column)


def read(table: Table, params: Params) -> list[RigidSpec]:
    specs = []
    for row in table.rows():
        start, end = amount(row, "jobcurrentstartdate"), amount(row, "completiondate")
        if not (start and end):
            table.drop(row, "never completed")
            continue
        spec = RigidSpec(
            id=f"{row.whole('clusterid')}.{row.whole('procid')}",
            kind="rigid",
            submit=row.number("qdate"),
            recorded_start=start,
            duration=end - start,
            gpus=amount(row, "requestgpus"),
            cpus=amount(row, "requestcpus"),
            max_nodes=1,
            tenant=row.text("owner"),
        )
        specs.append(spec)
    return specs


# A header is read in lower case.
COLUMNS = frozenset({"clusterid", "procid", "qdate", "jobcurrentstartdate", "completiondate"})
CONDOR = TableFormat("condor", COLUMNS, read)


def register(registry: Registry) -> None:
    registry.formats.add("condor", CONDOR)
