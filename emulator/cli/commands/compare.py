import os
import sys
import tempfile
import textwrap
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.options import SetOption
from emulator.cli.printing import say
from emulator.cli.sweeping import DaskOption, WorkersOption, run_sweep, seed_list
from emulator.config.loading import parse_overrides, shipped_names
from emulator.support.errors import InputError, RunError
from emulator.support.units import plural

_DEFAULT_SEEDS = 10


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


def command(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN... | PARAMS", help="Run folders, a sweep's folder, or one params file."
        ),
    ],
    policies: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Run PARAMS under each of these.")
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(metavar="N", help=f"With so many seeds; {_DEFAULT_SEEDS} if left out."),
    ] = None,
    overrides: SetOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep those runs, as a sweep's folder.")
    ] = None,
    workers: WorkersOption = None,
    dask: DaskOption = None,
    figures: Annotated[
        str | None, typer.Option(metavar="KEY,KEY", help="Keys of the summary to compare.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="What differences are from; else the first.")
    ] = None,
    form: Annotated[Format, typer.Option("--format", help="How to print the table.")] = Format.TEXT,
) -> None:
    """Compare runs or policies on the same workloads, with confidence intervals."""
    from emulator.analysis.compare.comparison import Comparison
    from emulator.analysis.compare.render import as_csv, as_table
    from emulator.analysis.results import load
    from emulator.analysis.sweep.folder import runs_in
    from emulator.analysis.tables import printable

    keys = [key.strip() for key in figures.split(",")] if figures else []
    with ExitStack() as stack:
        if policies is None:
            _check_finished_runs(sources, seeds, overrides, out, workers, dask)
            folders = runs_in(sources)
        else:
            out = out or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="emulator-")))
            fixed = parse_overrides(overrides)
            folders = _run(sources, policies, seeds, fixed, out, workers, dask, keys, baseline)
        comparison = Comparison(list(map(load, folders)), keys, baseline)
        table = as_table(comparison)
        for warning in comparison.warnings:
            print(f"warning: {printable(warning)}", file=sys.stderr)
        if form is Format.TEXT:
            notes = (textwrap.fill(printable(note), 80) for note in table.notes)
            say("\n".join([table.text(), *notes]))
        elif form is Format.CSV:
            say(as_csv(comparison).rstrip("\n"))
        else:
            table.notes += comparison.warnings
            say((table.markdown() if form is Format.MARKDOWN else table.latex()).rstrip("\n"))


def _check_finished_runs(sources: list[Path], *options: object) -> None:
    first = str(sources[0])
    is_params = first.endswith(".toml") or (first in shipped_names() and not os.path.isdir(first))
    if is_params or any(option is not None for option in options):
        raise InputError("compare: to make new runs, give PARAMS with --policies A,B,C")


def _run(
    sources: list[Path],
    policies: str,
    seeds: int | None,
    fixed: dict[str, object],
    out: Path,
    workers: int | None,
    dask: str | None,
    figures: list[str],
    baseline: str | None,
) -> list[Path]:
    from emulator.analysis.sweep.grid import Grid, parse_values
    from emulator.analysis.sweep.sweep import Sweep
    from emulator.policies.registry import short_name

    names = parse_values(policies, "--policies")
    if len(sources) != 1 or len(names) < 2:
        raise InputError("compare: --policies takes one params file, and two policies or more")
    if baseline is not None and baseline not in [short_name(str(name)) for name in names]:
        raise InputError(f"--baseline: {baseline} is not among --policies")
    params = str(sources[0])
    count = _DEFAULT_SEEDS if seeds is None else seeds
    axes = {"scheduler.policy": names, "seed": seed_list(params, fixed, count)}
    sweep = Sweep(Grid(params, fixed, axes, "--policies"), out)
    sweep.check_figures(figures, "--figures")
    run_sweep(sweep, workers, dask)
    if failed := sum(bool(row.error) for row in sweep.rows):
        raise RunError(f"{plural(failed, 'run')} failed, so nothing is compared")
    return [out / row.run for row in sweep.rows]
