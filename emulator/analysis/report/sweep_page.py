"""The report on a sweep: its figures against the varied keys, and its pooled distributions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from emulator.analysis import reading
from emulator.analysis.compare import grouping
from emulator.analysis.compare.comparison import Contender
from emulator.analysis.compare.evaluation import Evaluation
from emulator.analysis.compare.render import as_table
from emulator.analysis.labels import shown
from emulator.analysis.measures import Measure, capitalised, default_figures, main_utilisation
from emulator.analysis.naming import Naming
from emulator.analysis.report.charts import Chart, Series
from emulator.analysis.report.page import Page, Section
from emulator.analysis.report.runs import MOST_RUNS, Runs
from emulator.analysis.report.site import site_waits, site_warnings
from emulator.analysis.results import Result
from emulator.analysis.sites import site_figures
from emulator.analysis.sources import Sources
from emulator.analysis.sweep.folder import REPORT, RESULTS, PointResult, read_sweep
from emulator.analysis.tables import ResultTable
from emulator.analysis.writing import write
from emulator.outputs.folder import PARAMS
from emulator.support.units import plural

_POLICY = "scheduler.policy"
_MOST_ROWS, _MOST_WORKLOADS, _MOST_POOLED_JOBS = 2000, 12, 5_000_000

Done = list[tuple[PointResult, Result]]


def write_sweep_report(folder: Path) -> None:
    sources = Sources.open([folder])
    write(folder / REPORT, sweep_page(folder, sources.runs, sources.naming(None)).html())


def sweep_page(folder: Path, runs: Sequence[Result], naming: Naming) -> Page:
    """`runs` are those of the sweep that it should show."""
    sweep, rows = read_sweep(folder)
    by_name = {run.folder.name: run for run in runs}
    keys, done = sweep["keys"], [(row, by_name[row.run]) for row in rows if row.run in by_name]
    summaries = [run.summary for run in runs]
    wanted = [*default_figures(summaries), *sweep.get("targets", ()), *naming.metrics]
    measures = [naming.measure(key) for key in dict.fromkeys(wanted)] if done else []
    charts = [_chart(figure, keys, done, naming) for figure in measures]
    table = sweep_table(keys, rows[:_MOST_ROWS], naming)
    table.notes.append(f"{RESULTS} has every run and every figure.")
    listings = {
        f"{PARAMS} of {r.folder.name}": reading.read_text(r.folder / PARAMS) for r in runs[:1]
    }
    sections = [
        Section("Figures", [chart for chart in charts if chart.series]),
        *_by_workload(keys, runs, naming),
        Section("Runs", tables={"Each run": table}),
        Section("Params", listings=listings),
    ]
    warnings = []
    if site_figures(summaries) and len(pooled := Runs(runs, naming, pool_all=True)) <= MOST_RUNS:
        sections.insert(1, site_waits(pooled))
        warnings += site_warnings(pooled)
    if failed := sum(bool(row.error or not row.summary) for row in rows):
        warnings.append(f"{plural(failed, 'run')} failed, and the charts leave them out.")
    if short := sum(summary["completed"] < summary["jobs"] for summary in summaries):
        warnings.append(
            f"Times count only completed jobs, and {plural(short, 'run')} left some undone."
        )
    subtitle = f"{plural(len(rows), 'run')} over {', '.join(keys)}"
    title = f"{folder.resolve().name}: a sweep"
    return Page(title, subtitle, sections, findings=sweep.get("findings", []), warnings=warnings)


def sweep_table(keys: Sequence[str], rows: Sequence[PointResult], naming: Naming) -> ResultTable:
    figures = [{} if row.error else row.figures for row in rows]
    summaries = [row.summary for row in rows if not row.error]
    times = site_figures(summaries)[:2] or ["avg_jct", "p95_wait"]
    wanted = ["completed", *times, *main_utilisation(summaries)]
    wanted += [key for key in naming.metrics if any(key in each for each in figures)]
    measures = [naming.measure(key) for key in wanted]
    columns = [[_named(row, key, naming) for row in rows] for key in keys]
    columns += [figure.column([each.get(figure.key) for each in figures]) for figure in measures]
    header = [*map(naming.key, keys), *(figure.label for figure in measures)]
    align = "l" * len(keys) + "r" * len(wanted)
    if any(row.error for row in rows):
        header, align = [*header, "error"], align + "l"
        columns.append([row.error for row in rows])
    table = ResultTable(header, [list(row) for row in zip(*columns, strict=True)], align)
    if _POLICY in keys and any(row.summary.get("oracle") for row in rows):
        table.notes.append("* An oracle.")
    return table


def _named(row: PointResult, key: str, naming: Naming) -> str:
    oracle = key == _POLICY and row.summary.get("oracle")
    return naming.name(shown(row.values[key])) + "*" * bool(oracle)


def _by_workload(keys: Sequence[str], runs: Sequence[Result], naming: Naming) -> Iterator[Section]:
    """The policies' differences, and a distribution of JCT for each workload."""
    configurations = grouping.configurations(runs)
    found = grouping.conditions(configurations) if runs else []
    groups = [each.runs for each in found]
    values = [each.values for each in found]
    names = list(zip(naming.settings(values), Naming().settings(values), strict=True))
    widest = max((len(each.configurations) for each in found), default=0)
    if widest == 1:  # Each workload is then a curve of one chart.
        groups, names, widest = [list(runs)], [("", "")], len(configurations)
    elif _POLICY in keys and 0 < len(found) <= _MOST_WORKLOADS and widest <= MOST_RUNS:
        evaluation = Evaluation(runs, naming=naming)
        table = as_table(evaluation)
        table.notes += evaluation.warnings
        yield Section("Comparison", tables={"Differences": table})
    section = Section("Completion times")
    jobs = sum(run.summary["jobs"] for run in runs)
    if len(groups) > _MOST_WORKLOADS or widest > MOST_RUNS or jobs > _MOST_POOLED_JOBS:
        section.text = "This sweep is too large to draw them all. Report on some of its runs."
        groups = []
    for (name, plain), group in zip(names, groups, strict=False):
        slug = re.sub(r"[^\w.]+", "-", plain, flags=re.ASCII).strip("-").replace(".", "_")
        key = f"jct-{slug}" if name else "jct"
        if any(chart.key == key for chart in section.charts):
            key += f"-{len(section.charts)}"
        title = f"Job completion time{f' at {name}' * bool(name)}"
        pooled = Runs(group, naming, pool_all=True)
        section.charts += pooled.distribution(key, title, "JCT", {"": lambda jobs: jobs["jct"]})
    yield section


