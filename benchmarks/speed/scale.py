"""Rigid jobs under `fifo` on `inline`, checkpoints on.

Jobs are sized as in the demo and last 30 minutes on average. Nodes have 8 GPUs. The load is the
offered one: at 0.9 hardly a job waits, and at 1.1 nearly all do. A trace is the same jobs, written
beforehand by `emulator trace generate`.

There is a node for each 100 jobs. The large run takes turns with small ones on one core, and the
ratio is of its unscaled CPU time to their mean.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import starmap
from pathlib import Path
from statistics import fmean

import tomli_w

from benchmarks.measure import Cost, Interlude, measure_run, one_core, print_table, set_flags

MEAN_GPU_SECONDS = (0.5 + 2 * 0.22 + 4 * 0.17 + 8 * 0.09 + 16 * 0.02) * 1800
CASES = (("generator", 0.9), ("generator", 1.1), ("trace", 0.9))


def prepared(source: str, load: float, jobs: int, nodes: int, folder: Path) -> Callable[..., Cost]:
    params = "demo"
    overrides = {"hub.transport": "inline", "cluster.nodes": nodes, "cluster.gpu": 8}
    workload = {"workload.jobs": jobs, "workload.interval": MEAN_GPU_SECONDS / (nodes * 8 * load)}
    if source == "generator":
        overrides |= workload
    else:
        trace, params = folder / f"{jobs}.csv", str(folder / f"{jobs}.toml")
        generate = [sys.executable, "-m", "emulator", "trace", "generate", "demo", trace]
        subprocess.run([*generate, *set_flags(workload)], check=True, capture_output=True)
        Path(params).write_text(tomli_w.dumps({"workload": {"trace": str(trace)}}))

    def run(interlude: Interlude = None) -> Cost:
        cost, summary = measure_run(params, overrides, interlude)
        assert summary["completed"] == jobs
        return cost

    return run


def row(source: str, load: float) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as scratch:
        run_small = prepared(source, load, 100_000, 1000, Path(scratch))
        run_large = prepared(source, load, 1_000_000, 10_000, Path(scratch))
        small = [run_small()]
        large = run_large(lambda: small.append(run_small()))
    return (
        *(source, load, f"{fmean(cost.scaled for cost in small):.1f}", f"{large.scaled:.1f}"),
        f"{large.cpu / fmean(cost.cpu for cost in small):.1f}",
        f"{small[0].mib:.0f}, {large.mib:.0f}",
    )


def main() -> None:
    header = ("From a", "Load", "100,000 jobs, CPU s", "A million, CPU s", "Ratio", "MiB")
    with one_core():
        print_table(header, starmap(row, CASES))
