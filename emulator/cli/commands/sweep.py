from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.options import ParamsArgument, SetOption
from emulator.cli.printing import say
from emulator.cli.sweeping import (
    DaskOption,
    MetricOption,
    VaryOption,
    WorkersOption,
    run_sweep,
    warn,
)
from emulator.config.loading import parse_overrides
from emulator.support.errors import InputError, RunError
from emulator.support.units import plural

_MOST_ROWS = 40


def command(
    params: ParamsArgument,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The sweep's folder.")],
    vary: VaryOption = None,
    overrides: SetOption = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Run each point with so many seeds.")
    ] = None,
    find: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TARGET", help='Search for the fewest nodes that meet it: "p95_wait<=10min".'
        ),
    ] = None,
    metrics: MetricOption = None,
    workers: WorkersOption = None,
    dask: DaskOption = None,
) -> None:
    """Run every combination of the varied keys. Called again, it runs only what is missing."""
    from emulator.analysis.metrics import parse_metrics
    from emulator.analysis.report.sweep_page import sweep_table, write_sweep_report
    from emulator.analysis.sweep.axes import parse_axes, seed_list
    from emulator.analysis.sweep.folder import REPORT, RESULTS
    from emulator.analysis.sweep.grid import Grid
    from emulator.analysis.sweep.sweep import Sweep
    from emulator.analysis.tables import printable

    axes, fixed = parse_axes(vary or ()), parse_overrides(overrides)
    if seeds is not None:
        if "seed" in axes:
            raise InputError("--seeds: the seed is already varied by --vary")
        axes["seed"] = seed_list(params, fixed, seeds)
    if not axes and not find:
        raise InputError("sweep: give --vary KEY=A,B,C, --seeds N or --find TARGET")
    sweep = Sweep(Grid(params, fixed, axes), out, find or (), parse_metrics(metrics or ()))
    run_sweep(sweep, workers, dask)
    write_sweep_report(out)
    warn(sweep.seed_warnings())

    table = sweep_table(list(axes), sweep.rows, sweep.naming)
    if len(table.rows) <= _MOST_ROWS:
        say(table.text())
    for finding in sweep.findings:
        say(printable(finding))
    say(f"{plural(len(sweep.rows), 'run')}, of which {sweep.reused:,} had been done before")
    say(f"Results: {out / RESULTS}\nReport:  {out / REPORT}")
    if failed := sum(bool(row.error) for row in sweep.rows):
        raise RunError(f"{plural(failed, 'run')} failed; {out / RESULTS} says why")
    if not sweep.found_all:
        raise RunError("the target was not met")
