"""`sia`, its baselines and `headway` on Sia's nine Philly and Saturn workloads, with its profiles.

First the stored rounds and the original's means, and then the policies side by side, with moves
between nodes free and at the cost of a restart. It takes some five minutes.
"""

import csv
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.measure import data_folder, print_table
from emulator import Emulation
from emulator.policies.elastic.sia import SiaOptions, priced
from emulator.policies.elastic.typed_knapsack import Option, choose_options

WORKLOADS = [
    f"{trace}/workload-{number}"
    for trace, count in (("philly", 4), ("saturn", 5))
    for number in range(1, count + 1)
]
BUDGETS = {"aws": 24, "dgx-ext": 16, "rtx": 24}
Rounds = list[tuple[list[list[Option]], int]]


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def reference_inputs(folder: Path, workload: str) -> dict[str, Any]:
    trace = folder / "workloads" / f"{workload}.csv"
    return {"workload.profiles": folder / "profiles", "workload.trace": trace}


def stored_rounds(folder: Path) -> Rounds:
    """Each round's options, and its least total cost in hundredths."""

    def configuration(text: str) -> tuple[str, int]:
        return text.partition(":")[0], int(text.partition(":")[2])

    def options(job: dict[str, str]) -> list[Option]:
        values = {configuration(key): float(v) for key, v in job.items() if ":" in key and v}
        held = configuration(job["held"]) if job["held"] else None
        own = priced(values, held, float(job["restart_factor"]), list(BUDGETS), SiaOptions())
        return own[:1] if job["pinned"] == "1" else own

    jobs = rows_of(folder / "expected" / "sia_round_values.csv")
    return [
        (
            [options(job) for job in jobs if job["time"] == row["time"]],
            round(float(row["objective"]) * 100),
        )
        for row in rows_of(folder / "expected" / "sia_round_optima.csv")
    ]


@cache
def summary(policy: str, workload: str, free_moves: bool = True) -> dict[str, Any]:
    overrides = {"scheduler.policy": policy, "training.free_moves": free_moves}
    found = Emulation("sia", reference_inputs(data_folder() / "sia", workload) | overrides).finish()
    assert (found["completed"], found["refused"]) == (found["jobs"], 0)
    return found


def against_original(row: dict[str, str]) -> list[str]:
    policy = "sia" if row["policy"] == "sia" else "sia-gavel"
    ours, theirs = summary(policy, row["workload"], True)["avg_jct"], float(row["avg_jct"])
    return [
        f"`{policy}`",
        row["workload"],
        f"{theirs:,.1f}",
        f"{ours:,.1f} ({ours / theirs - 1:+.1%})",
    ]


def side_by_side(policy: str, free_moves: bool) -> list[str]:
    def mean(of: str, figure: str) -> float:
        return fmean(summary(of, workload, free_moves)[figure] for workload in WORKLOADS)

    row = ["free" if free_moves else "charged", f"`{policy}`"]
    for figure in ("avg_jct", "p99_jct"):
        change = mean(policy, figure) / mean("sia", figure) - 1
        row.append(
            f"{mean(policy, figure):,.0f}" + (f" ({change:+.1%})" if policy != "sia" else "")
        )
    return [*row, f"{mean(policy, 'restarts') / mean(policy, 'jobs'):.1f}"]


def main() -> None:
    folder = data_folder() / "sia"
    rounds = stored_rounds(folder)
    reached = sum(
        sum(each.cost for each in choose_options(options, [*BUDGETS.values()], 0, 60)[0]) == least
        for options, least in rounds
    )
    print(f"The optimum is reached in {reached} of {len(rounds)} stored rounds.\n")
    expected = rows_of(folder / "expected" / "avg_jct.csv")
    print_table(["Policy", "Workload", "Original", "Ours"], map(against_original, expected))
    policies = ("sia", "headway", "pollux", "sia-gavel")
    rows = (side_by_side(policy, free) for free in (True, False) for policy in policies)
    print_table(["Moves", "Policy", "Mean JCT", "p99 JCT", "Restarts a job"], rows)


if __name__ == "__main__":
    main()
