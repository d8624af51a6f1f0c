"""`report` on runs under `fifo` with long and varied queues.

Each figure is the CPU time of the whole process, scaled as `measure.py` says. The target is 8 s.
"""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import emulator
from benchmarks.measure import data_folder, measure, print_table

FOUR_NODES = {"cluster.nodes": 4, "cluster.gpu": 8, "cluster.cpu": 96, "cluster.mem": 768}


def row(name: str, params: str | Path, overrides: Mapping[str, object]) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        jobs = emulator.run(params, overrides, out=folder).jobs
        report = measure([sys.executable, "-m", "emulator", "report", folder])
    return [name, f"{len(jobs):,}", f"{jobs['shape'].nunique():,}", f"{report.scaled:.1f}"]


def main() -> None:
    folder = data_folder() / "cases" / "overloaded"
    alibaba = data_folder() / "traces" / "alibaba-gpu-2023" / "openb_pod_list_default.csv"
    cases: list[tuple[str, str | Path, Mapping[str, object]]] = [
        (name, folder / "cluster.toml", {"workload.trace": folder / f"{name}-10000.csv"})
        for name in ("shapes", "tenants", "frac")
    ]
    cases.append(("Alibaba 2023, 4 nodes", "replay", {"workload.trace": alibaba, **FOUR_NODES}))
    print_table(["Trace", "Jobs", "Shapes", "Scaled CPU s"], (row(*case) for case in cases))
