"""Which of the jobs that tenants' quotas hold back may go to the scheduler."""

import math
from collections import Counter
from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

from emulator.cluster.ledger import Ledger
from emulator.cluster.shape import UNIT, units
from emulator.engine.invariants import require
from emulator.engine.job import Job
from emulator.protocol import Fields
from emulator.services.quotas.params import QuotaParams
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved, Stateful


class Queued(NamedTuple):
    """A held job. The least goes first."""

    minus_priority: float
    order: int
    id: str
    size: int


def _load_queues(saved: dict[str, list[Any]]) -> dict[str, list[Queued]]:
    return {tenant: [Queued(*entry) for entry in queue] for tenant, queue in saved.items()}


class Quotas(Stateful):
    """A job counts against its tenant from when it is let through until it ends."""

    saved = Saved(
        queues=Converted("_queues", _load_queues),
        claimed="_claimed",
        borrowed="borrowed",
        rebuilt="_settings _ledger _total",
    )

    def __init__(self, settings: QuotaParams, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        self._queues: dict[str, list[Queued]] = {}
        """Each tenant's held jobs as a heap."""
        self._claimed: dict[str, int] = {}
        self._total = 0
        self.borrowed = 0

    def size(self, job: Job) -> int:
        resource = self._settings.resource
        roles = job.shape.roles.values()
        return sum(units(role.demand.get(resource, 0)) * role.requested for role in roles)

    def rejection_reason(self, job: Job) -> str | None:
        """Why the job could never be let through, if so."""
        most = self._quota(job.spec.get("tenant", "")) + self._allowance()
        if self.size(job) <= most:
            return None
        asked = f"{self.size(job) / UNIT:g} {self._settings.resource}"
        return f"needs {asked}; its tenant's quota allows {most / UNIT:g}"

    def describe(self, job: Job) -> Fields | None:
        """The job's `quota` on the wire."""
        settings = self._settings
        quota = settings.tenants.get(job.spec.get("tenant", ""), settings.default)
        return None if quota is None else {"quota": {settings.resource: quota}}

    def enqueue(self, job: Job) -> None:
        entry = Queued(-job.spec.get("priority", 0), job.order, job.id, self.size(job))
        heappush(self._queues.setdefault(job.spec.get("tenant", ""), []), entry)

    def end(self, job: Job) -> None:
        self._claim(job.spec.get("tenant", ""), -self.size(job))

    def let_through(self) -> list[str]:
        """The jobs that fit their quota now, then those that can borrow. None passes its peers."""
        released = []
        for borrowing in (False, True) if self._settings.borrow else (False,):
            heads = [(queue[0], tenant) for tenant, queue in self._queues.items()]
            heapify(heads)
            while heads:
                (_, _, name, size), tenant = heappop(heads)
                over = self._claimed.get(tenant, 0) + size - self._quota(tenant)
                if over > 0 and not (borrowing and self._may_borrow(over, size)):
                    continue
                self.borrowed += over > 0
                self._claim(tenant, size)
                released.append(name)
                queue = self._queues[tenant]
                heappop(queue)
                if queue:
                    heappush(heads, (queue[0], tenant))
                else:
                    del self._queues[tenant]
        return released

    def _may_borrow(self, over: float, size: int) -> bool:
        capacity = self._ledger.capacity(self._settings.resource) * UNIT
        return over <= self._allowance() and (self._total + size <= capacity or not self._total)

    def _claim(self, tenant: str, size: int) -> None:
        self._claimed[tenant] = self._claimed.get(tenant, 0) + size
        self._total += size

    def _quota(self, tenant: str) -> float:
        quota = self._settings.tenants.get(tenant, self._settings.default)
        return math.inf if quota is None else units(quota)

    def _allowance(self) -> float:
        limit = self._settings.borrow_limit if self._settings.borrow else 0
        return math.inf if limit is None else units(limit)

    def restore(self, state: Data) -> None:
        super().restore(state)
        self._total = sum(self._claimed.values())

    def validate(self, released: list[Job]) -> None:
        claimed: Counter[str] = Counter()
        for job in released:
            claimed[job.spec.get("tenant", "")] += self.size(job)
        require(
            claimed == Counter(self._claimed), "the tenants' claims are not those of their jobs"
        )
