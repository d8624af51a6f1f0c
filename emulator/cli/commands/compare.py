import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emulator.cli.options import SetOption
from emulator.cli.printing import say
from emulator.cli.sweeping import (
    DaskOption,
    LabelOption,
    MetricOption,
    VaryOption,
    WorkersOption,
    parse_labels,
    run_sweep,
    warn,
)
from emulator.config.loading import parse_overrides, shipped_names
from emulator.support.errors import InputError

if TYPE_CHECKING:
    from emulator.analysis.sweep.grid import Grid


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
        typer.Option(metavar="N", help="With so many seeds; 10 if left out."),
    ] = None,
    vary: VaryOption = None,
    what_if: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Run PARAMS without and with all these changes."),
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
    metrics: MetricOption = None,
    labels: LabelOption = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Add figures by this column of jobs.csv.")
    ] = None,
    form: Annotated[Format, typer.Option("--format", help="How to print the table.")] = Format.TEXT,
) -> None:
    """Compare runs or policies within each workload, with confidence intervals."""
    from emulator.analysis.compare.render import as_table
    from emulator.analysis.compare.rows import as_csv
    from emulator.analysis.metrics import parse_metrics
    from emulator.analysis.sources import Sources
    from emulator.analysis.sweep.sweep import Sweep

    keys = [key.strip() for key in figures.split(",")] if figures else []
    functions, names = parse_metrics(metrics or ()), parse_labels(labels)
    with _folder(out) as folder:
        if policies is None and not vary and not what_if:
            _check_finished_runs(sources, seeds, overrides, out, workers, dask)
            opened = Sources.open(sources, functions)
        else:
            grid = _grid(
                sources,
                policies,
                vary or [],
                seeds,
                parse_overrides(overrides),
                parse_overrides(what_if),
            )
            if baseline not in (None, *names.values()) and not (vary or what_if):
                _check_baseline(str(baseline), grid)
            sweep = Sweep(grid, folder, metrics=functions)
            sweep.check_figures(keys, "--figures")
            run_sweep(sweep, workers, dask)
            sweep.check_none_failed()
            warn(sweep.seed_warnings() if seeds else ())
            opened = Sources.open([folder])
        evaluation = opened.evaluation(keys, baseline, names, by)
        warnings = [*opened.warnings, *evaluation.warnings]
        warn(warnings)
        if form is Format.CSV:
            say(as_csv(evaluation).rstrip("\n"))
            return
        table = as_table(evaluation)
    if form is Format.TEXT:
        say(str(table))
    else:
        table.notes += warnings
        say((table.markdown() if form is Format.MARKDOWN else table.latex()).rstrip("\n"))


@contextmanager
def _folder(out: Path | None) -> Iterator[Path]:
    """For new runs. A temporary one outlasts a failing metric, whose message names it."""
    from emulator.analysis.metrics import MetricError

    folder = out or Path(tempfile.mkdtemp(prefix="emulator-"))
    keep = out is not None
    try:
        yield folder
    except MetricError:
        keep = keep or any(folder.iterdir())
        raise
    finally:
        if not keep:
            shutil.rmtree(folder)


def _check_finished_runs(sources: list[Path], *options: object) -> None:
    first = str(sources[0])
    is_params = first.endswith(".toml") or (first in shipped_names() and not os.path.isdir(first))
    if is_params or any(option is not None for option in options):
        raise InputError("compare: to make new runs, give PARAMS with --policies A,B,C")


def _grid(
    sources: list[Path],
    policies: str | None,
    vary: list[str],
    seeds: int | None,
    fixed: dict[str, object],
    what_if: dict[str, object],
) -> "Grid":
    from emulator.analysis.sweep.axes import parse_axes, parse_values, seed_list
    from emulator.analysis.sweep.grid import Grid
    from emulator.analysis.sweep.sweep import DEFAULT_SEEDS

    axes, params = parse_axes(vary), str(sources[0])
    if policies is not None:
        if "scheduler.policy" in axes:
            raise InputError("--policies: scheduler.policy is already varied by --vary")
        axes = {"scheduler.policy": parse_values(policies, "--policies"), **axes}
    if len(sources) != 1 or not (what_if or any(len(values) > 1 for values in axes.values())):
        raise InputError("compare: --policies takes one params file, and two policies or more")
    if "seed" not in axes:
        axes["seed"] = seed_list(params, fixed, DEFAULT_SEEDS if seeds is None else seeds)
    elif seeds is not None:
        raise InputError("--seeds: the seed is already varied by --vary")
    return Grid(params, fixed, axes, "--vary" if vary else "--policies", what_if=what_if)


def _check_baseline(baseline: str, grid: "Grid") -> None:
    from emulator.policies.registry import short_name

    if baseline not in [short_name(str(name)) for name in grid.axes["scheduler.policy"]]:
        raise InputError(f"--baseline: {baseline} is not among --policies")
