"""Arrival processes. Each yields rising times in seconds."""

import math
from collections.abc import Iterator
from random import Random

DAY = 86400.0


def poisson(random: Random, interval: float) -> Iterator[float]:
    time = 0.0
    while True:
        time -= interval * math.log(1.0 - random.random())
        yield time


def uniform(random: Random, count: int, window: float) -> Iterator[float]:
    """`count` independent uniform times, drawn already sorted so that none need be stored."""
    remaining = 1.0
    for left in range(count, 0, -1):
        remaining *= (1.0 - random.random()) ** (1 / left)
        yield window * (1.0 - remaining)


def daily(random: Random, interval: float, swing: float, peak: float) -> Iterator[float]:
    """Poisson at the rate (1 + swing * cos(2π (t - peak) / day)) / interval, by thinning."""
    for time in poisson(random, interval / (1 + swing)):
        if random.random() * (1 + swing) < 1 + swing * math.cos(math.tau * (time - peak) / DAY):
            yield time
