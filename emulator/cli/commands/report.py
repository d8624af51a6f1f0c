import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.printing import say
from emulator.support.errors import InputError
from emulator.support.units import plural


class Format(StrEnum):
    SVG = "svg"
    PDF = "pdf"


def command(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run folders, or a sweep's folder.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="By default report.html: in the folder, or here for several."
        ),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each figure here, for papers.")
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="Of those figures; svg if left out.")
    ] = None,
) -> None:
    """Write one HTML file, which works offline, on a run or on several overlaid."""
    from emulator.analysis.report.sweep_page import sweep_page
    from emulator.analysis.results import load
    from emulator.analysis.sweep.folder import REPORT, is_sweep, runs_in
    from emulator.analysis.tables import printable
    from emulator.analysis.writing import check_writable, write

    if form and not figures:
        raise InputError("--format: it is for the figures, so give --figures DIR too")
    if len(runs) == 1 and is_sweep(runs[0]):
        page = sweep_page(runs[0])
    else:
        from emulator.analysis.report.run_page import run_page

        page = run_page([load(folder) for folder in runs_in(runs)])
    out = out or (runs[0] if len(runs) == 1 and runs[0].is_dir() else Path()) / REPORT
    files = {figures / f"{c.key}.{form or Format.SVG}": c for c in page.charts} if figures else {}
    for path in (out, *files):
        check_writable(path)
    for warning in page.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    write(out, page.html())
    say(f"Report: {out}")
    if files:
        from emulator.analysis.report.paper import drawn

        for path, chart in files.items():
            write(path, drawn(chart, form or Format.SVG))
        say(f"{plural(len(files), 'figure')}: {figures}")
