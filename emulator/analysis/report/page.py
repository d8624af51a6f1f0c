"""A report's content, and the one HTML file that holds it."""

import json
from dataclasses import dataclass, field
from importlib.resources import files

from emulator.analysis.report.charts import COLOURS, Figure
from emulator.analysis.report.web import plotted
from emulator.analysis.tables import ResultTable, printable
from emulator.analysis.writing import MAKER
from emulator.version import VERSION


@dataclass
class Section:
    title: str
    charts: list[Figure] = field(default_factory=list)
    tables: dict[str, ResultTable] = field(default_factory=dict)
    """By caption."""
    text: str = ""
    listings: dict[str, str] = field(default_factory=dict)
    """Text that is shown as it is, and folded away."""

    @property
    def is_empty(self) -> bool:
        return not (self.charts or self.tables or self.text or self.listings)


@dataclass
class Page:
    title: str
    subtitle: str
    sections: list[Section]
    cards: list[tuple[str, str, str]] = field(default_factory=list)
    """A label, a value and a remark each."""
    findings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    legend: list[str] = field(default_factory=list)
    """The runs, in the order of their colours."""

    @property
    def charts(self) -> list[Figure]:
        return [chart for section in self.sections for chart in section.charts]

    def html(self) -> str:
        from jinja2 import Environment, StrictUndefined

        environment = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters["printable"] = printable
        figures = {chart.key: plotted(chart) for chart in self.charts}
        data = json.dumps(figures, separators=(",", ":"), allow_nan=False)
        own = files(__package__)
        return environment.from_string((own / "page.html.j2").read_text("utf-8")).render(
            page=self,
            sections=[section for section in self.sections if not section.is_empty],
            colours=COLOURS,
            maker=f"{MAKER} {VERSION}",
            heights={key: figure["layout"]["height"] for key, figure in figures.items()},
            data=data.replace("<", "\\u003c"),  # so that no name can end the script element
            style=(own / "page.css").read_text("utf-8"),
            script=(own / "page.js").read_text("utf-8"),
            plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        )
