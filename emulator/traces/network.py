"""The columns that say what a job wants of the network."""

from collections.abc import Mapping

from emulator.config.schema import Params
from emulator.config.topology import TopologyParams
from emulator.traces.log import Request
from emulator.traces.params import NETWORK_FIELDS
from emulator.traces.table import Row, Table


def use_topology(table: Table, params: Params) -> None:
    """Have the table's rows read against the topology of the params, if there is one."""
    if params.has(TopologyParams):
        table.topology = params.section(TopologyParams)
    elif mapped := [name for name in NETWORK_FIELDS if name in table.settings.columns]:
        table.log.note(f"with no [topology], trace.columns maps {', '.join(mapped)} in vain")


def read_network_fields(row: Row, fields: Mapping[str, str], request: Request) -> None:
    """Add them to `request`. A `communication` of 0 is kept, since the default is another."""
    if (topology := row.table.topology) is None:
        return
    given = {
        name: fields[name]
        for name in NETWORK_FIELDS
        if name in fields and row.text(fields[name]) and name not in row.table.settings.ignore
    }
    if column := given.get("communication"):
        request["communication"] = share = row.number(column)
        if share >= 1:
            raise row.bad_cell(column, "is a share of the job's time, so it should be below 1")
    for name in ("required", "preferred"):
        if name in given:
            request[name] = level = row.text(given[name]).lower()
            if why := topology.why_no_level(level):
                raise row.error(f"{given[name]} {why}")
