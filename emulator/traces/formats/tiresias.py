"""The traces of Tiresias (Gu et al., NSDI 2019), whose columns Muri and Chronus keep."""

from emulator.traces.layout import Layout

_LAYOUT = Layout(
    {
        "id": "job_id",
        "submit": "submit_time",
        "duration": "duration",
        "gpus": "num_gpu",
        "tenant": "user",
        "user": "user",
    }
)

TIRESIAS = _LAYOUT.format("tiresias", "num_gpu", "submit_time", "duration")
