"""The report's charts of shared tasks."""

from collections.abc import Iterator

from emulator.analysis.measures import SECONDS
from emulator.analysis.report.charts import Chart
from emulator.analysis.report.runs import ChartSet, Runs


def charts(runs: Runs) -> Iterator[Chart]:
    if not runs.have("shared"):
        return
    note = "Energy and delay, each weighted and normalised."
    cost = {"": "shared_cost"}
    yield from runs.over_time("shared-cost", "Cost", "Cost (per slot)", cost, note=note)
    effort = {"": "effort"}
    yield from runs.over_time("shared-effort", "Scheduling effort", "Effort (per slot)", effort)
    group = ("application", "Application")
    response, missed = ("jct", "Mean response", SECONDS), ("missed_deadline", "Missed", "%")
    yield from runs.by_group("shared-response", "Response time", group, response, kind="shared")
    yield from runs.by_group(
        "shared-missed", "Missed deadlines", group, missed, kind="shared", factor=100
    )


CHARTS = ChartSet("Tasks on shared hosts", charts)
