"""`deepboot` on DeepBoot's workloads with measured profiles: the whole process.

A short run comes first, so that compiled code is cached. Each row is the median of three runs.
"""

from benchmarks.measure import measure_run, print_table
from benchmarks.results.inference import reference_inputs

TARGETS = {"small": 6, "large": 25}


def _row(workload: str) -> tuple[object, ...]:
    runs = [measure_run("deepboot", reference_inputs(workload)) for _ in range(3)]
    cost, summary = sorted(runs, key=lambda run: run[0].scaled)[1]
    requests = summary["by_kind"]["inference"]["completed"]
    return workload, requests, f"{cost.scaled:.1f}", TARGETS[workload], f"{cost.mib:.0f}"


def main() -> None:
    measure_run("deepboot", {"clock.until": 3600})
    print_table(("Workload", "Requests", "Scaled CPU s", "Target", "MiB"), map(_row, TARGETS))


if __name__ == "__main__":
    main()
