"""A sweep of eight runs of a few seconds each, with one worker and with two.

Figures are wall seconds of the whole `emulator sweep` process, its report included, so they need
two idle cores. The target is a speed-up of 1.7.
"""

import sys
import tempfile

from benchmarks.measure import Skipped, measure, print_table
from emulator.analysis.sweep.pool import usable_cores

RUNS, JOBS = 8, 50_000


def main() -> None:
    if usable_cores() < 2:
        raise Skipped("there is only one core")
    sweep = [sys.executable, "-m", "emulator", "sweep", "demo", "--set", f"workload.jobs={JOBS}"]
    costs = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            costs.append(measure([*sweep, "--seeds", RUNS, "--workers", workers, "--out", out]))
    print_table(
        ["Workers", "Wall s", "CPU s", "Speed-up"],
        (
            [workers, f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{costs[0].wall / cost.wall:.2f}"]
            for workers, cost in enumerate(costs, 1)
        ),
    )


if __name__ == "__main__":
    main()