def _chart(figure: Measure, keys: Sequence[str], done: Done, naming: Naming) -> Chart:
    """Across goes the numeric key with the most values; seeds are averaged."""
    rows = [row for row, _ in done]
    others = [key for key in keys if key != "seed"] or ["seed"]
    numeric = [key for key in others if all(reading.is_number(row.values[key]) for row in rows)]
    across = max(numeric or others, key=lambda key: len({repr(row.values[key]) for row in rows}))
    others.remove(across)
    samples: dict[str, dict[float | str, Contender]] = defaultdict(dict)
    for row, run in done:
        if run.figures.get(figure.key) is not None:
            name = ", ".join(
                f"{naming.key(key)}=" * (key != _POLICY) + _named(row, key, naming)
                for key in others
            )
            x = row.values[across] if numeric else _named(row, across, naming)
            samples[name or figure.label].setdefault(x, Contender(name, [])).runs.append(run)
    sizes = (abs(each.mean(figure.key) or 0) for line in samples.values() for each in line.values())
    unit, divisor = figure.scale(max(sizes, default=0))
    series = []
    for index, (name, points) in enumerate(list(samples.items())[:MOST_RUNS]):
        xs = sorted(points) if numeric else list(points)
        means = [(points[x].mean(figure.key) or 0) / divisor for x in xs]
        intervals = [points[x].mean_interval(figure.key) for x in xs]
        reach = [(each.high - each.low) / 2 / divisor if each else None for each in intervals]
        series.append(Series(name, xs, means, "line" if numeric else "bars", index))  # type: ignore[arg-type]
        series[-1].reach = reach if any(reach) else None
    notes = ["Means over seeds, with 95% intervals."] * any(each.reach for each in series)
    notes += [f"The first {MOST_RUNS} of {len(samples)} lines."] * (len(samples) > MOST_RUNS)
    title = naming.labels.get(figure.key) or capitalised(figure.label)
    y_label = f"{title} ({unit})" if unit else title
    key = re.sub(r"\W", "-", figure.key)
    return Chart(key, title, naming.name(across), y_label, series, note=" ".join(notes))
