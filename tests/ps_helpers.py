"""What the tests of parameter-server jobs and their policies share."""

from pathlib import Path

CLUSTER = {"cluster": {"nodes": 4, "cpu": 8, "gpu": 2}, "scheduler": {"policy": "dl2-drf"}}
BASELINES = ("dl2-drf", "dl2-fifo", "dl2-srtf", "dl2-tetris", "dl2-optimus")
SMALL_RUN = {"cluster.nodes": 6, "workload.jobs": 10, "workload.epoch_scale": 3000}
UNLIKE_NODES = {
    "cluster.nodes": None,
    "cluster.groups": [
        {"nodes": 2, "gpu": 0, "cpu": 4},
        {"nodes": 1, "gpu": 0, "cpu": 1},
        {"nodes": 2, "gpu": 4, "cpu": 16, "speed": 1.5},
        {"nodes": 2},
    ],
}


def ps_job(name, epochs, model="resnet-50", submit=0, **fields):
    spec = {"id": name, "kind": "ps", "submit": submit, "model": model, **fields}
    return spec | ({"epochs": epochs} if epochs else {})


def write_profile(speeds, model="resnet-50"):
    """`speeds` gives a job's samples a second by `(p, w)`."""
    lines = [
        repr((model, "dist_sync", 32, p, w, [speed / w] * w, [1.5] * p, [0.5] * w))
        for (p, w), speed in speeds.items()
    ]
    Path("speeds.txt").write_text("\n".join(lines))
    return "speeds.txt"


def dl2_trace(data, name):
    return {
        "workload.trace": data / "dl2" / "traces" / f"{name}.csv",
        "workload.profiles": data / "dl2" / "config_speed.txt",
        "cluster.nodes": 96 if name.startswith("small") else 500,
    }
