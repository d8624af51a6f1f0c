"""Pollux's rule for sizing a cluster by its utility: the jobs' summed speedups for each GPU."""

from collections.abc import Callable
from functools import cache

WINDOW = 15


class Autoscaler:
    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high
        self.samples: list[float] = []

    def size(
        self, utility: float, size: int, least: int, most: int, probe: Callable[[int], float]
    ) -> int:
        """Take a sample, and give the size to have. `probe` gives the utility at another size."""
        self.samples.append(utility)
        if len(self.samples) <= WINDOW:
            return size
        del self.samples[0]
        mean = sum(self.samples) / WINDOW
        if not ((mean < self._low and size > least) or (mean > self._high and size < most)):
            return size
        self.samples = []
        return self._bisect(min(max(size, least), most), least, most, cache(probe))

    def _bisect(self, size: int, least: int, most: int, probe: Callable[[int], float]) -> int:
        target = (self._low + self._high) / 2
        while least + 1 < most:
            if probe(size) == target:
                return size
            least, most = (least, size) if probe(size) < target else (size, most)
            size = (least + most) // 2
        return least if abs(probe(least) - target) < abs(probe(most) - target) else most
