"""kube-scheduler's two scoring strategies and `backfill`, on 2,000 pods of Alibaba's 2023 trace.

They are the last that were scheduled, with GPUs rounded up to whole ones and no priorities, on 3
nodes of 8 GPUs, 128 cores and 768 GiB. Each mean has its 95% interval over the seeds, which vary
only how kube-scheduler breaks ties.
"""

import tempfile
from pathlib import Path
from statistics import mean

import pandas as pd

from benchmarks.measure import ROOT, data_folder, print_table
from benchmarks.results.kubernetes import NODE, need_kube_scheduler
from emulator import Emulation
from emulator.analysis.compare.intervals import over_seeds

PODS, NODES, SEEDS = 2000, 3, 10


def last_pods(count: int) -> pd.DataFrame:
    pods = pd.read_csv(data_folder() / "traces/alibaba-gpu-2023/openb_pod_list_default.csv")
    pods = pods[pods.deletion_time > pods.scheduled_time].tail(count)
    columns = {
        "id": pods["name"],
        "submit": pods.creation_time - pods.creation_time.min(),
        "gpus": pods.num_gpu,
        "cpus": pods.cpu_milli / 1000,
        "mem": pods.memory_mib / 1024,
        "tasks": 1,
        "duration": pods.deletion_time - pods.scheduled_time,
    }
    return pd.DataFrame(columns)


def scoring(strategy: str) -> dict:
    config = ROOT / "examples" / "kubernetes" / f"{strategy}-allocated.yaml"
    return {"policy": "kube-scheduler", "options": {"config": str(config)}}


def with_interval(values: list[float]) -> str:
    interval = over_seeds(values) if len(set(values)) > 1 else None
    spread = f" ({interval.low:,.1f} to {interval.high:,.1f})" if interval else ""
    return f"{mean(values):,.1f}{spread}"


def row(label: str, scheduler: dict, trace: Path) -> list[object]:
    params = {"cluster": {"nodes": NODES, **NODE}, "workload": {"trace": str(trace)}}
    summaries = [
        Emulation({**params, "scheduler": scheduler, "seed": seed}).finish()
        for seed in range(1, SEEDS + 1)
    ]
    waits = [summary["avg_wait"] for summary in summaries]
    return [
        label,
        with_interval(waits),
        f"{min(waits):,.1f} to {max(waits):,.1f}",
        with_interval([summary["p99_wait"] for summary in summaries]),
        f"{min(summary['completed'] for summary in summaries):,}",
    ]


def main() -> None:
    need_kube_scheduler()
    contenders = {
        "`MostAllocated`": scoring("most"),
        "`LeastAllocated`": scoring("least"),
        "`backfill`": {"policy": "backfill"},
    }
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "pods.csv")
        last_pods(PODS).to_csv(trace, index=False)
        print_table(
            ["Scheduler", "Mean wait, s", "Its range over seeds", "p99 wait, s", "Completed"],
            (row(label, scheduler, trace) for label, scheduler in contenders.items()),
        )


if __name__ == "__main__":
    main()
