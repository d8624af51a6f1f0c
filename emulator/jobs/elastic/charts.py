"""The report's charts of elastic jobs."""

from collections.abc import Iterator

from emulator.analysis.measures import SECONDS
from emulator.analysis.report.charts import Chart, Series
from emulator.analysis.report.runs import ChartSet, Runs, of_kind
from emulator.analysis.report.steps import Steps

_LARGEST = 4


def charts(runs: Runs) -> Iterator[Chart]:
    if not runs.have("elastic"):
        return
    group = ("application", "Application")
    for key, title, value in (
        ("elastic-jct", "JCT by application", ("jct", "Mean JCT", SECONDS)),
        ("elastic-restarts", "Restarts by application", ("restarts", "Mean", "restarts per job")),
    ):
        yield from runs.by_group(key, title, group, value, kind="elastic")
    yield from runs.distribution(
        "elastic-fairness",
        "Finish-time fairness",
        "JCT over JCT on a fair share",
        {"": lambda jobs: of_kind(jobs, "elastic").get("finish_time_fairness")},
        "×",
    )
    yield from _sizes(runs)


def _sizes(runs: Runs) -> Iterator[Chart]:
    """The same few jobs in every run."""
    largest = of_kind(runs.all[0].result.jobs, "elastic").nlargest(_LARGEST, "gpu_seconds")["id"]
    names = largest.tolist()[: _LARGEST if len(runs) == 1 else 1]
    series: list[Series] = []
    for run in runs:
        moves = run.result.allocations
        for index, name in enumerate(names):
            own = moves[moves["job"] == name]
            steps = Steps.of_changes(own["time"], own["gpus"].diff().fillna(own["gpus"]), run.end)
            label, colour = (
                (name, index) if len(runs) == 1 else (f"{run.label}: {name}", run.colour)
            )
            series.append(steps.series(label, runs.time_unit, colour, wide=True))
    if series:
        title = "GPUs of the largest job" + "s" * (len(names) > 1)
        yield Chart("elastic-sizes", title, runs.time_label, "Allocated (GPUs)", series)


CHARTS = ChartSet("Elastic training jobs", charts)
