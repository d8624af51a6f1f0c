"""A Slurm site's section of the report: who waits how long, really and under a what-if."""

from collections.abc import Iterator
from statistics import fmean

import pandas as pd

from emulator.analysis.compare import jitter
from emulator.analysis.compare.grouping import seed_of
from emulator.analysis.labels import workload_differences
from emulator.analysis.measures import capitalised, measure, number, time_unit
from emulator.analysis.report.charts import Chart, Series
from emulator.analysis.report.page import Section
from emulator.analysis.report.runs import Run, Runs
from emulator.analysis.report.steps import rounded
from emulator.analysis.results import Result
from emulator.analysis.sites import GROUPS, first_waits
from emulator.analysis.tables import ResultTable
from emulator.slurm.trust import far_from_history, is_replay

_MOST_ROWS, _MOST_BARS = 30, 12
_SECONDS = measure("avg_wait")


def site_warnings(runs: Runs) -> list[str]:
    summaries = [run.result.summary for run in runs if "site" in run.result.summary]
    keys = dict.fromkeys(key for summary in summaries for key in summary["site"]["not_modelled"])
    warnings = [" ".join(far) for summary in summaries if (far := far_from_history(summary))][:1]
    return warnings + [f"These Slurm settings are not modelled: {', '.join(keys)}."] * bool(keys)


def site_waits(runs: Runs) -> Section:
    """The first run is set beside history, and each other beside the first."""
    section = Section("Waits at the site")
    if not all("slurm" in run.result.params for run in runs):
        return section
    baseline, *others = runs
    before = [first_waits(result) for result in _seeds(baseline)]
    if any(waits.empty for waits in before):
        return section
    section.text = "A wait runs from a job's first submission to its first start."
    _add_history(section, pd.concat(before), baseline, len(runs))
    for other in others:
        if not workload_differences([baseline.result, other.result]):
            caption = f"Who gains and who loses under {other.label}, against {baseline.label}"
            section.tables[caption] = _gains(baseline, other)
    return section


def _seeds(run: Run) -> list[Result]:
    return [run.result, *run.others]


def _add_history(section: Section, waits: pd.DataFrame, run: Run, real_colour: int) -> None:
    """Means are over all the run's seeds."""
    summary = run.result.summary
    if known := bool(waits["real"].notna().any()):
        waits = waits.dropna(subset="real")
        if not is_replay(summary):
            section.text += (
                " This run is no plain replay, so its difference from history is the change and the"
                " model's own error together. Report it beside a plain replay to tell them apart."
            )
    colours = {"wait": run.colour, "real": real_colour} if known else {"wait": run.colour}
    for key, noun in GROUPS.items():
        groups = waits.groupby(key, observed=True)
        means = groups[["real", "wait"]].mean().assign(jobs=groups.size() / len(_seeds(run)))
        if len(means) < 2 and key != "partition":
            continue
        shown = _busiest(means, _MOST_ROWS)
        rows = [
            [str(name), number(round(jobs)), *(_beside(real, wait) if known else [_show(wait)])]
            for name, real, wait, jobs in shown.itertuples()
        ]
        waited = ["Real", "Emulated", "Difference"] if known else ["Emulated"]
        header = [capitalised(noun), "Jobs", *waited]
        notes = [f"The {len(shown)} of {len(means):,} that have the most jobs."]
        table = ResultTable(header, rows, "lrrrr"[: len(header)], notes * (len(shown) < len(means)))
        section.tables[f"Mean wait by {noun} under {run.label}"] = table
        section.charts.append(_bars(key, _busiest(means, _MOST_BARS), colours))


def _busiest(means: pd.DataFrame, count: int) -> pd.DataFrame:
    return means[means.index.isin(means.nlargest(count, "jobs").index)]


def _bars(key: str, means: pd.DataFrame, colours: dict[str, int]) -> Chart:
    unit, divisor = time_unit(means[["real", "wait"]].max().max())
    labels = {"wait": "emulated", "real": "real"}
    names = [str(name) for name in means.index]
    series = [
        Series(labels[column], names, rounded(means[column].to_numpy() / divisor), "bars", colour)
        for column, colour in colours.items()
    ]
    noun = GROUPS[key]
    return Chart(f"site-{key}", f"Wait by {noun}", capitalised(noun), f"Mean wait ({unit})", series)


def _show(seconds: float, size: float | None = None, *, signed: bool = False) -> str:
    return "+" * (signed and seconds > 0) + _SECONDS.show(seconds, size)


def _beside(before: float, after: float) -> list[str]:
    size = max(before, after)
    return [_show(before, size), _show(after, size), _show(after - before, size, signed=True)]


def _gains(baseline: Run, other: Run) -> ResultTable:
    sides = [{seed_of(result): result for result in _seeds(run)} for run in (baseline, other)]
    shared = [seed for seed in sides[0] if seed in sides[1]]
    before, after = ([side[seed] for seed in shared or list(side)[:1]] for side in sides)
    waits = [[first_waits(result) for result in side] for side in (before, after)]
    rows = [row for key in GROUPS for row in _gain_rows(key, *waits)]
    header = ["By", "Group", "Before", "After", "Difference", "95% interval", "Verdict"]
    if not jitter.is_jittered(
        [*before, *after]
    ):  # `emulator compare` knows which other seeds count as replicates
        return ResultTable(header[:5], [row[:5] for row in rows], "llrrr")
    return ResultTable(header, rows, "llrrrrl", [jitter.method(len(before))])


def _gain_rows(
    key: str, before: list[pd.DataFrame], after: list[pd.DataFrame]
) -> Iterator[list[str]]:
    """From the largest gain to the largest loss. Of many groups, those that change the most.

    Each list has a table of first waits for each seed.
    """
    was, now = (
        pd.concat(
            [each.groupby(key, observed=True)["wait"].mean() for each in side], axis=1
        ).dropna()
        for side in (before, after)
    )
    changes = (now.mean(axis=1) - was.mean(axis=1)).dropna()
    if len(changes) < 2 and key != "partition":
        return
    for name in changes[changes.abs().nlargest(_MOST_ROWS).index].sort_values().index:
        old, new = (side.loc[name].to_numpy(float).tolist() for side in (was, now))
        means = fmean(old), fmean(new)
        ends, verdict = "", ""
        if interval := jitter.difference(new, old):
            ends = " to ".join(_show(end, max(means), signed=True) for end in interval)
            verdict = ("noise", "loses", "gains")[interval.sign] if any(interval) else "same"
        yield [GROUPS[key], str(name), *_beside(*means), ends, verdict]
