"""Charts as files for papers, drawn by matplotlib at the width of one column or two."""

import io
import math
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from emulator.analysis.report.charts import SHADES, Chart, Figure, NodeChart, Series
from emulator.analysis.tables import printable
from emulator.analysis.writing import MAKER

_DASHES = ("-", "--", ":", "-.")
_HATCHES = ("", "///", "...", "xxx")
_LONGEST_NAME = 40
_LEGEND_ROW_INCHES = 0.17


def drawn(figure: Figure, form: str) -> bytes:
    """The same figure always gives the same bytes."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _set_style()
        canvas = Canvas((7.0, 2.4) if figure.wide else (3.5, 2.5), layout="constrained")
        axes = canvas.subplots()
        axes.set(xlabel=printable(figure.x_label), ylabel=printable(figure.y_label))
        if isinstance(figure, NodeChart):
            _nodes(figure, axes)
        elif isinstance(figure, Chart):
            _chart(figure, axes)
        handles, labels = axes.get_legend_handles_labels()
        if len(labels) > 1 or (labels and isinstance(figure, NodeChart)):
            across = max(1, (100 if figure.wide else 50) // (max(map(len, labels)) + 7))
            # The canvas grows with a long legend, which would otherwise squeeze the axes flat.
            further_rows = max(0, math.ceil(len(labels) / across) - 2)
            canvas.set_figheight(canvas.get_figheight() + _LEGEND_ROW_INCHES * further_rows)
            canvas.legend(handles, labels, loc="outside upper center", ncols=across, frameon=False)
        output = io.BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}[form]
        canvas.savefig(output, format=form, dpi=300, metadata={"Creator": MAKER, **undated})
    return output.getvalue()


def _set_style() -> None:
    settings = matplotlib.rcParams
    settings["font.size"] = 8
    settings["text.parse_math"] = settings["text.usetex"] = False  # a $ in a name stays one
    settings["axes.spines.top"] = settings["axes.spines.right"] = False
    settings["axes.axisbelow"] = True
    settings["pdf.fonttype"] = 42  # publishers refuse type 3
    settings["svg.fonttype"] = "none"
    settings["svg.hashsalt"] = MAKER


def _name(name: object) -> str:
    text = printable(name)
    text = text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
    return f" {text}" if text.startswith("_") else text  # a legend would leave those out


def _chart(chart: Chart, axes: Axes) -> None:
    names = list(dict.fromkeys(x for series in chart.series for x in series.x))
    for index, series in enumerate(chart.series):
        x = [names.index(name) for name in series.x] if chart.has_categories else series.x
        _series(series, np.array(x, float), axes, index, len(chart.series))
    if chart.has_categories:
        labels = list(map(_name, names))
        slanted = len(labels) * max(map(len, labels)) > 44
        axes.set_xticks(range(len(labels)), labels, rotation=45 * slanted, rotation_mode="anchor")
        for label in axes.get_xticklabels() if slanted else ():
            label.set_horizontalalignment("right")
    elif chart.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(numticks=6))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif chart.series[0].style == "step":
        axes.margins(x=0)
    axes.set_ylim(min(0, axes.dataLim.y0), chart.y_top and chart.y_top * 1.03)
    axes.grid(axis="y", color="#e6e6e6", linewidth=0.5)


def _series(series: Series, x: "np.ndarray", axes: Axes, index: int, count: int) -> None:
    y, name = np.array(series.y, float), _name(series.name)
    reach = np.array(series.reach, float) if series.reach else None
    dash = _DASHES[series.pattern % len(_DASHES)]
    if series.style == "bars":
        width, hatch = 0.8 / count, _HATCHES[series.pattern % len(_HATCHES)]
        centres = x - 0.4 + width * (index + 0.5)
        axes.bar(centres, y, width, yerr=reach, color=series.hex, hatch=hatch, label=name)
    elif series.style == "step":
        axes.step(x, y, where="post", color=series.hex, linestyle=dash, linewidth=1, label=name)
        if series.peak:
            peak = np.array(series.peak, float)
            axes.fill_between(x, y, peak, step="post", color=series.hex, alpha=0.25, linewidth=0)
    else:
        style = f"{'osD^v'[index % 5]}{dash if series.style == 'line' else ''}"
        axes.errorbar(x, y, reach, fmt=style, color=series.hex, lw=1, ms=3, capsize=2, label=name)


def _nodes(chart: NodeChart, axes: Axes) -> None:
    if rows := next(iter(chart.layers.values()), None):
        image = axes.imshow(
            rows,
            cmap=LinearSegmentedColormap.from_list("shades", SHADES),
            vmin=0,
            vmax=chart.z_top,
            extent=(0, chart.end, len(rows) * chart.rows_of - 0.5, -0.5),
            aspect="auto",
            interpolation="none",
        )
        axes.figure.colorbar(image, label=chart.z_label, pad=0.01)
    for group in chart.boxes:
        corners = [
            [(start, low), (end, low), (end, low + height), (start, low + height)]
            for start, end, low, height, _ in group.boxes
        ]
        boxes = PolyCollection(corners, facecolors=group.colour, edgecolors="w", linewidths=0.1)
        boxes.set_label(_name(group.name))
        axes.add_collection(boxes)
    axes.set(xlim=(0, chart.end), ylim=(chart.nodes - 0.5, -0.5))
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
