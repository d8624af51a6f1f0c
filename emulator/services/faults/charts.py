"""The report's charts of faults."""

from collections.abc import Iterator

from emulator.analysis.report.charts import Chart
from emulator.analysis.report.nodes import node_spans
from emulator.analysis.report.runs import ChartSet, Run, Runs
from emulator.analysis.report.steps import Steps
from emulator.cluster.nodes import DOWN, DRAINING


def charts(runs: Runs) -> Iterator[Chart]:
    if any("faults" in run.result.params for run in runs):
        yield from runs.over_time(
            "faults-nodes", "Nodes down or draining", "Out (nodes)", {"": _out}
        )
        lost = {"": lambda jobs: jobs.get("lost_time")}
        yield from runs.distribution("faults-lost", "Work lost in crashes", "Run time lost", lost)


def _out(run: Run) -> Steps:
    spans = list(node_spans(run.history, lambda node: node["state"] in (DOWN, DRAINING)))
    times = [span.start for span in spans] + [span.end for span in spans]
    return Steps.of_changes(times, [1] * len(spans) + [-1] * len(spans), run.history.end)


CHARTS = ChartSet("Faults", charts)
