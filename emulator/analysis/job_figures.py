"""Figures that come from a run's jobs: each job's value, and the figures of groups of jobs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from emulator.analysis.measures import GROUP_FIGURES, group_key, split_group_key
from emulator.analysis.results import Result
from emulator.engine.lifecycle import COMPLETED
from emulator.support.errors import InputError, excerpt, suggest

if TYPE_CHECKING:
    import pandas as pd

_MEANS = ("avg_jct", "avg_wait", "avg_slowdown", "avg_bounded_slowdown")
_MOST_GROUPS = 50


def measured_jobs(run: Result) -> "pd.DataFrame":
    """The jobs that the summary's times cover: completed, and submitted within `[measure]`."""
    jobs = run.jobs[run.jobs["status"] == COMPLETED]
    if window := run.about.get("measured"):
        end = window["start"] + (window["length"] or float("inf"))
        return jobs[jobs["submitted"].between(window["start"], end, inclusive="left")]
    return jobs


def job_values(run: Result, key: str) -> "pd.Series[float] | None":
    """For a figure that is a mean over jobs, each job's value, in order of submission."""
    figure, column, group = split_group_key(key)
    if figure not in _MEANS or (name := figure.removeprefix("avg_")) not in run.jobs:
        return None
    jobs = measured_jobs(run)
    if column:
        jobs = jobs[_groups(jobs, column) == group]
    return jobs.set_index(["submitted", "id"])[name].dropna().sort_index()


def add_group_figures(runs: Sequence[Result], column: str) -> list[str]:
    """Give each run the figures of its jobs by a column of `jobs.csv`. Returns their keys."""
    for run in runs:
        if column not in run.jobs:
            hint = suggest(column, run.jobs.columns) + " (trace.keep adds a trace's own)"
            raise InputError(f"--by: {run.folder} has no column {excerpt(column)}; {hint}")
    names = sorted({name for run in runs for name in _groups(run.jobs, column)})
    if len(names) > _MOST_GROUPS:
        raise InputError(
            f"--by {column}: it has {len(names):,} values; the limit is {_MOST_GROUPS}"
        )
    for run in runs:
        jobs = measured_jobs(run)
        groups = _groups(jobs, column)
        for name in names:
            own = jobs[groups == name]
            times = own["jct"].mean(), own["wait"].mean(), own["wait"].quantile(0.95)
            values = (len(own), *(float(time) if len(own) else None for time in times))
            for figure, value in zip(GROUP_FIGURES, values, strict=True):
                run.figures[group_key(figure, column, name)] = value
    return [group_key(figure, column, name) for name in names for figure in GROUP_FIGURES]


def _groups(jobs: "pd.DataFrame", column: str) -> "pd.Series[str]":
    def name(value: object) -> str:
        return f"{value:.12g}" if isinstance(value, float) else str(value) or "(none)"

    return jobs[column].astype(object).where(jobs[column].notna(), "").map(name)
