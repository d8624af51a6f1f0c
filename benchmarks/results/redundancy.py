"""Redundant jobs against the stored results of Aktas and Soljanin (arXiv:1906.05345).

Each row is the mean of seeds 1 to 3, with 100,000 jobs each. The rows were fixed before the first
run, from the unflagged ones with a mean load below 0.85, to span the three policies, the loads and
the distributions. About ten CPU minutes.
"""

import csv
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.measure import data_folder, print_table
from emulator import Emulation


class Case(NamedTuple):
    policy: str
    """As published: a threshold `d` for doubling, `a` extra tasks, or a relaunch after `w`."""
    load: float
    slowdown: str = "Pareto(1;3)"
    duration_tail: float = 3

    def overrides(self) -> dict[str, Any]:
        letter, _, value = self.policy.partition("=")
        scheduler = {
            "d": {"policy": "redundancy", "options": {"threshold": float(value)}},
            "a": {"policy": "redundancy", "options": {"extra": int(float(value))}},
            "w": {"policy": "relaunch", "options": {"after": float(value)}},
        }[letter]
        return {
            "scheduler": scheduler,
            "workload.load": self.load,
            "workload.base_duration.alpha": self.duration_tail,
            "stragglers.slowdown": SLOWDOWNS[self.slowdown],
        }

    def published(self, data: Path) -> dict[str, str]:
        (row,) = [
            row
            for row in published_rows(data)
            if (row["policy"], row["slowdown_dist"]) == (self.policy, self.slowdown)
            and float(row["offered_load"]) == self.load
            and float(row["lifetime_tail"]) == self.duration_tail
        ]
        assert not row["flag"] and float(row["mean_load"]) < 0.85
        return row


SLOWDOWNS = {
    "Pareto(1;3)": {"dist": "pareto", "low": 1, "alpha": 3},
    "Pareto(1;2.1)": {"dist": "pareto", "low": 1, "alpha": 2.1},
    "Dolly": {"dist": "dolly"},
}
CASES = [
    Case("d=2560.63", 0.1),
    Case("d=2560.63", 0.5),
    Case("d=103.286", 0.6),
    Case("d=57.614", 0.7),
    Case("d=13.389", 0.8),
    Case("d=114.325", 0.4, duration_tail=2.1),
    Case("d=62.173", 0.6, duration_tail=2.1),
    Case("d=43.03", 0.2, "Pareto(1;2.1)"),
    Case("d=247.917", 0.6, "Pareto(1;2.1)"),
    Case("d=17.927", 0.8, "Pareto(1;2.1)"),
    Case("d=77.141", 0.3, "Dolly"),
    Case("d=185.162", 0.55, "Dolly"),
    Case("d=32.138", 0.7, "Dolly"),
    Case("d=0", 0.8, "Dolly"),
    Case("a=3", 0.2),
    Case("a=3", 0.5),
    Case("a=0", 0.8),
    Case("w=1.5", 0.1),
    Case("w=3", 0.4),
    Case("w=1.5", 0.7),
    Case("w=2", 0.8),
]


def published_rows(data: Path) -> list[dict[str, str]]:
    with (data / "redundancy" / "published_results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def figures(overrides: dict[str, Any], jobs: int, seed: int) -> dict[str, Any]:
    """The summary's figures for redundant jobs, without keeping each job's record."""
    run = Emulation("redundancy", {**overrides, "workload.jobs": jobs, "seed": seed})
    while run.next_decision() is not None:
        run.decide()
        if run.records.allocations:
            run.records.clear()
    return run.summary["by_kind"]["redundant"]


def _row(case: Case, data: Path) -> list[object]:
    theirs = case.published(data)
    runs = [figures(case.overrides(), 100_000, seed) for seed in (1, 2, 3)]
    cells: list[object] = [case.policy, case.load, case.slowdown, case.duration_tail]
    for name in ("slowdown", "response"):
        ours, published = fmean(run[f"avg_{name}"] for run in runs), float(theirs[f"mean_{name}"])
        cells += [f"{ours:.3f}", f"{published:.3f}", f"{ours / published - 1:+.2%}"]
    return cells


def main() -> None:
    data = data_folder()
    compared = ["Slowdown", "Published", "Gap", "Response", "Published", "Gap"]
    header = ["Policy", "Load", "Task slowdown", "Duration tail", *compared]
    print_table(header, (_row(case, data) for case in CASES))
