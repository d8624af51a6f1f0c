"""The report's charts of redundant jobs."""

from collections.abc import Iterator

from emulator.analysis.report.charts import Chart
from emulator.analysis.report.runs import ChartSet, Runs, of_kind


def charts(runs: Runs) -> Iterator[Chart]:
    if not runs.have("redundant"):
        return
    yield from runs.distribution(
        "redundant-slowdown",
        "Slowdown",
        "JCT over base duration",
        {"": lambda jobs: of_kind(jobs, "redundant").get("slowdown")},
        "×",
    )
    group = ("tasks", "Needed (tasks)")
    for key, title, value in (
        ("by-size", "Slowdown by job size", ("slowdown", "Mean slowdown", "×")),
        ("launched", "Redundancy by job size", ("launched_tasks", "Mean launched", "tasks")),
        ("waste", "Cancelled work", ("cancelled_cpu_seconds", "Mean per job", "core-seconds")),
    ):
        yield from runs.by_group(f"redundant-{key}", title, group, value, kind="redundant")


CHARTS = ChartSet("Redundant jobs", charts)
