"""When a job is expected to fit, as the running jobs reach their limits."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator

from emulator.cluster.shape import Shape
from emulator.policies.slurm.capacity import Capacity, Rooms, fits
from emulator.policies.slurm.jobs import Job
from emulator.policies.slurm.node_sets import NodeSet

_FIRST_WINDOW = 30
"""Seconds. Slurm looks ahead in batches of jobs, whose window doubles from this."""


class Outlook:
    """It holds until a job starts or ends."""

    def __init__(self, capacity: Capacity, gone: Collection[Job], alignment: float) -> None:
        """`gone` are counted as ended already. `alignment` is added to a time that is rounded."""
        self._capacity, self._alignment = capacity, alignment
        self._staying = ~capacity.holdings_of(gone) if gone else None
        free = capacity.free()
        if self._staying is not None:
            free += capacity.total((~self._staying).nonzero()[0])
        self._free = {0: free}
        self._rooms: dict[tuple[int, int], Rooms] = {}
        self._too_few: dict[int, tuple[NodeSet, int]] = {}
        """By shape: some nodes, and a number of ends after which it is known not to fit on them."""

    def rooms(self, shape: Shape, ended: int = 0) -> Rooms:
        """Once so many holdings have ended."""
        if (rooms := self._rooms.get((shape.id, ended))) is None:
            capacity, staying = self._capacity, self._staying
            if ended not in self._free:
                released = slice(ended) if staying is None else staying[:ended].nonzero()[0]
                self._free[ended] = self._free[0] + capacity.total(released)
            rooms = capacity.rooms(shape, self._free[ended], present=not ended and staying is None)
            self._rooms[shape.id, ended] = rooms
        return rooms

    def first_fit(self, shape: Shape, among: NodeSet) -> tuple[float, Rooms] | None:
        """When Slurm expects a job to fit on these nodes, and their rooms then."""
        tried, too_few = self._too_few.get(shape.id, (0, -1))
        if among & ~tried:
            too_few = -1
        if too_few < 0 and fits(shape, present := self.rooms(shape), among):
            return -math.inf, present
        if not fits(shape, self._capacity.when_empty(shape), among):
            return None
        batches = [ended for ended in self._batches(among) if ended > too_few]

        def enough(ended: int) -> bool:
            return fits(shape, self.rooms(shape, ended), among)

        at_once = too_few >= 0 and batches and enough(batches[0])
        found = 0 if at_once else bisect_left(batches, True, key=enough)
        self._too_few[shape.id] = (among, batches[found - 1] if found else max(too_few, 0))
        if found == len(batches):
            return None
        return self._capacity.ends[batches[found] - 1][0], self.rooms(shape, batches[found])

    def _batches(self, among: NodeSet) -> Iterator[int]:
        """How many holdings have ended after each batch of the jobs on these nodes.

        A batch is those that end within a window. If a job on other nodes ends in the window after
        them, Slurm 22.05 takes one more into the batch, however late that ends.
        """
        ends, chosen = self._capacity.ends, self._capacity.holdings_on(among)
        theirs = (chosen if self._staying is None else chosen & self._staying).tobytes()
        if (following := theirs.find(1)) < 0:
            return
        first, window = ends[following][0], _FIRST_WINDOW
        aligned = first + window - (first + self._alignment) % window
        while following >= 0:
            within = bisect_right(ends, (aligned + window, math.inf), following)
            last = max(following, theirs.rfind(1, following, within))
            ended = bisect_right(ends, ends[last], last)
            if (following := theirs.find(1, ended)) >= 0 and self._any_stays(ended, within):
                ended = bisect_right(ends, ends[following], following)
                following = theirs.find(1, ended)
            yield ended
            window *= 2
            while following >= 0 and ends[ended][0] > aligned + window:
                window *= 2

    def _any_stays(self, low: int, high: int) -> bool:
        return low < high and (self._staying is None or bool(self._staying[low:high].any()))
