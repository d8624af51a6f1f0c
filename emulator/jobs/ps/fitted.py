"""Compact speed models, and fitting one to measured profiles."""

import math
from collections.abc import Mapping
from typing import NamedTuple

_BEST_SHARDING = 5
_GRID = range(1, 17)


class SpeedFit(NamedTuple):
    """Optimus's step-time model, with the further terms that DL2's measurements call for.

    With v = min(w, knee), a sample takes
    split/v + fixed + transfer·v/p + per_worker·v + per_ps·p + update/p milliseconds.
    Most models also run best on about five servers, by the share `sharding`.
    """

    split: float
    fixed: float
    transfer: float
    per_worker: float
    per_ps: float
    update: float
    sharding: float
    knee: float

    def speed(self, ps: int, workers: int) -> float:
        """Samples a second."""
        v = min(workers, self.knee)
        milliseconds = (
            self.split / v
            + self.fixed
            + self.transfer * v / ps
            + self.per_worker * v
            + self.per_ps * ps
            + self.update / ps
        )
        bonus = self.sharding * math.exp(-((ps - _BEST_SHARDING) ** 2) / 2)
        return 1000 * (1 + bonus) / milliseconds


def fit_speeds(measured: Mapping[tuple[int, int], float]) -> SpeedFit:
    """How the catalogue's fits were made: to the interpolated table, less its failed runs.

    Fast and small configurations weigh most, since schedulers choose among those.
    """
    from scipy.optimize import least_squares

    from emulator.jobs.ps.profiles import interpolate

    top = max(measured.values())
    table = interpolate({at: z for at, z in measured.items() if z > 0.03 * top}, _GRID[-1])

    def errors(scaled: list[float], knee: int) -> list[float]:
        fit = model(scaled, knee)
        return [
            table[p][w] / top / (p * w) ** 0.25 * math.log(fit.speed(p, w) / table[p][w])
            for p in _GRID
            for w in _GRID
        ]

    def model(scaled: list[float], knee: int) -> SpeedFit:
        return SpeedFit._make([*(1000 / top * float(x) for x in scaled[:6]), scaled[6], knee])

    bounds = ([0] * 6 + [-0.5], math.inf)
    found = {
        knee: least_squares(errors, [0.1] * 6 + [0], bounds=bounds, args=(knee,))
        for knee in range(8, 17)
    }
    knee = min(found, key=lambda knee: found[knee].cost)
    return model(found[knee].x.tolist(), knee)
