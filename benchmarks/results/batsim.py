"""pybatsim's schedulers through the bridge, on 250 jobs and 128 nodes of one core.

Each runs twice, to see that it gives the same `jobs.csv`.
"""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import emulator
from benchmarks.measure import Skipped, data_folder, print_table

SCHEDULERS = ("easyBackfill", "schedFcfs", "schedFiller", "schedEasySjfBackfill")


def row(scheduler: str) -> list[object]:
    command = f"pybatsim {scheduler} -s {{endpoint}} -t 0 -v error"
    params = {
        "cluster": {"nodes": 128, "cpu": 1},
        "workload": {"trace": str(data_folder() / "traces/batsim/hpc_seed1_jobs250_v5.json")},
        "scheduler": {"policy": "batsim", "options": {"command": command}},
    }
    files = set()
    for _ in range(2):
        # Some of the schedulers write a file of their own into the working directory.
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            summary = emulator.run(params, out="run").summary
            files.add(Path("run", "jobs.csv").read_bytes())
    times = [f"{summary[key]:,.3f}" for key in ("avg_wait", "makespan")]
    return [f"`{scheduler}`", summary["completed"], *times, len(files) == 1]


def main() -> None:
    if not shutil.which("pybatsim"):
        raise Skipped("pybatsim is not on PATH")
    header = ["Scheduler", "Completed", "Mean wait, s", "Makespan, s", "Repeats"]
    print_table(header, map(row, SCHEDULERS))


if __name__ == "__main__":
    main()
