"""A comparison as a table, and in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from emulator.analysis.compare.comparison import Comparison, Contender
from emulator.analysis.compare.intervals import BATCHES, Interval
from emulator.analysis.measures import Measure, number, with_unit
from emulator.analysis.tables import ResultTable, csv_text

_CSV_HEADER = (
    "figure",
    "run",
    "oracle",
    "seeds",
    "mean",
    "baseline",
    "difference",
    "low",
    "high",
    "verdict",
)


@dataclass
class ComparisonRow:
    figure: Measure
    contender: Contender
    mean: float | None
    difference: float | None = None
    interval: Interval | None = None
    verdict: str = ""


def rows_of(comparison: Comparison) -> Iterator[ComparisonRow]:
    baseline = comparison.baseline
    for figure in comparison.measures:
        winner, base = comparison.winner(figure), baseline.mean(figure.key)
        for contender in comparison.contenders:
            row = ComparisonRow(figure, contender, contender.mean(figure.key))
            if contender is baseline:
                row.verdict = "baseline"
            elif row.mean is not None and base is not None:
                row.difference = row.mean - base
                row.interval = comparison.interval(contender, baseline, figure.key)
                if row.interval:
                    row.verdict = ("noise", "higher", "lower")[row.interval.sign]
                    if row.interval.low == row.interval.high == 0:
                        row.verdict = "same"
            if contender is winner:
                row.verdict = "best"
            yield row


def as_csv(comparison: Comparison) -> str:
    """Unrounded, in the summary's own units."""
    rows = [
        (
            row.figure.key,
            row.contender.label,
            row.contender.oracle,
            len(row.contender.runs),
            row.mean,
            comparison.baseline.label,
            row.difference,
            row.interval and row.interval.low,
            row.interval and row.interval.high,
            row.verdict,
        )
        for row in rows_of(comparison)
    ]
    return csv_text(_CSV_HEADER, rows)


def as_table(comparison: Comparison) -> ResultTable:
    rows = []
    for row in rows_of(comparison):
        figure, interval = row.figure, row.interval
        size = max(abs(c.mean(figure.key) or 0) for c in comparison.contenders)
        unit, divisor = figure.scale(size)
        ends = (interval.low, interval.high) if interval else ()
        rows.append(
            [
                figure.label if row.contender is comparison.contenders[0] else "",
                row.contender.label + "*" * row.contender.oracle,
                figure.show(row.mean, size),
                ""
                if row.difference is None
                else with_unit(_signed(row.difference / divisor), unit),
                " to ".join(_signed(end / divisor) for end in ends),
                row.verdict,
            ]
        )
    header = ["Figure", "Run", "Value", "Difference", "95% interval", "Verdict"]
    notes = [*_conclusions(comparison), *_method(comparison)]
    if any(contender.oracle for contender in comparison.contenders):
        notes.append("* An oracle: it read what no real scheduler knows.")
    return ResultTable(header, rows, "llrrrl", notes)


def _signed(value: float) -> str:
    return "+" * (value > 0) + number(value)


def _conclusions(comparison: Comparison) -> Iterator[str]:
    figure, everyone = comparison.measures[0], comparison.contenders
    if not figure.better:
        return
    if not (comparison.same_jobs and comparison.complete):
        yield "No winner is named, since the runs did not complete the same work."
        return
    yield _conclusion(comparison, figure, everyone, "")
    real = [contender for contender in everyone if not contender.oracle]
    if len(real) > 1 and comparison.ranked(figure, everyone)[0].oracle:
        yield _conclusion(comparison, figure, real, " without oracles")


def _conclusion(comparison: Comparison, figure: Measure, among: list[Contender], scope: str) -> str:
    if winner := comparison.winner(figure, among):
        return f"Best {figure.label}{scope}: {winner.label}{', an oracle' * winner.oracle}."
    first, *others = comparison.ranked(figure, among)
    intervals = {other.label: comparison.interval(first, other, figure.key) for other in others}
    close = [label for label, interval in intervals.items() if interval and not interval.sign]
    reason = "there is too little to tell a difference from noise"
    if close:
        reason = f"{first.label} is within noise of {', '.join(close)}"
    return f"No winner on {figure.label}{scope}: {reason}."


def _method(comparison: Comparison) -> Iterator[str]:
    start = f"Differences are from {comparison.baseline.label}"
    if not comparison.paired:
        yield f"{start}. They have no intervals, since the runs cannot be paired."
    elif comparison.seeds_matter:
        yield f"{start}, paired over {comparison.seeds} seeds (Student's t)."
    elif comparison.seeds > 1:
        yield (
            f"{start}. The seed changes nothing here, so only means have intervals:"
            f" paired by job, in {BATCHES} batches."
        )
    else:
        yield (
            f"{start}. With one run each, only means have intervals: paired by job, in"
            f" {BATCHES} batches. More seeds give surer ones, for every figure."
        )
