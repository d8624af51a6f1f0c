"""The numbers of an evaluation: a row for each figure, workload and contender."""

from collections.abc import Iterator
from dataclasses import dataclass

from emulator.analysis import labels
from emulator.analysis.compare.comparison import Contender
from emulator.analysis.compare.evaluation import Column, Evaluation
from emulator.analysis.compare.intervals import Interval
from emulator.analysis.measures import Measure
from emulator.analysis.tables import csv_text
from emulator.support.data import Data


@dataclass
class ComparisonRow:
    figure: Measure
    column: Column
    contender: Contender
    mean: float | None
    difference: float | None = None
    interval: Interval | None = None
    verdict: str = ""
    caveat: str = ""


def rows_of(evaluation: Evaluation) -> Iterator[ComparisonRow]:
    for figure in evaluation.measures:
        for column in evaluation.columns:
            comparison = column.comparison
            winner, baseline = comparison.winner(figure), comparison.named(evaluation.baseline)
            base = baseline.mean(figure.key) if baseline else None
            for contender in comparison.contenders:
                row = ComparisonRow(figure, column, contender, contender.mean(figure.key))
                if contender is baseline:
                    row.verdict = "baseline"
                elif baseline and row.mean is not None and base is not None:
                    row.difference = row.mean - base
                    row.interval = comparison.interval(contender, baseline, figure.key)
                    row.verdict = _verdict(row.interval)
                if contender is winner:
                    row.verdict = "best"
                row.caveat = comparison.caveat(contender)
                yield row


def _verdict(interval: Interval | None) -> str:
    if interval is None:
        return ""
    if interval.low == interval.high == 0:
        return "same"
    return ("noise", "higher", "lower")[interval.sign]


def records_of(evaluation: Evaluation) -> list[Data]:
    """Unrounded, in the summary's own units."""
    records, name = [], evaluation.naming.name
    for row in rows_of(evaluation):
        contender, own = row.contender, row.contender.mean_interval(row.figure.key)
        records.append(
            {
                "figure": row.figure.key,
                "run": name(contender.label),
                "oracle": contender.oracle,
                "seeds": len(contender.runs),
                "mean": row.mean,
                "baseline": name(evaluation.baseline),
                "difference": row.difference,
                "low": row.interval and row.interval.low,
                "high": row.interval and row.interval.high,
                "verdict": row.verdict,
                "caveat": row.caveat,
                "replicates": row.column.comparison.replicates,
                "mean_low": own and own.low,
                "mean_high": own and own.high,
                "policy": labels.policy_of(contender.runs[0]),
                "workload": row.column.label,
                **row.column.values,
            }
        )
    return records


def as_csv(evaluation: Evaluation) -> str:
    records = records_of(evaluation)
    return csv_text(list(records[0]), [list(record.values()) for record in records])
