"""The learning curve: a row a round, as CSV and as a picture."""

import csv
import io
from collections.abc import Sequence

from emulator.learning.learner import Stage
from emulator.support.data import Data

COLUMNS = ("stage", "round", "episodes", "validation")


def curve_csv(rows: Sequence[Data]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, [*COLUMNS, *_figures(rows)], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def curve_png(rows: Sequence[Data], stages: Sequence[Stage]) -> bytes:
    """A row of plots for each stage: validation, with the best marked, then each figure."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    shown = [(s, own) for s in stages if (own := [row for row in rows if row["stage"] == s.name])]
    width = 1 + max(len(_figures(own)) for _, own in shown)
    figure = Figure(figsize=(3.6 * width, 2.6 * len(shown)), layout="constrained")
    for line, (stage, own) in enumerate(shown):
        for column, name in enumerate(["validation", *_figures(own)]):
            points = [(row["round"], row[name]) for row in own if name in row]
            axes = figure.add_subplot(len(shown), width, line * width + column + 1)
            axes.plot(*zip(*points, strict=True), marker="." if len(points) < 60 else "", lw=1)
            axes.set_title(f"{stage.name}: {name if column else f'validation {stage.metric}'}")
            axes.title.set_fontsize(10)
            axes.set_xlabel("round")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            if points and not column:
                axes.plot(*min(points, key=lambda point: point[1]), "o", label="best")
                axes.legend(frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _figures(rows: Sequence[Data]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row if name not in COLUMNS))
