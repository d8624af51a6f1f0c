from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.printing import say
from emulator.cli.sweeping import LabelOption, MetricOption, parse_labels, warn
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
    labels: LabelOption = None,
    metrics: MetricOption = None,
) -> None:
    """Write one HTML file, which works offline, on a run or on several overlaid."""
    from emulator.analysis.metrics import parse_metrics
    from emulator.analysis.report.publishing import page_of, publish
    from emulator.analysis.sources import Sources
    from emulator.analysis.sweep.folder import REPORT

    if form and not figures:
        raise InputError("--format: it is for the figures, so give --figures DIR too")
    folder = runs[0] if len(runs) == 1 and runs[0].is_dir() else None
    page = page_of(Sources.open(runs, parse_metrics(metrics or ())), folder, parse_labels(labels))
    out = out or (folder or Path()) / REPORT
    files = publish(page, out, figures, form or Format.SVG)
    warn(page.warnings)
    say(f"Report: {out}")
    if files:
        say(f"{plural(len(files), 'figure')}: {figures}")
