"""The real kube-scheduler on a day of 500 Alibaba pods: its speed, and whether it repeats.

Two nodes of 8 GPUs, 128 cores and 768 GiB. The pods have two priorities, so some are preempted. The
repeated runs share the machine with a busy loop on every core but one.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import emulator
from benchmarks.live import started
from benchmarks.measure import Skipped, data_folder, print_table

NODE = {"gpu": 8, "cpu": 128, "mem": 768}
RUNS = 20
FAILURES = {"cluster.nodes": 3, "faults.failure_interval": 20000}


def need_kube_scheduler() -> None:
    if not shutil.which("kube-scheduler"):
        raise Skipped("kube-scheduler is not on PATH")


def day_of_pods() -> dict:
    need_kube_scheduler()
    return {
        "cluster": {"nodes": 2, **NODE},
        "workload": {"trace": str(data_folder() / "cases" / "pods-500.csv")},
        "scheduler": {"policy": "kube-scheduler"},
    }


def row(label: str, runs: int, overrides: dict) -> list[object]:
    summaries, allocations = [], set()
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as scratch:
            summaries.append(emulator.run(day_of_pods(), overrides, out=Path(scratch)).summary)
            allocations.add(Path(scratch, "allocations.csv").read_bytes())
    walls = [summary["runtime"] for summary in summaries]
    return [
        label,
        runs,
        f"{summaries[0]['avg_wait']:.1f}",
        f"{median(walls):.1f}",
        f"{max(walls):.1f}",
        sum(summary["refused"] for summary in summaries),
        f"{sum(summary['counters']['kube_strays'] for summary in summaries):.0f}",
        len(allocations),
    ]


def rows() -> Iterator[list[object]]:
    yield row("Alone", 1, {})
    with ExitStack() as stack:
        for _ in range(max(1, (os.cpu_count() or 1) - 1)):
            stack.enter_context(started([sys.executable, "-c", "while True: pass"]))
        yield row("Other cores busy", RUNS, {})
        yield row("The same, on 3 nodes that fail", 3, FAILURES)


def main() -> None:
    need_kube_scheduler()
    figures = ["Mean wait, s", "Median wall, s", "Longest", "Refused", "Strays"]
    print_table(["Setting", "Runs", *figures, "Different allocations.csv"], rows())


if __name__ == "__main__":
    main()
