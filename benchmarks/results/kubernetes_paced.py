"""A paced run of 15 minutes under kube-scheduler, whose watches ask to end after 5 to 10.

It replays the day of `results.kubernetes`, and must place every pod as the unpaced run does.
"""

import json
import tempfile
from pathlib import Path

import emulator
from benchmarks.measure import print_table
from benchmarks.results.kubernetes import day_of_pods

WALL_SECONDS = 15 * 60


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpaced, paced = Path(scratch, "unpaced"), Path(scratch, "paced")
        emulator.run(day_of_pods(), out=unpaced)
        makespan = json.loads((unpaced / "summary.json").read_text())["makespan"]
        emulator.run(day_of_pods(), {"clock.speed": makespan / WALL_SECONDS}, out=paced)
        summary = json.loads((paced / "summary.json").read_text())
        same = len({(run / "allocations.csv").read_bytes() for run in (unpaced, paced)}) == 1
    row = [summary["completed"], summary["refused"], f"{summary['counters']['kube_strays']:.0f}"]
    print_table(
        ["Wall, s", "Completed", "Refused", "Strays", "Same allocations.csv"],
        [[f"{summary['runtime']:.0f}", *row, same]],
    )


if __name__ == "__main__":
    main()
