"""The pending jobs, in the order in which both passes take them."""

from bisect import bisect_left, insort
from collections import Counter
from operator import attrgetter

from emulator.policies.slurm.jobs import Entry, Job
from emulator.policies.slurm.priority import PriorityRule
from emulator.slurm.site import Site

_DIGIT = 64
"""Bits."""
_order = attrgetter("order")


class Queue:
    def __init__(self, site: Site, priorities: PriorityRule) -> None:
        self._priorities = priorities
        self._preempts = {n: qos.preempts for n, qos in site.qos.items() if qos.preempts}
        if site.preemption.by != "qos":
            self._preempts = {}
        self._entries: list[Entry] = []
        self._sorted = True
        self._jobs_by_qos: Counter[str] = Counter()
        self._ranks: dict[str, int] = {}
        self.lanes: Counter[str] = Counter()
        """How many entries each partition or reservation has."""
        self.sorts: dict[int, dict[Entry, None]] = {}
        self.together: dict[str, list[Job]] = {}
        """The parts of each heterogeneous job."""

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def entries(self) -> list[Entry]:
        if not self._sorted:
            self._ranks, self._sorted = self._preemption_ranks(), True
            for entry in self._entries:
                entry.order_at_0 = self._order_at_0(entry)
            self.sort()
        return self._entries

    def sort(self) -> bool:
        """By new priorities. Returns whether that has changed the order."""
        before = list(self._entries)
        self._prioritise(before)
        self._entries.sort(key=_order)
        return self._entries != before

    def add(self, job: Job) -> None:
        self._count_qos(job, 1)
        for entry in job.entries:
            self.lanes[entry.lane] += 1
            self.sorts.setdefault(entry.sort, {})[entry] = None
            entry.ages_from = self._priorities.ages_from(job)
            entry.order_at_0 = self._order_at_0(entry)
            self._prioritise([entry])
            insort(self._entries, entry, key=_order)
        if whole := job.submission.get("heterogeneous"):
            insort(self.together.setdefault(whole, []), job, key=lambda part: part.view.order)

    def remove(self, job: Job) -> None:
        self._count_qos(job, -1)
        for entry in job.entries:
            self.lanes[entry.lane] -= 1
            if not self.lanes[entry.lane]:
                del self.lanes[entry.lane]
            del self.sorts[entry.sort][entry]
            if not self.sorts[entry.sort]:
                del self.sorts[entry.sort]
            del self._entries[bisect_left(self._entries, entry.order, key=_order)]
        if whole := job.submission.get("heterogeneous"):
            self.together[whole].remove(job)
            if not self.together[whole]:
                del self.together[whole]

    def _prioritise(self, entries: list[Entry]) -> None:
        self._priorities.update(entries)
        for entry in entries:
            entry.order = entry.order_at_0 - (entry.priority << _DIGIT * 2)

    def _order_at_0(self, entry: Entry) -> int:
        """One number with a digit for each test, which sorts several times as fast as a tuple."""
        job, order = entry.job, 0
        for digit in (
            self._ranks.get(job.submission["qos"], 0),
            "reservation" not in job.submission,
            -entry.partition.tier,
            0,
            job.view.order,
            job.entries.index(entry),
        ):
            order = (order << _DIGIT) + digit
        return order

    def _count_qos(self, job: Job, change: int) -> None:
        if self._preempts:
            qos = job.submission["qos"]
            self._jobs_by_qos[qos] += change
            self._sorted &= self._jobs_by_qos[qos] != (change > 0)

    def _preemption_ranks(self) -> dict[str, int]:
        """A QOS comes after each waiting one that could preempt it."""
        waiting = +self._jobs_by_qos
        ranks = dict.fromkeys(waiting, 0)
        for _ in waiting:
            for name in sorted(waiting):
                for victim in (ranks.keys() - {name}) & set(self._preempts.get(name, ())):
                    ranks[victim] = max(ranks[victim], ranks[name] + 1)
        return ranks
