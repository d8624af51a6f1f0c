"""Microsoft's Philly trace (Jeon et al., ATC 2019), as four groups of authors converted it."""

from emulator.traces.layout import Layout

_POLLUX = Layout(
    {"submit": "timestamp", "duration": "duration", "gpus": "num_gpus", "tenant": "cluster"},
    strict=True,
    dated=True,
)
_LUMOS = Layout(
    {
        "submit": "submit_time",
        "duration": "run_time",
        "gpus": "gpu_num",
        "wait": "wait_time",
        "tenant": "vc",
        "user": "user",
        "state": "state",
    }
)
_RFOLD = Layout(
    {"id": "job_id", "submit": "arrival_time_(sec)", "duration": "duration_(sec)", "gpus": "size"}
)
_ELASTICFLOW = Layout(
    {"id": "job_id", "submit": "submit_time", "duration": "duration", "gpus": "num_gpu"}
    | {"due": "ddl"}
)

PHILLY_CSV = _POLLUX.format("philly-csv", "timestamp", "duration", "num_gpus")
LUMOS = _LUMOS.format("philly-lumos", "submit_time", "run_time", "gpu_num")
RFOLD = _RFOLD.format("philly-rfold", "arrival_time_(sec)", "duration_(sec)", "size")
ELASTICFLOW = _ELASTICFLOW.format("philly-elasticflow", "submit_time", "duration", "num_gpu", "ddl")
