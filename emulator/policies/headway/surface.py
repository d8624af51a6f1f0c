"""A model's speed at every size, with its uncertainty, from a few noisy measurements.

It is a Gaussian process on the logarithms of speed, servers and workers: a trend, a smooth
bend, and a rough part of each size's own. The last keeps a slow neighbour from hiding a fast size.
"""

from functools import cache

import numpy as np

from emulator.policies.headway.marginal_value import Floats
from emulator.policies.ps.measurements import Points

_LEVEL, _SLOPE, _BEND, _ROUGHNESS = 10.0, 0.3, 0.3, 0.05
"""Standard deviations of ln(speed)."""
_REACH = 1.0
"""How far the bend carries, in ln(tasks)."""
_EXPECTED_SLOPE = 0.2
_BROKEN = 0.05
"""A size with under this share of the best speed has failed, and says nothing of others."""
_EVERY_COUNT_TO = 16


@cache
def sizes_to(limit: int) -> list[tuple[int, int]]:
    """The sizes that are considered. Large counts are thinned out."""
    counts = [n for n in range(1, limit + 1) if n <= _EVERY_COUNT_TO or n % 8 == 0 or n == limit]
    return [(ps, workers) for ps in counts for workers in counts]


def estimate(points: Points, sizes: list[tuple[int, int]], noise: float) -> tuple[Floats, Floats]:
    """At each size the likeliest speed, and the standard deviation of its logarithm."""
    best = max((speed for speed, _ in points.values()), default=0.0)
    sound = {size: point for size, point in points.items() if point[0] > _BROKEN * best}
    wanted = np.log(np.array(sizes))
    logs, doubts = _EXPECTED_SLOPE * wanted.sum(axis=1), np.full(len(sizes), _BEND)
    if sound:
        known = np.log(np.array(list(sound)))
        speeds, counts = np.array(list(sound.values())).T
        residuals = np.log(speeds / best) - _EXPECTED_SLOPE * known.sum(axis=1)
        inverse = np.linalg.inv(_covariance(known, known) + np.diag(noise**2 / counts + 1e-8))
        across = _covariance(wanted, known)
        weights = across @ inverse
        logs += weights @ residuals + np.log(best)
        prior = _LEVEL**2 + _SLOPE**2 * (wanted**2).sum(axis=1) + _BEND**2 + _ROUGHNESS**2
        doubts = np.sqrt(np.maximum(prior - (weights * across).sum(axis=1), 0))
    likeliest: Floats = np.exp(logs)
    for size, (speed, _) in points.items():
        if size not in sound and size in sizes:
            # Above 0, so that a job with no other size runs on and is measured again.
            index = sizes.index(size)
            likeliest[index], doubts[index] = max(speed, 1e-6 * likeliest[index]), 0
    return likeliest, doubts


def _covariance(first: Floats, second: Floats) -> Floats:
    distances = (first[:, None, 0] - second[:, 0]) ** 2 + (first[:, None, 1] - second[:, 1]) ** 2
    covariance: Floats = (
        _LEVEL**2
        + _SLOPE**2 * (first @ second.T)
        + _BEND**2 * np.exp(-distances / (2 * _REACH**2))
        + _ROUGHNESS**2 * (distances == 0)
    )
    return covariance
