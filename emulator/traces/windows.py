"""Letting the seed draw a window of a trace."""

from bisect import bisect_left
from collections.abc import Sequence
from random import Random

from emulator.support.streams import stream


def window_start(submits: Sequence[float], length: float, seed: int, turn: int) -> float:
    """Where a window starts that holds at least one of the sorted `submits`.

    The time that they span is cut into as many equal stretches as there is
    room for windows. Each `turn` takes the next of those that have jobs, in a shuffled order that
    is the same for all seeds, and the seed places the window within it. So windows overlap only
    once every stretch has been used.
    """
    begin, span = submits[0], submits[-1] - submits[0]
    width = span / (span // length)
    occupied = sorted(
        {int((submit - begin) // width) for submit in submits if submit < submits[-1]}
    )
    Random(0).shuffle(occupied)
    earliest = begin + occupied[turn % len(occupied)] * width
    latest = earliest + width - length
    drawn = stream(seed, "trace/window").uniform(earliest, latest)
    start = max(earliest, drawn // 1)  # Whole seconds keep a trace's times whole.
    if bisect_left(submits, start) == bisect_left(submits, start + length):
        return min(submits[bisect_left(submits, earliest)], latest)
    return start
