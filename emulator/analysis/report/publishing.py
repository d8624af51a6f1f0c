"""Choosing a report's page, and writing it with its figures."""

from collections.abc import Mapping
from pathlib import Path

from emulator.analysis.reading import is_sweep
from emulator.analysis.report.page import Page
from emulator.analysis.report.run_page import run_page
from emulator.analysis.report.sweep_page import sweep_page
from emulator.analysis.sources import Sources
from emulator.analysis.writing import check_writable, write


def page_of(sources: Sources, folder: Path | None, labels: Mapping[str, str] | None) -> Page:
    """`folder` is the one that all the runs were found by, if there is one."""
    naming = sources.naming(labels)
    if folder is not None and is_sweep(folder):
        page = sweep_page(folder, sources.runs, naming)
    else:
        page = run_page(sources.runs, naming)
        page.warnings += sources.warnings
    for chart in page.charts:
        chart.x_label, chart.y_label = naming.axis(chart.x_label), naming.axis(chart.y_label)
    return page


def publish(page: Page, out: Path, figures: Path | None, form: str) -> dict[str, Path]:
    """Returns the file of each chart, by its key."""
    charts = page.charts if figures else []
    files = {chart.key: Path(figures or "", f"{chart.key}.{form}") for chart in charts}
    for path in (out, *files.values()):
        check_writable(path)
    write(out, page.html())
    for chart in charts:
        from emulator.analysis.report.paper import drawn

        write(files[chart.key], drawn(chart, form))
    return files
