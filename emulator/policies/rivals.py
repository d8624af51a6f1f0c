"""The running jobs that waiting ones may displace, looked at no further than need be."""

import heapq
from bisect import insort
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from emulator.policies.indexes import AnyKey, Entry, Key, fixed_key, is_fixed
from emulator.policies.job_view import JobView
from emulator.policies.lane_index import Head, LaneIndex
from emulator.policies.view import View


class Trend(NamedTuple):
    """Until a running job is updated, its key is `at_zero + slope * now`, but for rounding."""

    at_zero: Callable[[JobView], float]
    slope: Callable[[JobView], float]


_TRENDS: dict[Key, Trend] = {}


def steady(trend: Trend) -> Callable[[AnyKey], AnyKey]:
    """Promise that a key follows a trend. Running jobs of one slope then keep their order."""
    fixed_key(trend.at_zero)

    def mark(key: AnyKey) -> AnyKey:
        _TRENDS[key] = trend
        return key

    return mark


def last_first(view: View, key: Key) -> Iterator[Entry]:
    """The running jobs from the highest key down."""
    if trend := _TRENDS.get(key):
        return _following_trend(view, key, trend)
    if is_fixed(key, True):
        return reversed(view.running_by(key).lanes.get(None, []))
    return iter(sorted([(key(job), job.order, job) for job in view.running], reverse=True))


def _following_trend(view: View, key: Key, trend: Trend) -> Iterator[Entry]:
    """The trend says which jobs could be next, and the key itself decides between those."""
    now, lanes = view.now, view.ordering(trend.at_zero, trend.slope, True).lanes
    tops = [_top(lane, len(lane) - 1, slope, now) for slope, lane in lanes.items()]
    heapq.heapify(tops)
    known: list[Entry] = []
    while tops:
        minus_ceiling, slope, position = tops[0]
        if known and known[-1][0] > -minus_ceiling:
            yield known.pop()
            continue
        job = lanes[slope][position][2]
        insort(known, (key(job), job.order, job))
        if position:
            heapq.heapreplace(tops, _top(lanes[slope], position - 1, slope, now))
        else:
            heapq.heappop(tops)
    yield from reversed(known)


def _top(lane: list[Entry], position: int, slope: float, now: float) -> tuple[float, float, int]:
    """For a heap: minus the most that a key can be up to this position, and where that is."""
    at_zero = lane[position][0]
    rounding = 1e-12 * (abs(at_zero) + abs(slope * now) + now)
    return -(at_zero + slope * now + rounding), slope, position


class Rivals:
    """Running jobs, the worst first. It takes them from `entries` only as they are asked for."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = iter(entries)
        self.seen: list[Entry] = []

    def behind(self, head: Entry | Head, position: int) -> JobView | None:
        """The rival at this position, if it comes after a waiting job. Ask for them in turn."""
        if position == len(self.seen):
            if (entry := next(self._entries, None)) is None:
                return None
            self.seen.append(entry)
        return self.seen[position][2] if self.seen[position] > head else None


def next_in_turn(walk: LaneIndex, among: int, rivals: list[Entry]) -> JobView | None:
    """The next job in these lanes, or the last of `rivals`, which it removes, if that is ahead."""
    if rivals and ((head := walk.peek(among)) is None or rivals[-1] < head):
        return rivals.pop()[2]
    return walk.next(among)
