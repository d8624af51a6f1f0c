"""Which of the jobs that tenants' quotas hold back may go to the scheduler."""

import math
from heapq import heapify, heappop, heappush

from emulator.cluster.ledger import Ledger
from emulator.cluster.shape import UNIT, units
from emulator.engine.job import Job
from emulator.services.quotas.params import QuotaParams
from emulator.support.data import Data


class Quotas:
    """A job counts against its tenant from when it is let through until it ends."""

    def __init__(self, settings: QuotaParams, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        self._queues: dict[str, list[tuple[float, int, str, int]]] = {}
        """Each tenant's held jobs as a heap: minus the priority, order, id and size."""
        self._claimed: dict[str, int] = {}
        self._total = 0
        self.borrowed = 0

    def size(self, job: Job) -> int:
        resource = self._settings.resource
        roles = job.shape.roles.values()
        return sum(units(role.demand.get(resource, 0)) * role.requested for role in roles)

    def objection(self, job: Job) -> str | None:
        """Why the job could never be let through, if so."""
        most = self._quota(job.spec.get("tenant", "")) + self._allowance()
        if self.size(job) <= most:
            return None
        asked = f"{self.size(job) / UNIT:g} {self._settings.resource}"
        return f"needs {asked}; its tenant's quota allows {most / UNIT:g}"

    def enqueue(self, job: Job) -> None:
        entry = (-job.spec.get("priority", 0), job.order, job.id, self.size(job))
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

    def snapshot(self) -> Data:
        return {"queues": self._queues, "claimed": self._claimed, "borrowed": self.borrowed}

    def restore(self, state: Data) -> None:
        self._queues = {tenant: [*map(tuple, queue)] for tenant, queue in state["queues"].items()}
        self._claimed, self.borrowed = state["claimed"], state["borrowed"]
        self._total = sum(self._claimed.values())
