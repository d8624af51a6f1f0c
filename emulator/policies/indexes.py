"""Orderings and totals that a view keeps up to date, so that a round need not scan every job."""

import heapq
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, ValuesView
from operator import itemgetter
from typing import Any, TypeVar

from emulator.cluster.constraints import span
from emulator.cluster.ledger import Ledger
from emulator.cluster.shape import Placement, Shape, units
from emulator.policies.job_view import JobView
from emulator.policies.lane_index import Entry as Entry
from emulator.policies.lane_index import LaneIndex

Key = Callable[[JobView], Any]
_job_of = itemgetter(2)


AnyKey = TypeVar("AnyKey", bound=Callable[..., Any])


def fixed_key(key: AnyKey) -> AnyKey:
    """Promise that a function's value for a job changes only when that job is updated or moved.

    The view then keeps its ordering between rounds, instead of sorting all jobs on each call.
    """
    key.__dict__["fixed_while"] = ("waiting", "running")
    return key


def fixed_while_waiting(key: AnyKey) -> AnyKey:
    """The promise of `fixed_key` for waiting jobs alone, as for a key that follows progress."""
    key.__dict__["fixed_while"] = ("waiting",)
    return key


def is_fixed(key: Key, running: bool) -> bool:
    return ("running" if running else "waiting") in getattr(key, "fixed_while", ())


class Ordering:
    """Jobs sorted by the value that a key had when each was added, in lanes of like jobs."""

    def __init__(
        self, key: Key, lane: Callable[[JobView], Hashable], jobs: Iterable[JobView] = ()
    ) -> None:
        self._key, self._lane = key, lane
        self._entries = {job.id: (lane(job), (key(job), job.order, job)) for job in jobs}
        self.lanes: dict[Any, list[Entry]] = {}
        for name, entry in self._entries.values():
            self.lanes.setdefault(name, []).append(entry)
        for entries in self.lanes.values():
            entries.sort()
        self._index: LaneIndex | None = None

    def add(self, job: JobView) -> None:
        lane, entry = self._entries[job.id] = self._lane(job), (self._key(job), job.order, job)
        entries = self.lanes.setdefault(lane, [])
        insort(entries, entry)
        if entries[0] is entry:
            self._note_new_head(lane)

    def discard(self, job: JobView) -> None:
        if job.id in self._entries:
            name, entry = self._entries.pop(job.id)
            lane = self.lanes[name]
            position = bisect_left(lane, entry[:2])
            del lane[position]
            if not lane:
                del self.lanes[name]
            if not position:
                self._note_new_head(name)

    def _note_new_head(self, name: Hashable) -> None:
        if self._index is not None:
            self._index.changed.add(name)
            if self._index.is_sparse():
                self._index = None

    def walk(self) -> LaneIndex:
        """Start going through the jobs. Unlike `scan`, that does not look at every lane."""
        if self._index is None:
            self._index = LaneIndex(self.lanes)
        self._index.rewind()
        return self._index

    def __iter__(self) -> Iterator[Entry]:
        lanes = list(self.lanes.values())
        return iter(lanes[0]) if len(lanes) == 1 else iter(heapq.merge(*lanes))

    def key_of(self, job: JobView) -> Any:
        return self._entries[job.id][1][0]

    def first_in_lane(self, job: JobView) -> Entry:
        return self.lanes[self._lane(job)][0]

    def first_within(self, lane: list[Entry], position: int, now: float, limit: float) -> int:
        """The first position, from this one in any lane, of a job with `now + key <= limit`."""
        while position < len(lane):
            job = lane[position][2]
            if now + self._entries[job.id][1][0] <= limit:
                break
            position += 1
        return position

    def scan(
        self,
        hopeful: Callable[[JobView], bool],
        rank: Key | None = None,
        skip: Callable[[list[Entry], int], int] | None = None,
    ) -> Iterator[JobView]:
        """Jobs in order, leaving a lane for good at the first job that is not `hopeful`.

        `rank` sorts lanes ahead of the key. It may rise during the scan, but not fall.
        `skip` takes a lane and its next position, and gives the position at which to go on.
        """
        heads = [
            (rank(lane[0][2]) if rank else 0, lane[0], 0, lane)
            for lane in self.lanes.values()
            if hopeful(lane[0][2])
        ]
        heapq.heapify(heads)
        while heads:
            ranked, entry, position, lane = heads[0]
            job = entry[2]
            if rank and (present := rank(job)) != ranked:
                heapq.heapreplace(heads, (present, entry, position, lane))
                continue
            following = len(lane)
            if hopeful(job):
                yield job
                following = skip(lane, position + 1) if skip else position + 1
            if following < len(lane):
                heapq.heapreplace(heads, (ranked, lane[following], following, lane))
            else:
                heapq.heappop(heads)


class TenantUse:
    """What each tenant holds, in millionths of each resource."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.held: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.changed: set[str] = set()
        """Tenants whose holdings changed since a policy last cleared this."""
        self.lowered: set[str] = set()
        """Likewise, those that gave something up."""

    def move(self, job: JobView, previous: Placement) -> None:
        held = self.held[job.tenant]
        for placement, sign in ((previous, -1), (job.placement, 1)):
            if placement:
                for resource, amount in amounts(job.shape, placement).items():
                    held[resource] += sign * amount
        self.changed.add(job.tenant)
        if previous:
            self.lowered.add(job.tenant)

    def dominant_share(self, held: Counter[str]) -> float:
        """The largest fraction of any of the cluster's resources that `held` makes up."""
        pools = self._ledger.pools
        shares = [held[resource] / pool.total for resource, pool in pools.items() if pool.total]
        return max(shares, default=0.0)


class MergedQueue(Collection[JobView]):
    """Jobs in submission order, from those that joined a queue in turn and those that did not."""

    def __init__(self, in_turn: ValuesView[JobView], strays: list[Entry]) -> None:
        self._in_turn, self._strays = in_turn, strays

    def __len__(self) -> int:
        return len(self._in_turn) + len(self._strays)

    def __contains__(self, job: object) -> bool:
        return job in self._in_turn or job in map(_job_of, self._strays)

    def __iter__(self) -> Iterator[JobView]:
        in_turn = iter(self._in_turn)
        following = next(in_turn, None)
        for _, order, stray in self._strays:
            while following is not None and following.order < order:
                yield following
                following = next(in_turn, None)
            yield stray
        if following is not None:
            yield following
            yield from in_turn

    def __reversed__(self) -> Iterator[JobView]:
        return reversed(list(self))


def amounts(shape: Shape, placement: Placement) -> dict[str, int]:
    """The millionths of each resource that a placement holds."""
    total = {resource: units(n) * span(placement) for resource, n in shape.node_demand.items()}
    for _, role, count in placement:
        for resource, demand in shape.roles[role].demand.items():
            total[resource] = total.get(resource, 0) + units(demand) * count
    return total
