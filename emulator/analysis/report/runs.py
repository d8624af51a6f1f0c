"""The runs of one report, and the sorts of chart that overlay them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from emulator.analysis.compare.grouping import configurations
from emulator.analysis.history import History
from emulator.analysis.job_figures import measured_jobs
from emulator.analysis.labels import label_runs
from emulator.analysis.measures import SECONDS, time_unit
from emulator.analysis.naming import Naming
from emulator.analysis.report.charts import Chart, Series
from emulator.analysis.report.steps import Floats, Steps, rounded
from emulator.analysis.results import Result
from emulator.engine.lifecycle import COMPLETED

MOST_RUNS = 24
_MOST_POINTS = 1000
_MOST_GROUPS = 15
_AGGREGATED = "Lines are means over equal stretches of time; shading reaches each one's peak."

Jobs = pd.DataFrame


@dataclass
class Run:
    result: Result
    label: str
    colour: int
    others: list[Result] = field(default_factory=list)
    """The same configuration under further seeds."""

    @cached_property
    def pooled(self) -> Jobs:
        """The jobs that the summaries' times cover, of all its seeds."""
        return pd.concat(map(measured_jobs, (self.result, *self.others)), ignore_index=True)

    @cached_property
    def all_jobs(self) -> Jobs:
        """Of all its seeds, however they ended."""
        return pd.concat([run.jobs for run in (self.result, *self.others)], ignore_index=True)

    @cached_property
    def history(self) -> History:
        return History(self.result)

    @cached_property
    def completed(self) -> Jobs:
        jobs = self.result.jobs
        return jobs[jobs["status"] == COMPLETED]

    @cached_property
    def end(self) -> float:
        times = [*self.result.stats["time"].tail(1), *self.result.allocations["time"].tail(1)]
        return float(max(times, default=0.0))

    def slots(self, column: str, factor: float = 1.0) -> Steps | None:
        """A key of `exp-stats.txt`. A list counts as its mean, and -1 as no value."""
        stats = self.result.stats
        if column not in stats:
            return None
        values = stats[column]
        if values.dtype.kind == "O":
            values = values.map(lambda v: (np.mean(v) if v else 0.0) if isinstance(v, list) else v)
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
        return Steps.of_slots(stats["time"], np.where(numbers == -1, np.nan, numbers) * factor)


