"""The mean and percentiles of a stream of values, in bounded memory."""

import math
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate

from emulator.support.saved import Converted, Saved, Stateful, pairs

EXACT_LIMIT = 1 << 17
_BIN_WIDTH = math.log(1.001)
_SMALLEST = 1e-9
_ZERO_BIN = round(math.log(_SMALLEST) / _BIN_WIDTH)


class Tally(Stateful):
    """Non-negative values. Percentiles are exact up to `EXACT_LIMIT` values, then within 0.05%."""

    saved = Saved(
        values=Converted("_values", partial(array, "d"), list),
        bins=Converted("_bins", lambda counts: Counter(dict(counts)), pairs),
        binned=["_binned", "_binned_total", "_binned_most"],
    )

    def __init__(self) -> None:
        self._values = array("d")
        self._bins: Counter[int] = Counter()
        self._binned = 0
        self._binned_total = 0.0
        self._binned_most = 0.0

    def __len__(self) -> int:
        return self._binned + len(self._values)

    def add(self, value: float) -> None:
        self.extend((value,))

    def extend(self, values: Iterable[float]) -> None:
        self._values.extend(values)
        # Folding in fixed chunks makes the result independent of how values were batched.
        while len(self._values) > EXACT_LIMIT:
            chunk = self._values[:EXACT_LIMIT]
            del self._values[:EXACT_LIMIT]
            self._bins.update(_histogram(chunk))
            self._binned += EXACT_LIMIT
            self._binned_total += math.fsum(chunk)
            self._binned_most = max(self._binned_most, max(chunk))

    def mean(self) -> float | None:
        return (self._binned_total + math.fsum(self._values)) / len(self) if self else None

    def percentiles(self, percents: Sequence[float]) -> list[float]:
        """Interpolated linearly between ranks, as numpy does. Needs at least one value."""
        counts = self._bins + Counter(_histogram(self._values)) if self._binned else None
        if counts is None:
            values = sorted(self._values)
            ends: Sequence[int] = range(1, len(values) + 1)
        else:
            bins = sorted(counts)
            values = [math.exp(b * _BIN_WIDTH) if b > _ZERO_BIN else 0.0 for b in bins]
            ends = list(accumulate(counts[b] for b in bins))
        results = []
        for percent in percents:
            rank = (len(self) - 1) * percent / 100
            low = values[bisect_right(ends, math.floor(rank))]
            high = values[bisect_right(ends, math.ceil(rank))]
            results.append(low + (high - low) * (rank % 1))
        return results

    def figures(self, name: str, digits: int = 3) -> dict[str, float | None]:
        """`avg_NAME`, `p50_NAME`, `p95_NAME`, `p99_NAME` and `max_NAME`; None with no values."""
        keys = [f"{prefix}_{name}" for prefix in ("avg", "p50", "p95", "p99", "max")]
        mean = self.mean()
        if mean is None:
            return dict.fromkeys(keys)
        most = max(self._binned_most, max(self._values, default=0.0))
        values = [mean, *(min(value, most) for value in self.percentiles((50, 95, 99))), most]
        return {key: round(value, digits) for key, value in zip(keys, values, strict=True)}


def _histogram(values: Sequence[float]) -> dict[int, int]:
    import numpy as np

    bins = np.rint(np.log(np.maximum(values, _SMALLEST)) / _BIN_WIDTH).astype(np.int64)
    found, counts = np.unique(bins, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))
