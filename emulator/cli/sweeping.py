"""What `sweep`, `compare` and `report` share: options, and running points in view of the user."""

import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from emulator.support.errors import InputError, excerpt

if TYPE_CHECKING:
    from emulator.analysis.sweep.folder import PointResult
    from emulator.analysis.sweep.sweep import Sweep

WorkersOption = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="Runs at a time; by default one for each core."),
]
DaskOption = Annotated[
    str | None,
    typer.Option("--dask", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
]
VaryOption = Annotated[
    list[str] | None,
    typer.Option("--vary", metavar="KEY=A,B,C", help="A key and its values; 1..4 is a range."),
]
MetricOption = Annotated[
    list[str] | None,
    typer.Option(
        "--metric", metavar="[NAME=]FILE.py:FUNCTION", help="A figure of your own, from a run."
    ),
]
LabelOption = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="NAME=TEXT", help="What to call a policy, key, figure or axis."
    ),
]

_PLAIN_LINE_SECONDS = 10.0


def parse_labels(arguments: Iterable[str] | None) -> dict[str, str]:
    """A name may hold `=` itself, as in `fifo nodes=8`, so the last one divides."""
    labels = {}
    for argument in arguments or ():
        name, _, text = (part.strip() for part in argument.rpartition("="))
        if not name or not text:
            raise InputError(f"--label {excerpt(argument)}: should be NAME=TEXT")
        labels[name] = text
    return labels


def warn(warnings: Iterable[str]) -> None:
    from emulator.analysis.tables import printable

    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)


def run_sweep(sweep: "Sweep", workers: int | None, dask: str | None) -> None:
    """Progress and failures go to stderr."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    from emulator.analysis.sweep.pool import chosen_workers
    from emulator.analysis.tables import printable

    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), "runs", TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, last_line = bar.add_task("", total=None), time.monotonic()

    def on_progress(done: int, total: int, row: "PointResult | None") -> None:
        nonlocal last_line
        bar.update(task, completed=done, total=total)
        if row and row.error:
            console.out(printable(f"failed: {row.failure}"), highlight=False)
        if bar.disable and time.monotonic() - last_line >= _PLAIN_LINE_SECONDS:
            last_line = time.monotonic()
            console.out(f"{done:,}/{total:,} runs", highlight=False)

    chosen = chosen_workers(workers, dask)
    if not chosen.size:
        print(f"Waiting for a worker to join {dask}", file=sys.stderr)
    with bar:
        sweep.run(chosen, on_progress)
