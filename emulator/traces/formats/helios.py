"""SenseTime's Helios (Hu et al., SC 2021) and Shanghai AI Lab's Acme (Hu et al., NSDI 2024)."""

from emulator.traces.layout import Layout
from emulator.traces.log import Request
from emulator.traces.requests import read_request
from emulator.traces.table import Row

# The `duration` column only corrects end minus start: in Acme's Kalos cluster it includes the wait.
_FIELDS = {
    "id": "job_id",
    "submit": "submit_time",
    "start": "start_time",
    "end": "end_time",
    "elapsed": "duration",
    "user": "user",
    "state": "state",
}
_REQUEST = {
    "gpus": "gpu_num",
    "cpus": "cpu_num",
    "max_nodes": "node_num",
    "recorded_nodes": "node_num",
}
_TELLING = ("gpu_num", "cpu_num", "submit_time", "start_time", "end_time")
_POD_MEMORY = "mem_per_pod_gb"


def _acme_request(row: Row) -> Request:
    request = read_request(row, _REQUEST)
    if row.text(_POD_MEMORY) and (memory := row.number(_POD_MEMORY)):
        request["mem"] = memory * request.get("max_nodes", 1)
    return request


_HELIOS = Layout({**_FIELDS, **_REQUEST, "tenant": "vc"}, dated=True)
_ACME = Layout(
    {**_FIELDS, "tenant": "user"}, _acme_request, (*_REQUEST.values(), _POD_MEMORY), dated=True
)

HELIOS = _HELIOS.format("helios", *_TELLING)
ACME = _ACME.format("acme", *_TELLING, "type")
