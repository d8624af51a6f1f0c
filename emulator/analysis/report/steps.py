"""Quantities that change in steps over time, and thinning them without losing peaks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emulator.analysis.report.charts import Series

Floats = NDArray[np.float64]
BINS, WIDE_BINS = 100, 500
"""Across a chart. Up to three times as many steps are drawn as they are."""


@dataclass
class Steps:
    edges: Floats
    """Rising from 0, and one more than the values."""
    values: Floats

    @classmethod
    def of_slots(cls, ends: ArrayLike, values: ArrayLike) -> "Steps":
        edges = np.maximum.accumulate(np.append(0.0, ends))
        lasting = np.diff(edges) > 0
        return cls(np.append(0.0, edges[1:][lasting]), np.asarray(values, float)[lasting])

    @classmethod
    def of_changes(cls, times: ArrayLike, changes: ArrayLike, end: float) -> "Steps":
        """From zero. Changes at one instant count together."""
        instants, which = np.unique(np.append(0.0, times), return_inverse=True)
        levels = np.cumsum(np.bincount(which, np.append(0.0, changes)), dtype=float).round(6)
        before = instants < end
        return cls(np.append(instants[before], end), levels[before])

    @classmethod
    def of_spans(cls, starts: Floats, ends: Floats, amounts: Floats, end: float) -> "Steps":
        return cls.of_changes(np.append(starts, ends), np.append(amounts, -amounts), end)

    def binned(self, count: int) -> tuple[Floats, Floats]:
        """The mean and the peak in each of so many equal stretches."""
        edges = np.linspace(0, self.edges[-1], count + 1)
        cuts = np.union1d(self.edges, edges)
        values = self.values[np.searchsorted(self.edges, cuts[:-1], side="right") - 1]
        firsts, lengths = np.searchsorted(cuts, edges[:-1]), np.diff(cuts)
        known = np.add.reduceat(lengths * ~np.isnan(values), firsts)
        areas = np.add.reduceat(np.nan_to_num(values) * lengths, firsts)
        return areas / np.where(known > 0, known, np.nan), np.fmax.reduceat(values, firsts)

    def series(
        self, name: str, time_unit: float, colour: int, dash: int = 0, *, wide: bool = False
    ) -> Series:
        edges, values, peaks = self.edges, self.values, None
        bins = WIDE_BINS if wide else BINS
        if len(values) > 3 * bins:
            values, highest = self.binned(bins)
            edges, peaks = np.linspace(0, edges[-1], bins + 1), _closed(highest)
        x = rounded(edges / time_unit, 7) if len(values) else []
        return Series(name, x, _closed(values), "step", colour, dash, peaks)


def rounded(values: ArrayLike, digits: int = 6) -> list[float]:
    """To significant digits, which keeps the page small."""
    return [float(f"{value:.{digits}g}") for value in np.asarray(values, float).tolist()]


def _closed(values: Floats) -> list[float | None]:
    """The last value comes twice, so that its step is drawn."""
    return [None if np.isnan(v) else v for v in rounded(np.append(values, values[-1:]))]
