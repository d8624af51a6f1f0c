"""Comparing like with like: one comparison for each workload among a set of runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from emulator.analysis import labels
from emulator.analysis.compare import grouping
from emulator.analysis.compare.comparison import Comparison, Contender, measures_of
from emulator.analysis.naming import Naming
from emulator.analysis.results import Result
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt, suggest


@dataclass
class Column:
    """One workload's part of the table."""

    label: str
    values: Data
    """Of the keys that tell it from the others."""
    comparison: Comparison


class Evaluation:
    def __init__(
        self,
        runs: Sequence[Result],
        figures: Sequence[str] = (),
        baseline: str | None = None,
        naming: Naming | None = None,
        what_if: Sequence[str] = (),
    ) -> None:
        if len(runs) < 2:
            raise InputError("compare: give two runs or more, or PARAMS with --policies")
        self.naming = naming = naming or Naming()
        self.measures = measures_of(runs, figures, naming)
        found = grouping.conditions(grouping.configurations(runs), what_if)
        if all(len(condition.configurations) == 1 for condition in found):
            self.columns = [Column("", {}, _side_by_side(runs, naming))]
        else:
            self.columns = [
                Column(label, each.values, Comparison(each.runs, naming=naming))
                for each, label in zip(
                    found, naming.settings([c.values for c in found]), strict=True
                )
            ]
        if not figures and any(not column.comparison.complete for column in self.columns):
            self.measures.insert(1, naming.measure("completed"))
        for column in self.columns:
            column.comparison.measures = self.measures
        self.baseline = self._choose_baseline(baseline)
        """Its label. Where a workload lacks it, there are no differences."""

    @property
    def warnings(self) -> list[str]:
        """Each once, and with its workloads unless it holds for all."""
        places: dict[str, list[str]] = {}
        for column in self.columns:
            for warning in column.comparison.warnings:
                places.setdefault(warning, []).append(column.label)
        return [
            warning if len(where) == len(self.columns) else f"At {'; '.join(where)}: {warning}"
            for warning, where in places.items()
        ]

    def _choose_baseline(self, name: str | None) -> str:
        comparisons = [column.comparison for column in self.columns]
        chosen = max(comparisons, key=lambda each: len(each.contenders)).contenders[0]
        if name is not None:
            named = [found for each in comparisons if (found := each.named(name))]
            if not named:
                hint = suggest(name, {c.label for each in comparisons for c in each.contenders})
                raise InputError(f"--baseline: no run is called {excerpt(name)}; {hint}")
            chosen = named[0]
        for each in comparisons:
            if not each.named(chosen.label):
                label = self.naming.name(chosen.label)
                each.warnings.append(f"There is no run of {label} to take differences from.")
        return chosen.label


def _side_by_side(runs: Sequence[Result], naming: Naming) -> Comparison:
    """No two configurations share a workload. The runs of a single one are shown seed by seed."""
    if len(grouping.configurations(runs)) > 1:
        return Comparison(runs, naming=naming)
    names = labels.label_runs(runs)
    apart = [Contender(name, [run]) for name, run in zip(names, runs, strict=True)]
    return Comparison(runs, naming=naming, contenders=apart)
