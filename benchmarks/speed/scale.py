"""Rigid jobs under `fifo` on `inline`, checkpoints on.

Jobs are sized as in the demo and last 30 minutes on average. Nodes have 8 GPUs. The load is the
offered one: at 0.9 hardly a job waits, and at 1.1 nearly all do. A trace is the same jobs, written
beforehand by `emulator trace generate`.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tomli_w

from benchmarks.measure import Cost, measure_run, print_table, set_flags

MEAN_GPU_SECONDS = (0.5 + 2 * 0.22 + 4 * 0.17 + 8 * 0.09 + 16 * 0.02) * 1800
SIZES = ((100_000, 1000), (1_000_000, 10_000))
CASES = (("generator", 0.9), ("generator", 1.1), ("trace", 0.9))


def cost_of(source: str, load: float, jobs: int, nodes: int) -> Cost:
    engine = {"hub.transport": "inline", "cluster.nodes": nodes, "cluster.gpu": 8}
    workload = {"workload.jobs": jobs, "workload.interval": MEAN_GPU_SECONDS / (nodes * 8 * load)}
    if source == "generator":
        cost, summary = measure_run("demo", engine | workload)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            trace, params = Path(scratch, "jobs.csv"), Path(scratch, "params.toml")
            generate = [sys.executable, "-m", "emulator", "trace", "generate", "demo", trace]
            subprocess.run([*generate, *set_flags(workload)], check=True, capture_output=True)
            params.write_text(tomli_w.dumps({"workload": {"trace": str(trace)}}))
            cost, summary = measure_run(str(params), engine)
    assert summary["completed"] == jobs
    return cost


def rows() -> Iterator[tuple[object, ...]]:
    for source, load in CASES:
        smaller = None
        for jobs, nodes in SIZES:
            cost = cost_of(source, load, jobs, nodes)
            growth = f"{cost.scaled / smaller:.1f}" if smaller else ""
            smaller = cost.scaled
            figures = f"{cost.scaled:.1f}", growth, f"{cost.mib:.0f}"
            yield source, f"{jobs:,}", f"{nodes:,}", load, *figures


def main() -> None:
    print_table(("From a", "Jobs", "Nodes", "Load", "CPU s", "Over the smaller", "MiB"), rows())
