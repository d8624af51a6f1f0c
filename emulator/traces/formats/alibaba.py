"""Alibaba's pods of 2023 (Weng et al., ATC 2023), instances of 2025 and spot jobs of 2026."""

from emulator.traces.layout import Layout
from emulator.traces.log import Request, rigid_request
from emulator.traces.requests import read_request
from emulator.traces.table import Row

_TIMES = {"submit": "creation_time", "start": "scheduled_time", "end": "deletion_time"}
_POD = ("cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
_INSTANCE = {"gpus": "gpu_request", "cpus": "cpu_request", "mem": "memory_request"}


def _pod(row: Row) -> Request:
    cores, memory, gpus, share = (row.number(c, largest=1e9) if row.text(c) else 0 for c in _POD)
    types = row.text("gpu_spec")
    return rigid_request(
        gpus * share / 1000,
        cores / 1000,
        mem=memory / 1024,
        gpu_types=types if types.lower() != "nan" else "",
        max_nodes=1,
    )


def _instance(row: Row) -> Request:
    return read_request(row, _INSTANCE) | {"max_nodes": 1}


# A pod whose phase is Running has a deletion time too: the end of the trace.
_PODS = Layout(
    {**_TIMES, "id": "name", "state": "pod_phase", "partition": "qos"},
    _pod,
    (*_POD, "gpu_spec"),
    states_tell=False,
)
_INSTANCES = Layout(
    {**_TIMES, "id": "instance_sn", "tenant": "app_name"},
    _instance,
    tuple(_INSTANCE.values()),
    windowed=True,
)
_SPOT = Layout(
    {
        "id": "job_name",
        "submit": "submit_time",
        "duration": "duration",
        "workers": "worker_num",
        "gpus": "gpu_request",
        "cpus": "cpu_request",
        "gpu_types": "gpu_model",
        "tenant": "organization",
        "partition": "job_type",
        "priority": "job_type",
    },
    priorities={"hp": 1, "spot": 0},
)

PODS_2023 = _PODS.format(
    "alibaba-2023",
    *_POD,
    *_TIMES.values(),
    remedy="take a pod list that has times, such as openb_pod_list_default.csv",
)
INSTANCES_2025 = _INSTANCES.format("alibaba-2025", "instance_sn", "gpu_request", *_TIMES.values())
SPOT_2026 = _SPOT.format("alibaba-2026", "gpu_request", "worker_num", "submit_time", "duration")