class Runs:
    """Each method gives one chart, or none if no run has anything to show in it."""

    def __init__(
        self, results: Sequence[Result], naming: Naming | None = None, *, pool_all: bool = False
    ) -> None:
        """Seeds are pooled, unless they are all that the runs differ in and `pool_all` is off."""
        results = [result.recorded for result in results]
        groups, ignoring = configurations(results), ["seed"]
        if len(groups) == 1 and not pool_all:
            groups, ignoring = [[result] for result in results], []
        groups = [sorted(group, key=lambda run: run.summary.get("seed", 0)) for group in groups]
        labels = map((naming or Naming()).name, label_runs([each[0] for each in groups], ignoring))
        self.all = [
            Run(first, label, colour, others)
            for colour, (label, (first, *others)) in enumerate(zip(labels, groups, strict=True))
        ]
        self.seeds = max(map(len, groups))

    @property
    def time_unit(self) -> float:
        return time_unit(max(run.end for run in self))[1]

    @property
    def time_label(self) -> str:
        return f"Time ({time_unit(max(run.end for run in self))[0]})"

    def __iter__(self) -> Iterator[Run]:
        return iter(self.all)

    def __len__(self) -> int:
        return len(self.all)

    def have(self, kind: str) -> bool:
        """A run of Optimus itself has no list of kinds, and only `ps` jobs."""
        return any(kind in run.result.about.get("kinds", ["ps"]) for run in self)

    def over_time(
        self,
        key: str,
        title: str,
        y_label: str,
        lines: Mapping[str, str | Callable[[Run], Steps | None]],
        *,
        note: str = "",
        wide: bool = False,
        y_top: float | None = None,
    ) -> list[Chart]:
        """`lines` has, by name, a key of `exp-stats.txt` or a function."""
        series = []
        for run in self:
            for index, (name, source) in enumerate(lines.items()):
                steps = run.slots(source) if isinstance(source, str) else source(run)
                if steps is not None and not np.isnan(steps.values).all():
                    label, colour, dash = self._look(run, name, index, len(lines))
                    series.append(steps.series(label, self.time_unit, colour, dash, wide=wide))
        if any(each.peak for each in series):
            note = f"{note} {_AGGREGATED}".strip()
        chart = Chart(
            key, title, self.time_label, y_label, series, y_top=y_top, note=note, wide=wide
        )
        return [chart] if series else []

    def distribution(
        self,
        key: str,
        title: str,
        quantity: str,
        curves: Mapping[str, Callable[[Jobs], "pd.Series[float] | None"]],
        unit: str = SECONDS,
        note: str = "",
        *,
        all_jobs: bool = False,
    ) -> list[Chart]:
        """Cumulative, over completed jobs or `all_jobs`."""
        found = []
        for run in self:
            for index, (name, select) in enumerate(curves.items()):
                values = select(run.all_jobs if all_jobs else run.pooled)
                if values is not None and len(ordered := np.sort(values.dropna().to_numpy(float))):
                    found.append((self._look(run, name, index, len(curves)), ordered))
        if not any(values.any() for _, values in found):
            return []
        everything = np.concatenate([values for _, values in found])
        positive = everything[everything > 0]
        typical = float(np.median(positive)) if len(positive) else 0.0
        log_x = bool(everything.max() > 20 * typical > 0 and everything.min() > -1e-3)
        divisor = 1.0
        if unit == SECONDS:
            unit, divisor = time_unit(typical if log_x else abs(everything).max())
        has_zeros = len(positive) < len(everything)
        # Zero has no place on a log axis, and the very smallest values would only stretch it.
        floor = np.percentile(positive, 2 * has_zeros) / divisor if log_x else -np.inf
        series = []
        for (label, colour, dash), ordered in found:
            x, y = _cumulative(np.asarray(ordered / divisor, float))
            x = np.maximum(x, floor)
            series.append(Series(label, rounded(x), rounded(y), "step", colour, dash))
        if log_x and has_zeros:
            note = f"{note} A curve starts at the share of jobs at or near zero.".strip()
        if self.seeds > 1:
            note = f"{note} Each curve pools the jobs of its seeds.".strip()
        x_label = f"{quantity} ({unit})"
        y_label = "Jobs with at most this (%)"
        return [Chart(key, title, x_label, y_label, series, log_x, y_top=100, note=note)]

    def by_group(
        self,
        key: str,
        title: str,
        group: tuple[str, str],
        value: tuple[str, str, str],
        *,
        kind: str | None = None,
        total: bool = False,
        factor: float = 1.0,
    ) -> list[Chart]:
        """Bars of the mean, or `total`, over completed jobs.

        `group` is a column and its label; `value` is a column, its label and its unit.
        """
        (by, x_label), (column, quantity, unit) = group, value
        tables = {}
        for run in self:
            jobs = run.completed if total else run.pooled
            jobs = jobs if kind is None else of_kind(jobs, kind)
            if by in jobs and column in jobs and len(jobs := jobs.dropna(subset=[by, column])):
                tables[run.colour] = jobs.groupby(by)[column].agg(["size", "mean", "sum"])
        if not any(table["sum"].any() for table in tables.values()):
            return []
        sizes = pd.concat(tables.values())["size"].groupby(level=0).sum()
        groups = sizes.nlargest(_MOST_GROUPS).sort_index().index
        heights = {
            n: t["sum" if total else "mean"].reindex(groups) * factor for n, t in tables.items()
        }
        divisor = 1.0
        if unit == SECONDS:
            unit, divisor = time_unit(pd.concat(heights.values()).max())
        names = [
            f"{name:g}" if isinstance(name, float) else str(name) or "(none)" for name in groups
        ]
        series = [
            Series(self.all[n].label, names, _with_gaps(bars.to_numpy() / divisor), "bars", n)
            for n, bars in heights.items()
        ]
        note = f"The {len(groups)} of {len(sizes):,} that have the most jobs." * (
            len(sizes) > len(groups)
        )
        return [Chart(key, title, x_label, f"{quantity} ({unit})", series, note=note)]

    def _look(self, run: Run, name: str, index: int, count: int) -> tuple[str, int, int]:
        """A line's name, colour and dash. With several runs, colour stands for the run."""
        if count == 1:
            return run.label, run.colour, 0
        return (name, index, 0) if len(self) == 1 else (f"{run.label}: {name}", run.colour, index)


def of_kind(jobs: Jobs, kind: str) -> Jobs:
    return jobs[jobs["kind"] == kind]


def _cumulative(ordered: Floats) -> tuple[Floats, Floats]:
    """Points that lie on the exact curve. Thinning keeps the tail dense, and the extremes."""
    count = len(ordered)
    ranks = np.arange(count)
    if count > _MOST_POINTS:
        tail = count - np.geomspace(1, count, _MOST_POINTS // 5)
        even = np.linspace(0, count - 1, _MOST_POINTS * 4 // 5)
        ranks = np.append(even, tail).round().astype(int).clip(0, count - 1)
    x = np.unique(ordered[ranks])
    y = np.searchsorted(ordered, x, side="right") * 100 / count
    return np.append(x[0], x), np.append(0.0, y)


def _with_gaps(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in rounded(values)]


@dataclass(frozen=True)
class ChartSet:
    """A section of the report that a kind or a service adds."""

    title: str
    charts: Callable[[Runs], Iterator[Chart]]
    """Gives none for runs that lack its records."""
