"""Gavel's policies against its simulator, on its trace and throughputs, and its stored optima.

The original left one job out under `makespan`, so that row has no mean to compare with. The
agnostic forms draw random numbers, so ours are means over seeds 1 to 8; the original's is one run.
"""

import csv
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.measure import data_folder, print_table
from emulator import Emulation
from emulator.policies.gavel import shares

TYPES = ("v100", "p100", "k80")


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def optimum(folder: Path, case: dict[str, str]) -> float:
    jobs = [job for job in rows_of(folder / "lp_jobs.csv") if job["case"] == case["case"]]
    gpus, weights, left, ages, *rates = (
        np.array([float(job[column]) for job in jobs])
        for column in ("gpus", "weight", "steps_left", "age", *(f"rate_{t}" for t in TYPES))
    )
    capacity = np.array([float(case[name]) for name in TYPES])
    problem = shares.Problem(np.column_stack(rates), gpus, capacity)
    agnostic = problem._replace(rates=np.ones_like(problem.rates))
    solvers = {
        "max-min": lambda: shares.max_min(problem, weights),
        "max-min-agnostic": lambda: shares.max_min(agnostic, weights),
        "makespan": lambda: shares.makespan(problem, left),
        "finish-time": lambda: shares.finish_time(problem, left, ages, 0 * ages),
        "max-sum": lambda: shares.max_sum(problem),
    }
    return solvers[case["policy"]]().optimum


def optimum_errors(folder: Path) -> list[float]:
    cases = rows_of(folder / "lp_expected.csv")
    return [abs(optimum(folder, case) / float(case["optimum"]) - 1) for case in cases]


def on_reference(folder: Path, policy: str, seed: int = 1) -> dict[str, Any]:
    overrides = {
        "seed": seed,
        "workload.trace": folder / "max_min_fairness.trace",
        "workload.profiles": folder / "physical_cluster_throughputs.json",
        "scheduler.policy": f"gavel-{policy.removesuffix('-agnostic')}",
        "scheduler.options.agnostic": policy.endswith("-agnostic"),
    }
    return Emulation("gavel", overrides).finish()


def against(runs: list[float], theirs: str) -> list[str]:
    ours = fmean(runs)
    if not theirs:
        return ["–", f"{ours:,.0f}"]
    least, mean, most = (
        f"{each / float(theirs) - 1:+.1%}" for each in (min(runs), ours, max(runs))
    )
    spread = f"; {least} to {most}" if len(runs) > 1 else ""
    return [f"{float(theirs):,.0f}", f"{ours:,.0f} ({mean}{spread})"]


def main() -> None:
    folder = data_folder() / "gavel"
    errors = optimum_errors(folder)
    print(f"The largest relative error of the {len(errors)} optima is {max(errors):.1e}.\n")
    expected = {row["policy"]: row for row in rows_of(folder / "expected_runs.csv")}

    def compared(policy: str) -> list[str]:
        seeds = range(1, 9) if policy.endswith("-agnostic") else [1]
        runs, row = [on_reference(folder, policy, seed) for seed in seeds], [policy]
        assert all(run["completed"] == run["jobs"] for run in runs)
        for figure in ("avg_jct", "makespan"):
            row += against([run[figure] for run in runs], expected.get(policy, {}).get(figure, ""))
        return row

    policies = ("fifo", "max-min", "makespan", "finish-time")
    forms = [name + form for name in policies for form in ("", "-agnostic")]
    print_table(["Policy", "Mean JCT", "Ours", "Makespan", "Ours"], map(compared, forms))


if __name__ == "__main__":
    main()
