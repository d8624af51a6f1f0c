from collections.abc import Iterator

from emulator.analysis.report.charts import Chart
from emulator.analysis.report.runs import Runs

TITLE = "Power and money"


def charts(runs: Runs) -> Iterator[Chart]:
    yield from runs.over_time("power", "Power", "Draw (W)", {"": "watts"})
    yield from runs.over_time(
        "money", "Money spent", "So far (currency of the prices)", {"": "money"}
    )
