"""The report's charts of power and money."""

from collections.abc import Iterator

from emulator.analysis.report.charts import Chart
from emulator.analysis.report.runs import ChartSet, Runs


def charts(runs: Runs) -> Iterator[Chart]:
    yield from runs.over_time("power", "Power", "Draw (W)", {"": "watts"})
    yield from runs.over_time(
        "money", "Money spent", "So far (currency of the prices)", {"": "money"}
    )


CHARTS = ChartSet("Power and money", charts)
