"""The report on one run, or on several overlaid."""

from collections.abc import Iterator, Sequence

from emulator.analysis import labels, reading
from emulator.analysis.compare.comparison import Contender
from emulator.analysis.compare.evaluation import Evaluation
from emulator.analysis.compare.render import as_table
from emulator.analysis.measures import main_utilisation, measure, own_figures
from emulator.analysis.naming import Naming
from emulator.analysis.report import sections
from emulator.analysis.report.page import Page, Section
from emulator.analysis.report.recorded import recorded_history
from emulator.analysis.report.runs import MOST_RUNS, Run, Runs
from emulator.analysis.report.site import site_waits, site_warnings
from emulator.analysis.results import INCOMPLETE, RUNNING, Result
from emulator.analysis.tables import ResultTable
from emulator.engine.lifecycle import NOT_COMPLETED
from emulator.outputs.folder import PARAMS
from emulator.plugins import standard_registry
from emulator.support.errors import InputError
from emulator.support.units import duration, plural

_HEADLINES = ("completed", "avg_jct", "p95_jct", "avg_wait", "p95_wait", "makespan")
_STATES = {
    RUNNING: "is still going; this is the run so far",
    INCOMPLETE: "has no summary; this is what it had recorded",
    "interrupted": "was interrupted",
    "failed": "failed",
}


def run_page(results: Sequence[Result], naming: Naming | None = None) -> Page:
    naming = naming or Naming()
    if not results or len(runs := Runs(results, naming)) > MOST_RUNS:
        raise InputError(f"report: can overlay 1 to {MOST_RUNS} runs, not counting further seeds")
    parts = [
        site_waits(runs),
        sections.over_time(runs),
        sections.job_times(runs),
        sections.allocations(runs),
        sections.tenants(runs),
        *(Section(s.title, list(s.charts(runs))) for s in standard_registry().charts.values()),
        recorded_history(runs),
        _record(runs),
    ]
    warnings = [warning for run in runs for warning in _warnings(run)] + site_warnings(runs)
    if len(runs) == 1:
        run = runs.all[0]
        title = f"{run.result.folder.name}: {run.label}"
        return Page(
            title, _about(run.result), parts, list(_cards(run.result, naming)), warnings=warnings
        )
    evaluation = Evaluation(results, naming=naming)
    warnings += [w for w in evaluation.warnings if "has not finished" not in w]
    if not any(column.comparison.seeds_matter for column in evaluation.columns):
        with_intervals = ["avg_jct", "avg_wait", *naming.metrics]
        evaluation = Evaluation(results, with_intervals, naming=naming)
    tables = {"Each run": _headlines(runs, naming), "Differences": as_table(evaluation)}
    if runs.seeds > 1:
        tables["Each run"].notes.append(
            "Means over seeds. Distributions and the bars of means pool all seeds; the other"
            " charts and tables show the lowest."
        )
    legend = [run.label for run in runs]
    title = " against ".join(legend) if len(runs) == 2 else f"{len(runs)} runs compared"
    subtitle = "; ".join(dict.fromkeys(_about(result, brief=True) for result in results))
    parts.insert(0, Section("Headline figures", tables=tables))
    return Page(title, subtitle, parts, warnings=warnings, legend=legend)


def _about(result: Result, brief: bool = False) -> str:
    if not result.about:
        return "From exp-stats.txt alone"
    jobs = plural(result.about.get("jobs", 0), f"{' and '.join(result.about.get('kinds', ()))} job")
    nodes = {line["node"]["id"] for line in result.cluster if "node" in line}
    text = jobs + f" on {plural(len(nodes), 'node')}" * bool(nodes)
    if brief:
        return text
    time = duration(result.summary.get("time", 0))
    return f"{text}, seed {result.summary.get('seed')}, {time} emulated"


def _warnings(run: Run) -> Iterator[str]:
    summary = run.result.summary
    if state := _STATES.get(summary["status"]):
        reason = summary["status"] == "failed" and str(summary.get("reason")).split("\n")[0]
        yield f"The run of {run.label} {state}{f': {reason}' if reason else '.'}"
    left = [f"{summary[key]:,} {key}" for key in NOT_COMPLETED if summary.get(key)]
    if left:
        yield f"Times count only completed jobs; {run.label} has {' and '.join(left)}."


def _cards(result: Result, naming: Naming) -> Iterator[tuple[str, str, str]]:
    summary, figures = result.summary, result.figures

    def show(key: str) -> str:
        return naming.measure(key).show(figures.get(key))

    oracle = ", by an oracle" * bool(summary.get("oracle"))
    yield "completed", show("completed"), f"of {plural(summary.get('jobs', 0), 'job')}{oracle}"
    for name in ("jct", "wait"):
        remark = f"median {show(f'p50_{name}')}\np95 {show(f'p95_{name}')}"
        yield measure(f"avg_{name}").label, show(f"avg_{name}"), remark
    yield "makespan", show("makespan"), "to the last completion"
    for key in main_utilisation([summary]):
        yield (
            measure(key).label,
            show(key),
            "mean over the measuring window" if "measured" in summary else "mean over the run",
        )
    for key in (*own_figures([summary]), *naming.metrics):
        yield naming.measure(key).label, show(key), ""


def _headlines(runs: Runs, naming: Naming) -> ResultTable:
    contenders = [Contender(run.label, [run.result, *run.others]) for run in runs]
    summaries = [run.result.summary for run in runs]
    keys = [*_HEADLINES, *main_utilisation(summaries), *own_figures(summaries), *naming.metrics]
    figures = [naming.measure(key) for key in keys]
    columns = [figure.column([each.mean(figure.key) for each in contenders]) for figure in figures]
    names = [each.label + "*" * each.oracle for each in contenders]
    rows = [list(row) for row in zip(names, *columns, strict=True)]
    return ResultTable(["Run", *(figure.label for figure in figures)], rows, "l" + "r" * len(keys))


def _record(runs: Runs) -> Section:
    section = Section("Params")
    names = [run.label for run in runs]
    settings = [labels.settings_of(run.result) for run in runs]
    if len(runs) == 1:
        keys = [key for key in settings[0] if settings[0][key] != []]
    else:
        keys = labels.differing_keys(settings)
    if keys:
        rows = [[key, *(labels.shown(each.get(key)) for each in settings)] for key in keys]
        caption = "What decides the results" if len(runs) == 1 else "What differs"
        section.tables[caption] = ResultTable(["Key", *names], rows, "l" * (len(runs) + 1))
    for run in runs:
        if text := reading.read_text(run.result.folder / PARAMS):
            section.listings[f"{PARAMS} of {run.label}"] = text
        figures = reading.flatten(run.result.summary).items()
        section.listings[f"The whole summary of {run.label}"] = "".join(
            ResultTable(
                ["key", "value"], [[key, labels.shown(v)] for key, v in figures], "ll"
            ).text()
        )
    return section
