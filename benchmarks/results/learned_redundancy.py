"""`learned-redundancy` against fixed thresholds, and its four learners against no redundancy.

The first table gives mean slowdowns over three seeds of 10,000 jobs, which no training or
validation uses. The thresholds are, for each load, the three best of the 21 that Aktas and Soljanin
swept (arXiv:1906.05345); the best of them on these very seeds is shown. The second trains each
learner briefly at load 0.3, for 12 rounds of 1,000 jobs, and scores it on two test seeds of 2,000
jobs. About two CPU minutes.
"""

import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.measure import print_table
from benchmarks.results.redundancy import figures
from emulator.learning.seeds import held_out_seeds
from emulator.runtime.setup import load_params

THRESHOLDS = {
    0.3: (1066.8, 1428.36, 1912.46),
    0.5: (185.162, 247.917, 331.941),
    0.7: (43.03, 57.614, 77.141),
}
LEARNED = {"scheduler.policy": "learned-redundancy"}


def slowdown(overrides, seeds=(11, 12, 13), jobs=10_000):
    return fmean(figures(overrides, jobs, seed)["avg_slowdown"] for seed in seeds)


def shipped_rows():
    for load, thresholds in THRESHOLDS.items():
        at_load = {"workload.load": load}
        best, threshold = min(
            (slowdown({**at_load, "scheduler.options.threshold": d}), d) for d in thresholds
        )
        tuned = slowdown({**at_load, "scheduler.options.threshold": "auto"})
        learned = slowdown(at_load | LEARNED)
        means = (f"{mean:.3f}" for mean in (best, tuned, learned))
        yield load, threshold, *means, f"{learned / best - 1:+.1%}"


def trained(learner, mode):
    from emulator.learning.trainer import Trainer

    options = {"learner": learner, "mode": mode, "rounds": 12, "validate_every": 6}
    options |= {"jobs": 1000 if mode == "online" else 500, "warm_up": 500, "batch": 2000}
    table = {"workers": 1, "validation_seeds": 1, "test_seeds": 2, "options": options}
    params = load_params("redundancy", {**LEARNED, "workload.load": 0.3, "train": table})
    with tempfile.TemporaryDirectory() as scratch:
        return Trainer(params, Path(scratch)).run()["test"]["avg_slowdown"]


def learner_rows():
    none = slowdown({"workload.load": 0.3}, held_out_seeds(2), 2000)
    for learner in ("actor-critic", "q", "q-target", "q-replay"):
        means = [*(trained(learner, mode) for mode in ("episodic", "online")), none]
        yield learner, *(f"{mean:.3f}" for mean in means)


def main() -> None:
    header = ("Load", "Best threshold", "Its slowdown", '"auto"', "Learned", "Gap to the best")
    print_table(header, shipped_rows())
    print_table(("Learner", "Episodic", "Online", "No redundancy"), learner_rows())
