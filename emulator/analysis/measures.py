"""The summary's figures: what each is called, its unit, and which way is better."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from emulator.analysis.reading import flatten, is_number
from emulator.analysis.sites import site_figures
from emulator.support.data import Data

SECONDS, SHARE = "s", "%"
GROUP_FIGURES = ("completed", "avg_jct", "avg_wait", "p95_wait")
_DEFAULT_FIGURES = ("avg_jct", "p95_jct", "avg_wait", "p95_wait", "makespan")
_GROUP_KEY = re.compile(r"(\w+)\[([^=]+)=(.*)]", re.DOTALL)
_RATIOS = ("slowdown", "bounded_slowdown", "finish_time_fairness")
_STATISTICS = {"avg": "mean", "p50": "median", "p95": "p95", "p99": "p99", "max": "max"}
_TIMES = {"jct": "JCT", "wait": "wait", "first_wait": "first wait", "response": "response"}
_OWN_FIGURES = (
    "deadline_met_share",
    "by_kind.inference.within_target",
    "by_kind.redundant.avg_slowdown",
    "by_kind.shared.cost",
    "by_kind.shared.missed_share",
    "energy_wh",
    "money",
    "goodput",
)
_OF_EVERY_KIND = ("jobs", "completed", "rejected", "makespan", "restarts", "utilisation")
_RESOURCES = {"gpu": "GPU", "cpu": "CPU", "mem": "memory", "bw": "bandwidth"}


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    unit: str = ""
    better: int = 0
    """-1 if lower is better, 1 if higher is, and 0 if neither."""

    def scale(self, size: float) -> tuple[str, float]:
        """The unit that suits values of about this size, and what to divide them by."""
        if self.unit == SECONDS:
            return ("ms", 1e-3) if 0 < abs(size) < 0.1 else time_unit(size)
        return self.unit, 0.01 if self.unit == SHARE else 1.0

    def show(self, value: float | None, size: float | None = None) -> str:
        """In the unit that suits `size`, unless the value is too small to read well in it."""
        if value is None:
            return "–"
        unit, divisor = self.scale(value if size is None else size)
        if 0 < abs(value) < 0.1 * divisor:
            unit, divisor = self.scale(value)
        return with_unit(number(value / divisor), unit)

    def column(self, values: Sequence[float | None]) -> list[str]:
        """Values in one unit, to be read against each other."""
        size = typical(values)
        return [self.show(value, size) for value in values]


def typical(values: Sequence[float | None]) -> float:
    """The size by which to choose one unit for these."""
    return statistics.median_high([abs(value) for value in values if value] or [0.0])


_OTHERS = {
    each.key: each
    for each in (
        Measure("makespan", "makespan", SECONDS, -1),
        Measure("completed", "completed", "", 1),
        Measure("restarts", "restarts", "", -1),
        Measure("goodput", "goodput", SHARE, 1),
        Measure("node_hours", "node-hours", "", -1),
        Measure("lost_time", "lost time", SECONDS, -1),
        Measure("energy_wh", "energy", "Wh", -1),
        Measure("money", "money", "", -1),
        Measure("cost", "cost", "", -1),
        Measure("priced_cost", "priced cost", "", -1),
        Measure("missed_share", "missed deadlines", SHARE, -1),
        Measure("deadline_met_share", "deadlines met", SHARE, 1),
        Measure("within_target", "requests on time", SHARE, 1),
        Measure("hit_rate", "cache hits", SHARE, 1),
    )
}


def measure(key: str) -> Measure:
    """Describe a dotted key of the summary, or the key of a group's figure."""
    figure, column, group = split_group_key(key)
    if column:
        return replace(measure(figure), key=key, label=f"{measure(figure).label}, {group}")
    if key.startswith("by_partition.") and key.endswith(".avg_first_wait"):
        partition = key.removeprefix("by_partition.").removesuffix(".avg_first_wait")
        return Measure(key, f"mean first wait, {partition}", SECONDS, -1)
    if key.startswith("by_kind.") and key.count(".") > 1:
        _, kind, inner = key.split(".", 2)
        found = measure(inner)
        every_kind_has_it = (
            inner.partition("_")[2] in ("jct", "wait") or inner.partition(".")[0] in _OF_EVERY_KIND
        )
        label = f"{kind} {found.label}" if every_kind_has_it else found.label
        return Measure(key, label, found.unit, found.better)
    statistic, _, quantity = key.partition("_")
    if statistic in _STATISTICS:
        label = f"{_STATISTICS[statistic]} {_TIMES.get(quantity, quantity.replace('_', ' '))}"
        if quantity in _TIMES:
            return Measure(key, label, SECONDS, -1)
        return Measure(key, label, "", -(quantity in _RATIOS))
    if key.startswith("utilisation."):
        return Measure(key, f"{resource_name(key.partition('.')[2])} utilisation", SHARE)
    return _OTHERS.get(key) or Measure(key, key.replace("_", " "))


