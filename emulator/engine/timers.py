"""The event heap."""

import math
from collections.abc import Mapping
from heapq import heapify, heappop, heappush
from typing import Any

from emulator.engine.job import Job
from emulator.engine.service import Service
from emulator.support.data import Data
from emulator.support.saved import Saved

LATE = 1 << 60
"""The rank of node changes, which follow an instant's completions."""

Timer = tuple[float, int, int, Job | None, Any]
"""Time, rank, serial number, and a job or else `(service, data)`. The heap compares these tuples,
so at one instant jobs go in submission order, then the services' timers, then the `LATE` ones."""


class Timers:
    """A job has at most one timer; the ones that it replaced are skipped when they surface."""

    saved = Saved(serial="_serial", by_hand="heap", rebuilt="_stale")

    def __init__(self) -> None:
        self.heap: list[Timer] = []
        self._serial = 0
        self._stale = 0

    def set(self, job: Job, time: float) -> None:
        if job.timer:
            self.cancel(job)
        job.timer = self._serial = self._serial + 1
        heappush(self.heap, (time, job.order, job.timer, job, None))

    def cancel(self, job: Job) -> None:
        job.timer = 0
        self._stale += 1
        if self._stale > 64 and self._stale * 2 > len(self.heap):
            self.heap[:] = filter(_live, self.heap)
            heapify(self.heap)
            self._stale = 0

    def call_at(self, time: float, rank: int, service: Service, data: Any) -> None:
        self._serial += 1
        heappush(self.heap, (time, rank, self._serial, None, (service, data)))

    def next_time(self) -> float:
        heap = self.heap
        while heap:
            time, _, serial, job, _ = heap[0]
            if job is None or job.timer == serial:
                return time
            heappop(heap)
            self._stale -= 1
        return math.inf

    def pop_due(self, now: float, below_rank: int) -> Timer | None:
        """Take the next timer, if its time has come and its rank is low enough."""
        if self.next_time() > now or self.heap[0][1] >= below_rank:
            return None
        timer = heappop(self.heap)
        if (job := timer[3]) is not None:
            job.timer = 0
        return timer

    def snapshot(self) -> Data:
        return {
            **self.saved.export(self),
            "entries": [
                [time, rank, serial, job and job.id, call and [call[0].name, call[1]]]
                for time, rank, serial, job, call in filter(_live, self.heap)
            ],
        }

    def restore(
        self, state: Data, jobs: Mapping[str, Job], services: Mapping[str, Service]
    ) -> None:
        self.saved.restore(self, state)
        self.heap[:] = [
            (time, rank, serial, job and jobs[job], call and (services[call[0]], call[1]))
            for time, rank, serial, job, call in state["entries"]
            if job or call[0] in services
        ]
        heapify(self.heap)


def _live(entry: Timer) -> bool:
    job = entry[3]
    return job is None or job.timer == entry[2]
