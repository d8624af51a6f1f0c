"""What `sweep` and `compare` share: options, and running the points in view of the user."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from emulator.support.errors import InputError

if TYPE_CHECKING:
    from emulator.analysis.sweep.folder import PointResult
    from emulator.analysis.sweep.pool import Workers
    from emulator.analysis.sweep.sweep import Sweep

WorkersOption = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="Runs at a time; by default one for each core."),
]
DaskOption = Annotated[
    str | None,
    typer.Option("--dask", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
]

_PLAIN_LINE_SECONDS = 10.0


def seed_list(params: str, overrides: dict[str, object], count: int) -> list[int]:
    """So many seeds, from the params' own upwards. The seed leaves `overrides`."""
    from emulator.analysis.sweep.grid import MOST_POINTS
    from emulator.runtime.setup import load_params

    if not 1 <= count <= MOST_POINTS:
        raise InputError(f"--seeds: should be from 1 to {MOST_POINTS:,}, not {count}")
    first = load_params(params, overrides).seed
    overrides.pop("seed", None)
    return list(range(first, first + count))


def run_sweep(sweep: "Sweep", workers: int | None, dask: str | None) -> None:
    """Progress and failures go to stderr."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    from emulator.analysis.labels import shown
    from emulator.analysis.tables import printable

    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), "runs", TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, last_line = bar.add_task("", total=None), time.monotonic()

    def on_progress(done: int, total: int, row: "PointResult | None") -> None:
        nonlocal last_line
        bar.update(task, completed=done, total=total)
        if row and row.error:
            point = ", ".join(f"{key}={shown(value)}" for key, value in row.values.items())
            console.out(printable(f"failed: {point}: {row.error}"), highlight=False)
        if bar.disable and time.monotonic() - last_line >= _PLAIN_LINE_SECONDS:
            last_line = time.monotonic()
            console.out(f"{done:,}/{total:,} runs", highlight=False)

    chosen = _workers(workers, dask)
    with bar:
        sweep.run(chosen, on_progress)


def _workers(workers: int | None, dask: str | None) -> "Workers":
    from emulator.analysis.sweep.pool import Pool
    from emulator.analysis.sweep.remote import DaskWorkers

    if dask is None:
        if workers is not None and not 1 <= workers <= 4096:
            raise InputError(f"--workers: should be from 1 to 4096, not {workers}")
        return Pool(workers)
    if workers is not None:
        raise InputError("--workers: with --dask, the cluster's own workers do the runs")
    remote = DaskWorkers(dask)
    if not remote.size:
        print(f"Waiting for a worker to join {dask}", file=sys.stderr)
    return remote
