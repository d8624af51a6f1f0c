"""`emulator run redundancy` on `inline` at load 0.5, start-up and files included."""

from benchmarks.measure import measure_run, print_table

CASES = {
    "no redundancy": (100_000, {}),
    "factor = 2": (50_000, {"scheduler.options.factor": 2}),
}


def main() -> None:
    def rows():
        for name, (jobs, overrides) in CASES.items():
            cost, summary = measure_run("redundancy", {"workload.jobs": jobs, **overrides})
            assert summary["completed"] == jobs
            rate = f"{jobs / cost.scaled:,.0f}"
            yield name, f"{jobs:,}", f"{cost.scaled:.1f}", rate, f"{cost.mib:.0f}"

    print_table(("Policy", "Jobs", "CPU s", "Jobs a CPU s", "MiB"), rows())
