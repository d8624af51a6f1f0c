"""Reading what a rigid job asks for from a row of a table."""

from collections.abc import Mapping

from emulator.cluster.constraints import feature_alternatives
from emulator.support.data import Data
from emulator.support.errors import excerpt
from emulator.traces.log import Request, rigid_request
from emulator.traces.network import read_network_fields
from emulator.traces.params import LATER_FIELDS, NETWORK_FIELDS, REQUEST_FIELDS
from emulator.traces.rigid import MOST_TASKS, TOTALS, read_roles, totals_of_roles, why_impossible
from emulator.traces.table import Row

_COUNTS = ("tasks", "max_nodes", "min_nodes", "tasks_per_node", "recorded_nodes")


def read_request(row: Row, fields: Mapping[str, str]) -> Request:
    """What a rigid job asks for, from the columns that `fields` names."""
    request: Data = {}
    for name in REQUEST_FIELDS:
        if name in NETWORK_FIELDS or not row.text(column := fields.get(name, "\n")):
            continue
        if name not in LATER_FIELDS or name not in row.table.settings.ignore:
            request[name] = _value(row, name, column)
    if row.text(column := fields.get("workers", "\n")):
        request["tasks"] = workers = row.whole(column) or 1
        request |= {name: request[name] * workers for name in TOTALS.values() if name in request}
    if "roles" in request:
        request = totals_of_roles(request["roles"]) | request
    for name in ("tasks", "gpus", "cpus"):
        if request.get(name, 0) > MOST_TASKS:
            raise row.bad_cell(fields.get(name, column), "is too large")
    checked = rigid_request(**request)
    read_network_fields(row, fields, checked)
    if conflict := why_impossible(checked):
        raise row.error(conflict)
    return checked


def _value(row: Row, name: str, column: str) -> str | float:
    text = row.text(column)
    if name == "features":
        return "|".join(map("&".join, feature_alternatives(text)))
    if name == "gpu_types":
        return "|".join(filter(None, map(str.strip, text.split("|"))))
    if name == "roles":
        try:
            read_roles(text)
        except ValueError as error:
            remedy = "trace.ignore=roles leaves the column out"
            raise row.error(f"{column} {excerpt(text)} {error}; {remedy}") from None
    if name in ("model", "roles"):
        return text
    if name == "exclusive":
        return row.flag(column)
    return row.whole(column) if name in _COUNTS else row.number(column)
