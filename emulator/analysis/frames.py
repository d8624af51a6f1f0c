"""Sweeps, comparisons and charts as DataFrames."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from emulator.analysis.report.charts import Chart, Figure
from emulator.analysis.sweep.folder import read_sweep, result_records
from emulator.analysis.tables import ResultTable

_CHART_COLUMNS = ("chart", "series", "x", "y", "reach", "x_label", "y_label")


class ComparisonFrame(pd.DataFrame):
    """What `compare` returns: the columns of `emulator compare --format csv`."""

    _metadata = ["table"]
    table: ResultTable
    """The table for a paper, with `text()`, `markdown()`, `latex()` and `notes`."""


def sweep_frame(folder: Path) -> pd.DataFrame:
    sweep, rows = read_sweep(folder)
    frame = pd.DataFrame(result_records(sweep["keys"], rows))
    frame.attrs = {"folder": str(folder.resolve()), "findings": sweep.get("findings", [])}
    return frame


def chart_frame(charts: Iterable[Figure]) -> pd.DataFrame:
    """`reach` is half the width of a point's confidence interval."""
    rows = [
        (chart.key, series.name, *point, chart.x_label, chart.y_label)
        for chart in charts
        if isinstance(chart, Chart)
        for series in chart.series
        for point in zip(series.x, series.y, series.reach or [None] * len(series.x), strict=False)
    ]
    return pd.DataFrame(rows, columns=list(_CHART_COLUMNS))
