"""The policies for `ps`, `redundant` and `shared` jobs, and `headway`, at two sizes, on `inline`.

The larger run has ten times the jobs, arriving at the same rate. Figures are the CPU time of
`emulator.run` in a process that has run the policy before, which leaves out start-up.

The `ps` policies and `headway` weigh every active job in each round, as their definitions ask. So
on an overloaded cluster their work is the sum over rounds of the active jobs, which grows faster
than the jobs do.
"""

from statistics import fmean
from typing import NamedTuple

from benchmarks.in_process import cpu_of_run, scale_now
from benchmarks.measure import one_core, print_table


class Family(NamedTuple):
    workload: str
    params: str
    overrides: dict[str, object]
    jobs: int
    policies: tuple[str, ...]


DL2 = ("dl2-drf", "dl2-fifo", "dl2-srtf", "dl2-tetris", "dl2-optimus", "headway")
REDUNDANT = ("redundancy", "opportunistic", "relaunch", "learned-redundancy")
SHARED = ("random", "least-loaded", "greedy-energy", "metanet")
FAMILIES = (
    Family("`ps`", "dl2", {}, 60, DL2),
    Family("`ps`, overloaded", "dl2", {"cluster.nodes": 24}, 60, DL2),
    Family("`ps`, overloaded", "optimus", {}, 20, ("optimus",)),
    Family("`redundant`, overloaded", "redundancy", {"workload.load": 1.2}, 1000, REDUNDANT),
    Family("`shared`", "metanet", {}, 300, SHARED),
    Family("`elastic`", "pollux", {}, 40, ("headway",)),
)


def row(family: Family, policy: str) -> list[object]:
    def cpu(jobs: int) -> float:
        overrides = {**family.overrides, "scheduler.policy": policy, "workload.jobs": jobs}
        return cpu_of_run(family.params, overrides)

    cpu(family.jobs)
    before, large, after = cpu(family.jobs), cpu(10 * family.jobs), cpu(family.jobs)
    small, scale = fmean([before, after]), scale_now()
    seconds = f"{small * scale:.2f}, {large * scale:.2f}"
    sizes = f"{family.jobs:,}, {10 * family.jobs:,}"
    return [family.workload, f"`{policy}`", sizes, seconds, f"{large / small:.1f}"]


def main() -> None:
    rows = (row(family, policy) for family in FAMILIES for policy in family.policies)
    with one_core():
        print_table(["Workload", "Policy", "Jobs", "Scaled CPU s", "Growth"], rows)
