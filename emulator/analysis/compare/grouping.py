"""Sorting runs: which repeat one configuration, which had the same jobs, which are independent."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from emulator.analysis import labels
from emulator.analysis.results import Result
from emulator.support.data import Data

Item = TypeVar("Item")

Configuration = list[Result]
"""Runs that differ only in their seed."""


@dataclass
class Condition:
    """Configurations that faced the same work, and so can be measured against each other."""

    values: Data
    """Of the keys that tell it from the other conditions."""
    configurations: list[Configuration]

    @property
    def runs(self) -> list[Result]:
        return [run for configuration in self.configurations for run in configuration]


def seed_of(run: Result) -> object:
    return run.summary.get("seed")


def configurations(runs: Sequence[Result]) -> list[Configuration]:
    """A second run with the same settings and seed starts a configuration of its own."""
    found = []
    for alike in _grouped(runs, _identity):
        layers: list[dict[object, Result]] = []
        for run in alike:
            free = next((layer for layer in layers if seed_of(run) not in layer), None)
            if free is None:
                layers.append(free := {})
            free[seed_of(run)] = run
        found += [list(layer.values()) for layer in layers]
    return found


def conditions(found: Sequence[Configuration], what_if: Sequence[str] = ()) -> list[Condition]:
    """One for each workload, and for each cluster too where schedulers are crossed with those.

    The keys in `what_if` are compared within a condition, as a scheduler's are.
    """
    describe: Callable[[Result], Data] = partial(_circumstances, what_if=what_if)
    groups = _grouped(found, lambda runs: describe(runs[0]))
    if sum(len(group) > 1 for group in groups) < 2:
        describe = labels.workload_of
        groups = _grouped(found, lambda runs: describe(runs[0]))
    firsts = [group[0][0] for group in groups]
    keys = labels.differing_keys([describe(run) for run in firsts])
    return [
        Condition({key: labels.choices_of(run).get(key) for key in keys}, group)
        for run, group in zip(firsts, groups, strict=True)
    ]


def replicates(runs: Configuration) -> list[list[int]]:
    """The positions of the runs, in groups that share no jobs with each other.

    Overlapping windows of a trace are one group, as are the repeats of one file of a set. Any
    other run stands alone.
    """
    groups: list[list[int]] = []
    spans: list[tuple[str, float, float, int]] = []
    for position, run in enumerate(runs):
        if window := run.about.get("window", (0, math.inf) if labels.has_trace_set(run) else None):
            spans.append((str(run.about.get("trace_hash")), window[0], window[1], position))
        else:
            groups.append([position])
    reached = ("", 0.0)
    for trace, start, end, position in sorted(spans):
        if (trace, round(start, 6)) >= reached:
            groups.append([])
        groups[-1].append(position)
        reached = max(reached, (trace, round(end, 6)))
    return sorted(map(sorted, groups))


def _identity(run: Result) -> object:
    branched_at = [past.get("until") for past in run.about.get("history", ())]
    settings = {k: v for k, v in labels.choices_of(run).items() if k != "seed"}
    return [labels.policy_of(run), settings | labels.workload_of(run), branched_at]


def _circumstances(run: Result, what_if: Sequence[str]) -> Data:
    apart = ("seed", "workload.", "trace.", *labels.SCHEDULING, *what_if)
    others = {k: v for k, v in labels.choices_of(run).items() if not k.startswith(apart)}
    return labels.workload_of(run) | others


def _grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[json.dumps(key(item), sort_keys=True, default=str)].append(item)
    return list(groups.values())
