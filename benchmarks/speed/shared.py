"""Shared tasks, and what metering power adds to a run. Whole processes, on `inline`.

The first rows run `params/metanet.toml`; the last two run 30,000 rigid jobs of `params/demo.toml`.
"""

from benchmarks.measure import measure_run, print_table

WATTS = {"cluster.gpu_idle_watts": 50, "cluster.gpu_busy_watts": 300, "energy.price": 0.2}
CASES = {
    "greedy-energy": ("metanet", {"scheduler.policy": "greedy-energy", "workload.jobs": 30000}),
    "metanet, as shipped": ("metanet", {}),
    "rigid, no power": ("demo", {"workload.jobs": 30000}),
    "rigid, with power and a price": ("demo", {"workload.jobs": 30000, **WATTS}),
}


def row(name: str) -> list[object]:
    params, overrides = CASES[name]
    cost, summary = measure_run(params, {**overrides, "hub.transport": "inline"})
    jobs = summary["completed"]
    return [
        name,
        f"{jobs:,}",
        f"{cost.scaled:.2f}",
        f"{jobs / cost.scaled:,.0f}",
        f"{cost.mib:.0f}",
    ]


def main() -> None:
    print_table(["Run", "Jobs", "Scaled CPU s", "Jobs a second", "MiB"], map(row, CASES))


if __name__ == "__main__":
    main()
