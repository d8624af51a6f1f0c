"""Parameter-server policies on DL2's traces.

1. The five baselines against runs of the original, on all twenty traces.
2. `optimus` against them on the ten small traces, with 5% noise and 30 s restarts for all.
3. The built-in catalogue against the measured profiles.
"""

import csv
from collections import defaultdict
from statistics import fmean, median
from typing import Any

from benchmarks.measure import data_folder, print_table
from emulator import Emulation
from emulator.jobs.ps.catalogue import CATALOGUE
from emulator.jobs.ps.profiles import read_profiles

BASELINES = ("dl2-drf", "dl2-fifo", "dl2-srtf", "dl2-tetris", "dl2-optimus")
SMALL = [f"small-{number:03}" for number in range(1, 11)]
LARGE = [f"large-{number:03}" for number in range(1, 11)]
REALISTIC = {"ps.noise": 0.05, "cluster.restart_delay": 30}


def completion_times(policy: str, trace: str, overrides: dict[str, Any]) -> dict[str, float]:
    folder = data_folder() / "dl2"
    inputs = {
        "workload.trace": folder / "traces" / f"{trace}.csv",
        "workload.profiles": folder / "config_speed.txt",
        "cluster.nodes": 96 if trace in SMALL else 500,
        "scheduler.policy": policy,
    }
    emulation = Emulation("dl2", inputs | overrides)
    emulation.finish()
    return {job["id"]: job["jct"] for job in emulation.records.jobs}


def mean_jct(policy: str, overrides: dict[str, Any], traces: list[str] = SMALL) -> float:
    return fmean(fmean(completion_times(policy, trace, overrides).values()) for trace in traces)


def agreement(policy: str) -> list[str]:
    expected: dict[str, dict[str, float]] = defaultdict(dict)
    with (data_folder() / "dl2" / "expected_jct.csv").open() as file:
        for row in csv.DictReader(file):
            if row["policy"] == policy:
                expected[row["trace"]][row["job"]] = float(row["jct"])
    found = {trace: completion_times(policy, trace, {}) for trace in SMALL + LARGE}
    means = {trace: fmean(jcts.values()) for trace, jcts in found.items()}
    of_job = max(abs(jct - expected[t][job]) for t in found for job, jct in found[t].items())
    of_mean = max(abs(means[t] / fmean(expected[t].values()) - 1) for t in found)
    by_size = [f"{fmean(means[trace] for trace in traces):,.0f}" for traces in (SMALL, LARGE)]
    return [f"`{policy}`", *by_size, f"{of_job:,.4f}", f"{of_mean:.4%}"]


def fit_error(model: str, speeds: dict[tuple[int, int], float]) -> list[str]:
    fit = CATALOGUE[model].fit
    errors = [abs(fit.speed(*size) / speed - 1) for size, speed in speeds.items() if speed]
    allowed = [size for size in speeds if max(size) <= 16]
    chosen = max(allowed, key=lambda size: fit.speed(*size))
    return [model, f"{median(errors):.1%}", f"{speeds[chosen] / max(map(speeds.get, allowed)):.0%}"]


def main() -> None:
    print_table(
        ["Policy", "Small, s", "Large, s", "Worst error of a job, s", "Of a trace's mean"],
        map(agreement, BASELINES),
    )
    print_table(
        ["Policy", "Mean JCT with noise and restarts, s"],
        ([f"`{name}`", f"{mean_jct(name, REALISTIC):,.0f}"] for name in ("optimus", *BASELINES)),
    )
    print_table(
        ["Policy", "Small, with the catalogue, s"],
        ([f"`{name}`", f"{mean_jct(name, {'ps.speed': 'fitted'}):,.0f}"] for name in BASELINES),
    )
    print_table(
        ["Model", "Median error", "Measured speed at the fit's best size, of the best"],
        (
            fit_error(model, profile.speeds)
            for (model, _), profile in read_profiles(data_folder() / "dl2").items()
        ),
    )


if __name__ == "__main__":
    main()
