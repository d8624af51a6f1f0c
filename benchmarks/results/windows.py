"""How often 95% intervals over windows of Philly cover zero, where there is no true difference.

Each policy serves jobs in an order that is a hash of their ids and of its own salt, so none is
better than another, and windows that share jobs have correlated results. Every window is emulated
under several salts. A trial deals two of them to the two sides, anew for each replicate.
"""

import math
from pathlib import Path
from random import Random
from zlib import crc32

from scipy import stats

import emulator
from benchmarks.measure import data_folder, print_table
from emulator.analysis.compare.comparison import Comparison, Contender
from emulator.analysis.compare.grouping import replicates
from emulator.policies.ordering import fixed_key, start_skipping
from emulator.runtime.setup import Setup, load_params

SALTS, TRIALS, FIGURE = 8, 2000, "avg_jct"
Windows = list[list[emulator.Result]]
"""By seed, then by salt."""


class Shuffled(emulator.Policy):
    only_when_waiting = fixed_sizes = True
    observe = False

    def __init__(self, salt: int) -> None:
        self._key = fixed_key(lambda job: Random(crc32(job.id.encode()) * SALTS + salt).random())

    def decide(self, view: emulator.View) -> emulator.Decision:
        plan = view.plan()
        start_skipping(view, plan, self._key, emulator.best_fit)
        return plan.decision()


def emulated(seeds: int, **trace: str) -> Windows:
    overrides = {f"trace.{key}": value for key, value in trace.items()} | {
        "workload.trace": data_folder() / "philly" / "philly.csv",
        "cluster.nodes": 8,
        "clock.slot": 86400,
    }
    windows = []
    for seed in range(1, seeds + 1):
        setup = Setup.of(load_params("replay", overrides | {"seed": seed}))
        summaries = (emulator.Emulation(setup, policy=Shuffled(n)).finish() for n in range(SALTS))
        windows.append([as_result(summary, dict(setup.about())) for summary in summaries])
    return windows


def as_result(summary: dict[str, object], about: dict[str, object]) -> emulator.Result:
    kept = {key: summary[key] for key in ("status", "seed", "completed", FIGURE)}
    result = emulator.Result(Path(), kept)
    result.about, result.params = about, {}
    return result


def row(name: str, windows: Windows, count: int) -> list[object]:
    random, covered, naive = Random(1), 0, 0
    for _ in range(TRIALS):
        first = random.randrange(len(windows) - count + 1)
        chosen = windows[first : first + count]
        sides: dict[str, list[emulator.Result]] = {"a": [], "b": []}
        for group in (groups := replicates([each[0] for each in chosen])):
            for side, salt in zip(sides, random.sample(range(SALTS), 2), strict=True):
                sides[side] += [chosen[position][salt] for position in group]
        contenders = [Contender(side, runs) for side, runs in sides.items()]
        comparison = Comparison([*sides["a"], *sides["b"]], [FIGURE], contenders=contenders)
        interval = comparison.interval(contenders[0], contenders[1], FIGURE)
        covered += not (interval and interval.sign)
        values = ([run.summary[FIGURE] for run in runs] for runs in sides.values())
        naive += not stats.ttest_rel(*values).pvalue < 0.05
    share = covered / TRIALS
    error = math.sqrt(share * (1 - share) / TRIALS)
    return [name, count, len(groups), f"{share:.1%} ± {error:.1%}", f"{naive / TRIALS:.1%}"]


def main() -> None:
    apart = emulated(40, window="2d")
    weeks = emulated(15, window="7d")
    overlapping = emulated(20, window="2d", start="60d", end="71d")
    print_table(
        ["Windows", "Seeds", "Replicates", "Covered", "If every seed counted"],
        [
            *(row("2 days", apart, count) for count in (5, 10, 20)),
            *(row("7 days", weeks, count) for count in (5, 10)),
            row("2 days, out of 11", overlapping, 20),
        ],
    )


if __name__ == "__main__":
    main()
