"""An evaluation as a table, and in words."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from emulator.analysis import labels
from emulator.analysis.compare import jitter
from emulator.analysis.compare.comparison import FEWER_JOBS, Comparison, Contender
from emulator.analysis.compare.evaluation import Evaluation
from emulator.analysis.compare.intervals import BATCHES, LEAST_JOBS
from emulator.analysis.compare.rows import ComparisonRow, rows_of
from emulator.analysis.measures import Measure, number, typical, with_unit
from emulator.analysis.tables import ResultTable
from emulator.support.units import plural

_ORACLE, _SHORT = "*", "†"


def as_table(evaluation: Evaluation) -> ResultTable:
    """With several workloads, each is a column."""
    rows = list(rows_of(evaluation))
    table = (_by_workload if len(evaluation.columns) > 1 else _listed)(evaluation, rows)
    for column in evaluation.columns:
        place = f" at {column.label}" if column.label else ""
        table.notes += _conclusions(column.comparison, place)
    table.notes += _method(evaluation, rows)
    if any(row.contender.oracle for row in rows):
        table.notes.append(f"{_ORACLE} An oracle: it read what no real scheduler knows.")
    if any(row.caveat for row in rows):
        table.notes.append(f"{_SHORT} It completed {FEWER_JOBS}, and times count only those.")
    return table


def _listed(evaluation: Evaluation, rows: Sequence[ComparisonRow]) -> ResultTable:
    lines = []
    for figure, group in groupby(rows, lambda row: row.figure):
        block = list(group)
        for row, value in zip(block, figure.column([row.mean for row in block]), strict=True):
            unit, difference, ends = _difference(row)
            lines.append(
                [
                    figure.label if row is block[0] else "",
                    _name(evaluation, row.contender) + _SHORT * bool(row.caveat),
                    value,
                    difference and with_unit(difference, unit),
                    " to ".join(ends),
                    row.verdict,
                ]
            )
    header = ["Figure", "Run", "Value", "Difference", "95% interval", "Verdict"]
    return ResultTable(header, lines, "llrrrl")


def _by_workload(evaluation: Evaluation, rows: Sequence[ComparisonRow]) -> ResultTable:
    """Two lines for each contender: its values, and its differences from the baseline."""
    lines, places = [], [column.label for column in evaluation.columns]
    for figure, group in groupby(rows, lambda row: row.figure):
        block = list(group)
        size = typical([row.mean for row in block])
        heading = figure.label
        for label in dict.fromkeys(row.contender.label for row in block):
            own = {row.column.label: row for row in block if row.contender.label == label}
            cells = [own.get(place) for place in places]
            name = _name(evaluation, next(iter(own.values())).contender)
            lines.append([heading, name, *(_value(row, size) if row else "–" for row in cells)])
            if any(row.difference is not None for row in own.values()):
                lines.append(["", "", *(_change(row) if row else "" for row in cells)])
            heading = ""
    return ResultTable(["Figure", "Run", *places], lines, "ll" + "r" * len(places))


def _name(evaluation: Evaluation, contender: Contender) -> str:
    return evaluation.naming.name(contender.label) + _ORACLE * contender.oracle


def _value(row: ComparisonRow, size: float) -> str:
    verdict = f"({row.verdict}) " if row.verdict not in ("", "baseline") else ""
    return verdict + row.figure.show(row.mean, size) + _SHORT * bool(row.caveat)


def _change(row: ComparisonRow) -> str:
    unit, difference, ends = _difference(row)
    if not row.interval or row.difference is None:
        return difference and with_unit(difference, unit)
    divisor = row.figure.scale(_size(row))[1]
    below, above = (number(abs(end - row.difference) / divisor) for end in row.interval)
    spread = f"± {above}" if below == above else f"[{', '.join(ends)}]"
    return with_unit(f"{difference} {spread}", unit)


def _size(row: ComparisonRow) -> float:
    """The difference chooses the unit, unless its interval is far wider."""
    return max([abs(row.difference or 0), *(abs(end) / 10 for end in row.interval or ())])


def _difference(row: ComparisonRow) -> tuple[str, str, list[str]]:
    """The unit, the difference and its interval's ends. A small one gets a unit of its own size."""
    if row.difference is None:
        return "", "", []
    unit, divisor = row.figure.scale(_size(row))
    ends = [_signed(end / divisor) for end in row.interval or ()]
    return unit, _signed(row.difference / divisor), ends


