"""Charts as plain descriptions, which name no drawing library."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
"""The palette of Okabe and Ito, whose colours stay apart under all common colour blindness."""
SHADES = ("#f7fbff", "#c6dbef", "#6baed6", "#2171b5", "#08306b")
"""ColorBrewer's Blues, from empty to full."""
OUTAGE = "#8c8c8c"

Values = Sequence[float | None]


@dataclass
class Series:
    name: str
    x: Sequence[float] | Sequence[str]
    y: Values
    style: Literal["step", "line", "points", "bars"] = "step"
    """A step holds from its x until the next."""
    colour: int = 0
    dash: int = 0
    peak: Values | None = None
    """Where each y is the mean of a stretch of time, the highest value in it."""
    reach: Values | None = None
    """Half the width of each y's confidence interval."""

    @property
    def hex(self) -> str:
        return COLOURS[self.colour % len(COLOURS)]

    @property
    def pattern(self) -> int:
        """Dashes take over where the colours run out."""
        return self.dash + self.colour // len(COLOURS)


@dataclass
class Figure:
    key: str
    """Names the element on the page and the exported file."""
    title: str
    x_label: str
    y_label: str
    note: str = field(default="", kw_only=True)
    wide: bool = field(default=False, kw_only=True)


@dataclass
class Chart(Figure):
    series: list[Series]
    log_x: bool = False
    y_top: float | None = None

    @property
    def has_categories(self) -> bool:
        return any(isinstance(x, str) for series in self.series for x in series.x[:1])


@dataclass
class Boxes:
    """Rectangles of one colour on a chart of nodes by time."""

    name: str
    """For the legend; empty to stay out of it."""
    colour: str
    boxes: list[tuple[float, float, float, float, str]] = field(default_factory=list)
    """Start, end, lower edge, height, and what it is. Node n reaches from n - 0.5 to n + 0.5."""


@dataclass
class NodeChart(Figure):
    end: float
    nodes: int
    boxes: list[Boxes]
    layers: dict[str, list[list[float]]] = field(default_factory=dict)
    """Heat maps to choose between: a row for each `rows_of` nodes, and equal columns of time."""
    rows_of: int = 1
    z_label: str = ""
    z_top: float = 100.0
