"""What a run reports of its redundant jobs."""

import math
from typing import NamedTuple

from emulator.protocol import Fields
from emulator.support.saved import Converted, Nested, Saved, Stateful
from emulator.support.tally import Tally

_MOST_BLOCKS = 64
_FEWEST_ARRIVALS = 64


class Outcome(NamedTuple):
    slowdown: float
    response: float
    service: float
    cost: float
    cancelled_cost: float
    launched: int


class Outcomes(Stateful):
    """Figures over the completed jobs that are reported on."""

    saved = Saved(
        pending=Converted("pending", lambda saved: list(map(Outcome._make, saved))),
        sums="_sums",
        slowdown=Nested("_slowdown"),
        response=Nested("_response"),
    )

    def __init__(self) -> None:
        self.pending: list[Outcome] = []
        """The jobs that are not counted yet."""
        self._slowdown, self._response = Tally(), Tally()
        self._sums = [0.0, 0.0, 0.0, 0.0]

    def count_pending(self) -> None:
        if self.pending:
            slowdowns, responses, *others = zip(*self.pending, strict=True)
            self._slowdown.extend(slowdowns)
            self._response.extend(responses)
            self._sums = [sum(new, old) for new, old in zip(others, self._sums, strict=True)]
            self.pending.clear()

    def figures(self) -> Fields:
        self.count_pending()
        jobs = len(self._slowdown)
        service, cost, cancelled, launched = self._sums
        means = {"avg_service": service, "avg_cost": cost, "avg_launched_tasks": launched}
        return {
            **self._slowdown.figures("slowdown", 4),
            **self._response.figures("response"),
            **{key: round(total / jobs, 4) if jobs else None for key, total in means.items()},
            "cancelled_cpu_seconds": round(cancelled, 3),
            "cancelled_share": round(cancelled / cost, 6) if cost else 0.0,
        }


class QueueTrend(Stateful):
    """Tells a queue that grows without bound from one that is long at times, in bounded memory."""

    saved = Saved(
        blocks=Converted("blocks", lambda blocks: list(map(tuple, blocks))),
        block_size="block_size",
        room="room",
        shortest=Converted("shortest", tuple),
        last_time="last_time",
    )

    def __init__(self) -> None:
        self.blocks: list[tuple[int, float]] = []
        """For each block of arrivals, the shortest queue that one of them met, and when."""
        self.block_size = self.room = 1
        self.shortest = (0, -1.0)
        self.last_time = -1.0

    def arrival(self, time: float, waiting: int) -> None:
        if time == self.last_time:  # a batch makes a queue, but says nothing of its growth
            return
        self.last_time = time
        if waiting <= self.shortest[0] or self.room == self.block_size:
            self.shortest = (waiting, time)
        self.room -= 1
        if not self.room:
            blocks = self.blocks
            blocks.append(self.shortest)
            if len(blocks) == _MOST_BLOCKS:
                self.blocks = list(map(min, blocks[::2], blocks[1::2]))
                self.block_size *= 2
            self.room = self.block_size

    def growth(self) -> float:
        """Jobs a second, or 0 if the queue is stable.

        It grows if it never empties over the second half of the arrivals, and in the last quarter
        stays above both its low of the third and √arrivals, as far as chance alone would take it.
        """
        count = len(self.blocks)
        if (arrivals := count * self.block_size) < _FEWEST_ARRIVALS:
            return 0.0
        third, then = min(self.blocks[count // 2 : count * 3 // 4])
        fourth, later = min(self.blocks[count * 3 // 4 :])
        if not third or fourth <= max(third, math.sqrt(arrivals)):
            return 0.0
        return (fourth - third) / (later - then)