def _signed(value: float) -> str:
    return "+" * (value > 0) + number(value)


def _conclusions(comparison: Comparison, place: str) -> Iterator[str]:
    figure, everyone = comparison.measures[0], comparison.contenders
    if not figure.better or len(everyone) < 2:
        return
    if not ((comparison.same_jobs and comparison.complete) or comparison.winner(figure)):
        yield f"No winner is named{place}, since the runs did not complete the same work."
        return
    yield _conclusion(comparison, figure, everyone, place)
    real = [contender for contender in everyone if not contender.oracle]
    if len(real) > 1 and comparison.ranked(figure, everyone)[0].oracle:
        yield _conclusion(comparison, figure, real, f"{place} without oracles")


def _conclusion(comparison: Comparison, figure: Measure, among: list[Contender], scope: str) -> str:
    name = comparison.naming.name
    if winner := comparison.winner(figure, among):
        return f"Best {figure.label}{scope}: {name(winner.label)}{', an oracle' * winner.oracle}."
    first, *others = comparison.ranked(figure, among)
    intervals = {other.label: comparison.interval(first, other, figure.key) for other in others}
    close = [name(label) for label, interval in intervals.items() if interval and not interval.sign]
    reason = "there is too little to tell a difference from noise"
    if close:
        reason = f"{name(first.label)} is within noise of {', '.join(close)}"
    return f"No winner on {figure.label}{scope}: {reason}."


def _method(evaluation: Evaluation, rows: Sequence[ComparisonRow]) -> list[str]:
    start = f"Differences are from {evaluation.naming.name(evaluation.baseline)}"
    if len(evaluation.columns) > 1:
        start += " in the same column, and stand under each value with their 95% interval"
    ways: dict[str, list[str]] = {}
    for column in evaluation.columns:
        if len(column.comparison.contenders) > 1:
            found = any(row.interval for row in rows if row.column is column)
            ways.setdefault(_how_paired(column.comparison, found), []).append(column.label)
    if len(ways) == 1:
        return [f"{start}. {next(iter(ways))}"]
    return [f"{start}.", *(f"At {'; '.join(where)}: {way}" for way, where in ways.items())]


def _how_paired(comparison: Comparison, has_intervals: bool) -> str:
    if not comparison.same_jobs:
        return "They have no intervals and no verdicts, since the runs had different jobs."
    run, seeds, count = comparison.contenders[0].runs[0], comparison.seeds, comparison.replicates
    if jitter.is_jittered([contender.runs[0] for contender in comparison.contenders]):
        return jitter.method(seeds)
    drawn = "windows" if "window" in run.about else "files" if labels.has_trace_set(run) else ""
    if count < seeds:
        counted = (
            f"The {drawn} of the {seeds} seeds overlap, and count as {plural(count, 'replicate')}"
        )
        if count == 1 and comparison.seeds_matter:
            return f"{counted}, which gives no intervals. Shorter windows or more files would."
        if count > 1:
            return f"{counted}, over which they are paired (Student's t)."
    fixed_jobs = run.about.get("trace_hash") and not drawn
    if comparison.seeds_matter:
        remark = " All have the same jobs, so this holds for that trace alone." * bool(fixed_jobs)
        if fixed_jobs and sum(not c.varies() for c in comparison.contenders) > 1:
            remark += " Where the seed changes neither side, means are paired by job instead."
        return f"They are paired over {seeds} {drawn or 'seeds'} (Student's t).{remark}"
    cause = "The seed changes nothing here" if seeds > 1 else "There is one run of each"
    more = "trace.window or a set of traces gives" if fixed_jobs else "More seeds give"
    if not has_intervals:
        return (
            f"{cause}, so there are no intervals: pairing by job needs a mean over the same"
            f" {LEAST_JOBS} jobs or more. {more} intervals for every figure."
        )
    return (
        f"{cause}, so only means over jobs have intervals: paired by job, in {BATCHES} batches."
        f" {more} surer ones, for every figure."
    )
