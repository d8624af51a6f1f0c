"""The learned `dl2` on DL2's traces with its measured speeds, and what its recipe owes to what.

1. The shipped model against its imitation-only checkpoint and other policies: on the ten small
   traces, on those with 5% noise and 30 s restarts, on a quarter of their nodes, and on the first
   three large traces. No training uses any of these traces.
2. Shorter trainings that each alter one part of the recipe, scored on the test seeds.

Trainings are kept in `benchmarks/.work`, and one that was interrupted is resumed.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.measure import WORK, data_folder, print_table
from benchmarks.results.dl2 import LARGE, REALISTIC, SMALL, mean_jct
from emulator import Emulation
from emulator.learning.seeds import held_out_seeds
from emulator.learning.trainer import Trainer
from emulator.runtime.setup import load_params

CASES = {
    "Small": ({}, SMALL),
    "Noise and restarts": (REALISTIC, SMALL),
    "24 nodes": ({"cluster.nodes": 24}, SMALL),
    "Large": ({}, LARGE[:3]),
}
SHORT = {"rounds": 45, "imitation_rounds": 4, "validate_every": 45}
VARIANTS: dict[str, dict[str, Any]] = {
    "As shipped": {},
    "DL2's slot reward": {"reward": "slot"},
    "DL2's reward per job": {"reward": "job"},
    "No exploration": {"exploration": 0},
    "Uniform replay": {"priority_exponent": 0},
    "No price": {"price": 0},
}


def inputs() -> dict[str, Any]:
    profiles = data_folder() / "dl2" / "config_speed.txt"
    return {"scheduler.policy": "dl2", "workload.profiles": profiles}


def trained(options: dict[str, Any]) -> Path:
    folder = WORK / "dl2" / "-".join(f"{key}={value}" for key, value in options.items())
    if not (folder / "training.json").exists():
        params = load_params("dl2", {**inputs(), "train.workers": 1, "train.options": options})
        Trainer(params, folder).run()
    return folder


def policy_rows() -> Iterator[list[str]]:
    imitation = trained({"rounds": 0}) / "model.npz"  # the shipped training's first stage
    policies: dict[str, tuple[str, dict[str, Any]]] = {
        "`dl2`": ("dl2", {}),
        "`dl2`, imitation only": ("dl2", {"scheduler.options.model": imitation}),
        "`dl2` with DL2's window of 20": ("dl2", {"scheduler.options.window": 20}),
        **{f"`{name}`": (name, {}) for name in ("headway", "dl2-optimus", "dl2-drf")},
    }
    for label, (name, options) in policies.items():
        means = [mean_jct(name, options | case, traces) for case, traces in CASES.values()]
        yield [label, *(f"{mean:,.0f}" for mean in means)]


def variant_rows() -> Iterator[list[str]]:
    for label, options in VARIANTS.items():
        folder = trained(SHORT | options)
        crowded = {**inputs(), "scheduler.options.model": folder / "model.npz", "cluster.nodes": 24}
        runs = [Emulation("dl2", {**crowded, "seed": seed}) for seed in held_out_seeds(10)]
        test = json.loads((folder / "training.json").read_text())["test"]["avg_jct"]
        yield [label, f"{test:,.0f}", f"{fmean(run.finish()['avg_jct'] for run in runs):,.0f}"]


def main() -> None:
    print_table(["Mean JCT, s", *CASES], policy_rows())
    print_table([f"Mean JCT after {SHORT['rounds']} rounds, s", "96 nodes", "24"], variant_rows())


if __name__ == "__main__":
    main()