def group_key(figure: str, column: str, group: str) -> str:
    return f"{figure}[{column}={group}]"


def split_group_key(key: str) -> tuple[str, str, str]:
    """The figure, the column and its value. The last two are empty for a figure of all jobs."""
    found = _GROUP_KEY.fullmatch(key)
    return (found[1], found[2], found[3]) if found else (key, "", "")


def default_figures(summaries: list[Data]) -> list[str]:
    usual = site_figures(summaries) or _DEFAULT_FIGURES
    return [*usual, *main_utilisation(summaries), *own_figures(summaries)]


def figures_of(summary: Data) -> dict[str, float | None]:
    """Every number in a summary, by dotted key. None is a figure that has no value."""
    return {
        key: value
        for key, value in flatten(summary).items()
        if (value is None or is_number(value))
        and key not in ("format", "seed", "trace_hash", "scheduler", "reason")
    }


def main_utilisation(summaries: list[Data]) -> list[str]:
    """The key of the first resource that these runs use, if they use any."""
    used = (r for r in _RESOURCES if any(s.get("utilisation", {}).get(r) for s in summaries))
    return [f"utilisation.{resource}" for resource in used][:1]


def own_figures(summaries: list[Data]) -> list[str]:
    """The keys by which these runs' job kinds and services are usually judged."""
    known = {key for s in summaries for key, value in figures_of(s).items() if value is not None}
    if "by_kind.shared.missed_share" in known:
        known.discard("deadline_met_share")  # It would say the same twice.
    kinds = sorted({kind for summary in summaries for kind in summary.get("by_kind", ())})
    each_kind = [f"by_kind.{kind}.avg_jct" for kind in kinds if len(kinds) > 1]
    return [key for key in (*each_kind, *_OWN_FIGURES) if key in known]


def resource_name(resource: str) -> str:
    return _RESOURCES.get(resource, resource)


def time_unit(seconds: float) -> tuple[str, float]:
    for unit, length, from_count in (("d", 86400, 4), ("h", 3600, 2), ("min", 60, 2)):
        if abs(seconds) >= length * from_count:
            return unit, length
    return "s", 1.0


def number(value: float) -> str:
    """Three significant digits, or all of the whole part."""
    if value == int(value) or abs(value) >= 100:
        return f"{value + 0.0:,.0f}"
    if abs(value) < 1e-4:
        return f"{value:.2g}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}"


def capitalised(label: str) -> str:
    """Leaves the rest as it is, and a percentile too."""
    return label if label[1:2].isdigit() else label[:1].upper() + label[1:]


def with_unit(text: str, unit: str) -> str:
    return text + unit if unit in ("", SHARE) else f"{text} {unit}"


def clock(seconds: float) -> str:
    """An emulated time, as in `2d 03:15:00`."""
    days, rest = divmod(int(seconds), 86400)
    time = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    return f"{days}d {time}" if days else time
