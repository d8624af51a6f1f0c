"""Charts as plotly.js takes them."""

import html
from collections.abc import Iterator

from emulator.analysis.report.charts import SHADES, Boxes, Chart, Figure, NodeChart, Series
from emulator.analysis.tables import printable
from emulator.support.data import Data

_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_HATCHES = ("", "/", ".", "x", "-")
_LONGEST_TICK = 18


def plotted(figure: Figure) -> Data:
    axis = {"gridcolor": "#eceef2", "linecolor": "#aab1bc", "zeroline": False, "automargin": True}
    layout: Data = {
        "height": 250 if figure.wide else 300,
        "margin": {"l": 60, "r": 12, "t": 12, "b": 44},
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "color": "#1c2430"},
        "xaxis": {**axis, "title": {"text": _text(figure.x_label), "standoff": 8}},
        "yaxis": {**axis, "title": {"text": _text(figure.y_label), "standoff": 8}},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"namelength": -1},
    }
    if isinstance(figure, NodeChart):
        return {"data": _nodes(figure, layout), "layout": layout}
    assert isinstance(figure, Chart)
    return {"data": _chart(figure, layout), "layout": layout}


def _text(name: object) -> str:
    """Plotly reads tags, templates and TeX in any text."""
    escaped = html.escape(printable(name), quote=False)
    return escaped.replace("%{", "%&#123;").replace("$", "&#36;")


def _chart(chart: Chart, layout: Data) -> list[Data]:
    layout["showlegend"] = len(chart.series) > 1
    layout["hovermode"] = "x unified"
    layout["yaxis"] |= {"rangemode": "tozero", "hoverformat": ",.4~r"}
    if chart.y_top is not None:
        layout["yaxis"]["range"] = [0, chart.y_top * 1.03]
    if chart.has_categories:
        names = list(dict.fromkeys(str(x) for series in chart.series for x in series.x))
        short = [n if len(n) <= _LONGEST_TICK else n[: _LONGEST_TICK - 1] + "…" for n in names]
        ticks = {"tickvals": list(map(_text, names)), "ticktext": list(map(_text, short))}
        # Left to plotly, the angle and the margin can chase each other for ever.
        layout["xaxis"]["tickangle"] = -30 if len(short) * max(map(len, short)) > 50 else 0
        layout["xaxis"] |= {"type": "category", "showgrid": False, **ticks}
        layout["bargap"] = 0.25 if len(names) > 3 else 0.5
    elif chart.log_x:
        layout["xaxis"] |= {"type": "log", "dtick": 1, "tickformat": ",~g", "hoverformat": ",.4~r"}
    return [trace for n, series in enumerate(chart.series) for trace in _traces(series, str(n))]


def _traces(series: Series, group: str) -> Iterator[Data]:
    trace: Data = {
        "name": _text(series.name),
        "x": [_text(x) if isinstance(x, str) else x for x in series.x],
        "y": series.y,
        "legendgroup": group,
    }
    if series.reach:
        colour = "#1c2430" if series.style == "bars" else series.hex
        trace["error_y"] = {"array": series.reach, "thickness": 1, "width": 3, "color": colour}
    if series.style == "bars":
        pattern = {"shape": _HATCHES[series.pattern % len(_HATCHES)]}
        yield trace | {"type": "bar", "marker": {"color": series.hex, "pattern": pattern}}
        return
    line = {
        "color": series.hex,
        "width": 1.6,
        "dash": _DASHES[series.pattern % len(_DASHES)],
        "shape": "hv" if series.style == "step" else "linear",
    }
    mode = {"step": "lines", "line": "lines+markers", "points": "markers"}[series.style]
    yield trace | {"type": "scatter", "mode": mode, "line": line}
    if series.peak:
        yield trace | {
            "type": "scatter",
            "mode": "lines",
            "name": f"{trace['name']}, peak",
            "y": series.peak,
            "line": {"width": 0, "shape": "hv", "color": series.hex},
            "fill": "tonexty",
            "fillcolor": f"{series.hex}40",
            "showlegend": False,
        }


def _nodes(chart: NodeChart, layout: Data) -> list[Data]:
    layout |= {"height": min(520, 200 + 24 * chart.nodes), "barmode": "overlay", "showlegend": True}
    layout["xaxis"] |= {"range": [0, chart.end], "showgrid": False}
    layout["yaxis"] |= {"range": [chart.nodes - 0.5, -0.5], "showgrid": False}
    if chart.nodes <= 16:
        layout["yaxis"]["dtick"] = 1
    traces = []
    for index, (name, rows) in enumerate(chart.layers.items()):
        step = chart.end / len(rows[0])
        traces.append(
            {
                "type": "heatmap",
                "name": name,
                "visible": not index,
                "z": rows,
                "x0": step / 2,
                "dx": step,
                "y0": (chart.rows_of - 1) / 2,
                "dy": chart.rows_of,
                "zmin": 0,
                "zmax": chart.z_top,
                "colorscale": [[n / (len(SHADES) - 1), shade] for n, shade in enumerate(SHADES)],
                "colorbar": {"title": {"text": chart.z_label, "side": "right"}, "thickness": 12},
                "hovertemplate": "node %{y:.0f} at %{x:.4~r}: %{z}<extra></extra>",
            }
        )
    if traces:
        shown = list(range(len(traces)))
        buttons = [
            {
                "label": name,
                "method": "restyle",
                "args": [{"visible": [n == m for m in shown]}, shown],
            }
            for n, name in enumerate(chart.layers)
        ]
        place = {"x": 0, "xanchor": "left", "y": 1.01, "yanchor": "bottom"}
        layout["updatemenus"] = [
            {"type": "buttons", "direction": "left", "buttons": buttons, **place}
        ]
        layout["legend"]["x"] = 0.15
    return traces + [_boxes(boxes, outlined=not traces) for boxes in chart.boxes]


def _boxes(group: Boxes, outlined: bool) -> Data:
    starts, ends, lows, heights, labels = zip(*group.boxes, strict=True)
    return {
        "type": "bar",
        "orientation": "h",
        "name": _text(group.name),
        "showlegend": bool(group.name),
        "base": [round(start, 6) for start in starts],
        "x": [round(end - start, 6) for start, end in zip(starts, ends, strict=True)],
        "y": [round(low + height / 2, 4) for low, height in zip(lows, heights, strict=True)],
        "width": [round(height, 4) for height in heights],
        "hovertext": list(map(_text, labels)),
        "hoverinfo": "text+name" if group.name else "text",
        "marker": {"color": group.colour, "line": {"color": "#fff", "width": 0.4 * outlined}},
    }
