"""Twenty minutes of a paced run with faults, whose attached scheduler is killed every minute.

The demo's workload at 600 times real time, on 16 nodes. Use is read just before each kill; lag is
over that minute's slots.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.live import EXTERNAL, attached, percentile, running, slot_lines, usage
from benchmarks.measure import print_table

MINUTES = 20
OVERRIDES = {
    **EXTERNAL,
    "clock.speed": 600,
    "cluster.nodes": 16,
    "workload.jobs": 10**6,
    "faults.failure_interval": 100_000,
    "faults.slow_interval": 100_000,
    "faults.crash_interval": 50_000,
}


def main() -> None:
    def rows():
        seen = 0
        for minute in range(1, MINUTES + 1):
            with attached("backfill", out) as scheduler:
                time.sleep(60)
                used = usage(run.pid)
                assert scheduler.poll() is None and run.poll() is None
            lines = slot_lines(out)
            lag, seen = percentile([line["wall_lag"] for line in lines[seen:]], 50), len(lines)
            jobs = lines[-1]["num_completed_jobs"]
            yield (
                minute,
                jobs,
                f"{used['mib']:.1f}",
                used["threads"],
                used["files"],
                f"{lag * 1000:.1f}",
            )

    with (
        tempfile.TemporaryDirectory() as scratch,
        running("demo", OVERRIDES, out := Path(scratch)) as run,
    ):
        print_table(("Minute", "Jobs", "MiB", "Threads", "Files", "Median lag, ms"), rows())
