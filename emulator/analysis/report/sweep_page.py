"""The report on a sweep, from its runs' summaries."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from emulator.analysis import reading
from emulator.analysis.compare.intervals import over_seeds
from emulator.analysis.labels import shown
from emulator.analysis.measures import (
    Measure,
    capitalised,
    figures_of,
    main_utilisation,
    measure,
    own_figures,
)
from emulator.analysis.report.charts import Chart, Series
from emulator.analysis.report.page import Page, Section
from emulator.analysis.sweep.folder import RESULTS, PointResult, read_sweep
from emulator.analysis.tables import ResultTable
from emulator.outputs.folder import PARAMS
from emulator.support.units import plural

_MOST_SERIES, _MOST_ROWS = 24, 2000


def sweep_page(folder: Path) -> Page:
    sweep, rows = read_sweep(folder)
    keys, done = sweep["keys"], [row for row in rows if not row.error and row.summary]
    wanted = ["avg_jct", "p95_jct", "avg_wait", "p95_wait", "makespan", *sweep.get("targets", ())]
    summaries = [row.summary for row in done]
    wanted += main_utilisation(summaries) + own_figures(summaries)
    charts = [_chart(measure(key), keys, done) for key in dict.fromkeys(wanted)] if done else []
    table = sweep_table(keys, rows[:_MOST_ROWS])
    table.notes.append(f"{RESULTS} has every run and every figure.")
    listings = {
        f"{PARAMS} of {r.run}": reading.read_text(folder / r.run / PARAMS) for r in done[:1]
    }
    sections = [
        Section("Figures", [chart for chart in charts if chart.series]),
        Section("Runs", tables={"Each run": table}),
        Section("Params", listings=listings),
    ]
    warnings = []
    if failed := len(rows) - len(done):
        warnings.append(f"{plural(failed, 'run')} failed, and the charts leave them out.")
    if short := sum(row.summary["completed"] < row.summary["jobs"] for row in done):
        warnings.append(
            f"Times count only completed jobs, and {plural(short, 'run')} left some undone."
        )
    subtitle = f"{plural(len(rows), 'run')} over {', '.join(keys)}"
    title = f"{folder.resolve().name}: a sweep"
    return Page(title, subtitle, sections, findings=sweep.get("findings", []), warnings=warnings)


def sweep_table(keys: Sequence[str], rows: Sequence[PointResult]) -> ResultTable:
    figures = [{} if row.error else figures_of(row.summary) for row in rows]
    wanted = ["completed", "avg_jct", "p95_wait", *main_utilisation([r.summary for r in rows])]
    columns = [[_named(row, key) for row in rows] for key in keys]
    columns += [measure(key).column([each.get(key) for each in figures]) for key in wanted]
    header = [*(key.rpartition(".")[2] for key in keys), *(measure(key).label for key in wanted)]
    align = "l" * len(keys) + "r" * len(wanted)
    if any(row.error for row in rows):
        header, align = [*header, "error"], align + "l"
        columns.append([row.error for row in rows])
    table = ResultTable(header, [list(row) for row in zip(*columns, strict=True)], align)
    if "scheduler.policy" in keys and any(row.summary.get("oracle") for row in rows):
        table.notes.append("* An oracle.")
    return table


def _named(row: PointResult, key: str) -> str:
    return shown(row.values[key]) + "*" * bool(
        key == "scheduler.policy" and row.summary.get("oracle")
    )


def _chart(figure: Measure, keys: Sequence[str], rows: Sequence[PointResult]) -> Chart:
    """Across goes the numeric key with the most values; seeds are averaged."""
    others = [key for key in keys if key != "seed"] or ["seed"]
    numeric = [key for key in others if all(reading.is_number(row.values[key]) for row in rows)]
    across = max(numeric or others, key=lambda key: len({repr(row.values[key]) for row in rows}))
    others.remove(across)
    samples: dict[str, dict[float | str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if (value := figures_of(row.summary).get(figure.key)) is not None:
            name = ", ".join(
                f"{key.rpartition('.')[2]}=" * (key != "scheduler.policy") + _named(row, key)
                for key in others
            )
            x = row.values[across] if numeric else _named(row, across)
            samples[name or figure.label][x].append(value)
    everything = [abs(v) for points in samples.values() for each in points.values() for v in each]
    unit, divisor = figure.scale(max(everything, default=0))
    series = []
    for index, (name, points) in enumerate(list(samples.items())[:_MOST_SERIES]):
        xs = sorted(points) if numeric else list(points)
        means = [statistics.fmean(points[x]) / divisor for x in xs]
        intervals = [over_seeds(points[x]) for x in xs]
        reach = [(each.high - each.low) / 2 / divisor if each else None for each in intervals]
        series.append(Series(name, xs, means, "line" if numeric else "bars", index))  # type: ignore[arg-type]
        series[-1].reach = reach if any(reach) else None
    notes = ["Means over seeds, with 95% intervals."] * any(each.reach for each in series)
    notes += [f"The first {_MOST_SERIES} of {len(samples)} lines."] * (len(samples) > _MOST_SERIES)
    title = capitalised(figure.label)
    y_label = f"{title} ({unit})" if unit else title
    return Chart(figure.key.replace(".", "-"), title, across, y_label, series, note=" ".join(notes))
