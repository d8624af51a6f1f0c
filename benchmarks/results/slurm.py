"""The policy `slurm` against recordings of a real Slurm. A wait runs to a job's first start.

`python -m benchmarks.results.slurm FOLDER...` gives the first table for other recordings.
"""

import csv
import sys
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import product
from pathlib import Path
from statistics import mean

from benchmarks.measure import data_folder, print_table
from emulator import Emulation

SEEDS = range(1, 6)
Key = tuple[str, str]
"""A job's name and array index, which are the same in every run of a workload."""
Waits = dict[Key, float]


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="|", quoting=csv.QUOTE_NONE))


def _key(row: Mapping[str, str]) -> Key:
    return row["JobName"], row["JobID"].partition("_")[2]


def real_waits(path: Path, partition: str | None = None) -> Waits:
    waits: Waits = {}
    for row in _rows(path):
        if row["NodeList"] != "None assigned" and partition in (None, row["Partition"]):
            wait = datetime.fromisoformat(row["Start"]) - datetime.fromisoformat(row["Submit"])
            waits.setdefault(_key(row), wait.total_seconds())
    return waits


def emulate(site: Path, policy: str, seed: int = 1, config: Path | None = None) -> Emulation:
    table = {"site": str(site)} | ({"config": str(config)} if config else {})
    run = Emulation({"seed": seed, "slurm": table, "scheduler": {"policy": policy}})
    summary = run.finish()
    if summary["status"] != "finished" or summary["refused"]:
        raise RuntimeError(f"{site}: {summary['reason']}; {summary['refused']} decisions refused")
    return run


def emulated_waits(site: Path, seed: int, config: Path | None = None) -> Waits:
    keys = {row["JobID"]: _key(row) for row in _rows(site / "jobs.psv")}
    jobs = emulate(site, "slurm", seed, config).records.jobs
    started = (job for job in jobs if job["started"] is not None and job["id"] in keys)
    return {keys[job["id"]]: job["started"] - job["submitted"] for job in started}


def mean_wait(runs: list[Waits], among: Waits | None = None) -> float:
    return mean(mean(w for key, w in run.items() if not among or key in among) for run in runs)


def job_error(ours: list[Waits], real: list[Waits]) -> float:
    pairs = product(ours, real)
    return mean(mean(abs(a[key] - b[key]) for key in a.keys() & b.keys()) for a, b in pairs)


def real_runs(site: Path) -> list[Waits]:
    return [real_waits(path) for path in [site / "jobs.psv", *sorted(site.glob("repeats/*.psv"))]]


def late_starts(site: Path) -> tuple[int, int]:
    """Under `recorded`, with the number of jobs that really started."""
    jobs = [
        j for j in emulate(site, "recorded").records.jobs if j.get("recorded_start") is not None
    ]
    return sum(j["started"] is None or j["started"] > j["recorded_start"] for j in jobs), len(jobs)


def _accuracy(sites: list[Path]) -> Iterator[list[str]]:
    errors = []
    for site in sites:
        real, ours = real_runs(site), [emulated_waits(site, seed) for seed in SEEDS]
        errors.append(job_error(ours, real))
        late, jobs = late_starts(site)
        yield [
            site.name,
            f"{mean_wait(real):.1f}",
            f"{mean_wait(ours):.1f}",
            f"{mean_wait(ours) / mean_wait(real) - 1:+.0%}",
            f"{errors[-1]:.1f}",
            f"{late} of {jobs}",
        ]
    yield ["All", "", "", "", f"{mean(errors):.1f}", ""]


def _what_ifs(folder: Path) -> Iterator[list[str]]:
    for config in sorted(folder.glob("*/what-if-*")):
        site = config.parent
        before = [emulated_waits(site, seed) for seed in SEEDS]
        after = [emulated_waits(site, seed, config) for seed in SEEDS]
        for partition in (None, "gpu") if config.name == "what-if-gpus" else (None,):
            real = real_waits(config / "jobs.psv", partition)
            among = real if partition else None
            means = [mean_wait([run], among) for run in after]
            yield [
                f"{site.name}/{config.name}" + (f", in `{partition}`" if partition else ""),
                f"{mean_wait(real_runs(site), among):.1f} → {mean_wait([real]):.1f}",
                f"{mean_wait(before, among):.1f} → {mean(means):.1f}",
                f"{min(means):.1f} to {max(means):.1f}",
                f"{mean(means) / mean_wait([real]) - 1:+.0%}",
            ]


def print_accuracy(sites: list[Path]) -> None:
    header = ["Site", "Real mean wait, s", "Emulated", "Error", "A job's error, s"]
    print_table([*header, "Late under `recorded`"], _accuracy(sites))


def main() -> None:
    folder = data_folder() / "slurm"
    print_accuracy([folder / name for name in "ABCDE"])
    print_table(["What-if", "Real mean wait, s", "Emulated", "Seeds", "Error"], _what_ifs(folder))


if __name__ == "__main__":
    print_accuracy([Path(name) for name in sys.argv[1:]])
