"""`emulator run redundancy` on `inline` at load 0.5, start-up and files included."""

from benchmarks.measure import measure_run, print_table

JOBS = 100_000
CASES = {
    "no redundancy": {},
    "extra = 1": {"scheduler.options.extra": 1},
    "factor = 2": {"scheduler.options.factor": 2},
}


def main() -> None:
    def rows():
        for name, overrides in CASES.items():
            cost, summary = measure_run("redundancy", {"workload.jobs": JOBS, **overrides})
            assert summary["completed"] == JOBS
            rate = f"{JOBS / cost.scaled:,.0f}"
            yield name, f"{JOBS:,}", f"{cost.scaled:.1f}", rate, f"{cost.mib:.0f}"

    print_table(("Policy", "Jobs", "CPU s", "Jobs a CPU s", "MiB"), rows())
