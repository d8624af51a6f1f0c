"""Rigid policies on long and varied queues, on `inline`.

Each pair of traces overloads 16 nodes 1.5 times: with many shapes, many tenants, or many fractions
of GPUs. The figures are the CPU time of `emulator.run` in a process that has run the policy before,
which leaves out start-up. Runs of 1,000 jobs, and `fifo`, come before and after each long run. The
targets are a growth of at most 15 and at most 6 times `fifo`; on Philly, at most 4 times `fifo`.
"""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

from benchmarks.in_process import cpu_of_run, scale_now
from benchmarks.measure import data_folder, one_core, print_table

QUOTAS = {"quotas.default": 4}
POLICIES: dict[str, dict[str, object]] = {
    **{
        f"`{name}`": {"scheduler.policy": name}
        for name in (
            *("fifo", "backfill", "sjf", "srtf", "las", "drf", "fair-share", "priority"),
            *("priority-backfill", "quota", "tiresias", "edf"),
        )
    },
    "`fifo` with quotas": {"scheduler.policy": "fifo", **QUOTAS},
    "`quota` with quotas": {"scheduler.policy": "quota", **QUOTAS},
}
TRACES = ("shapes", "tenants", "frac")


def overloaded(folder: Path, trace: str, policy: Mapping[str, object]) -> str:
    def cpu(jobs: int, overrides: Mapping[str, object]) -> float:
        source = {"workload.trace": folder / f"{trace}-{jobs}.csv"}
        return cpu_of_run(folder / "cluster.toml", {**source, **overrides})

    cpu(1000, policy)
    small, fifo = [cpu(1000, policy)], [cpu(10_000, {})]
    large = cpu(10_000, policy)
    small += [cpu(1000, policy), cpu(1000, policy)]
    fifo.append(cpu(10_000, {}))
    return f"{large * scale_now():.1f}, {large / fmean(small):.1f}, {large / fmean(fifo):.1f}"


def philly_rows(trace: Path) -> list[list[str]]:
    def cpu(policy: Mapping[str, object]) -> float:
        return cpu_of_run("replay", {"workload.trace": trace, "cluster.nodes": 64, **policy})

    rows, before = [], cpu({})
    for name, policy in POLICIES.items():
        seconds, after = cpu(policy), cpu({})
        rows.append([name, f"{seconds * scale_now():.1f}", f"{2 * seconds / (before + after):.1f}"])
        before = after
    return rows


def main() -> None:
    folder = data_folder() / "cases" / "overloaded"
    print("Each cell has scaled CPU s for 10,000 jobs, growth from 1,000, and times `fifo`.\n")
    with one_core():
        rows = (
            [name, *(overloaded(folder, trace, policy) for trace in TRACES)]
            for name, policy in POLICIES.items()
        )
        print_table(["Policy", *TRACES], rows)
        header = ["Philly, 64 nodes", "Scaled CPU s", "Times `fifo`"]
        print_table(header, philly_rows(data_folder() / "philly" / "philly.csv"))
