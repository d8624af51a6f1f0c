"""Which of the jobs that tenants' quotas hold back may go to the scheduler."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from heapq import heappop, heappush
from itertools import islice
from typing import Any

from emulator.cluster.ledger import Ledger
from emulator.cluster.shape import UNIT, units
from emulator.engine.invariants import require
from emulator.engine.job import Job
from emulator.protocol import Fields, Placement
from emulator.services.quotas.growth import cut_to, held_amount
from emulator.services.quotas.heads import Head, Heads, Queued
from emulator.services.quotas.params import QuotaParams
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved, Stateful


def _tenant(job: Job) -> str:
    return job.spec.get("tenant", "")


def _load_queues(saved: dict[str, list[Any]]) -> dict[str, list[Queued]]:
    return {tenant: [Queued(*entry) for entry in queue] for tenant, queue in saved.items()}


class Quotas(Stateful):
    """A job counts against its tenant from when it is let through until it ends.

    It counts at its requested size, which it can therefore always have. Only what it takes beyond
    that can be cut.
    """

    saved = Saved(
        queues=Converted("_queues", _load_queues),
        withdrawn="_withdrawn",
        claimed="_claimed",
        borrowed="borrowed",
        capped="capped",
        rebuilt="_settings _ledger _total _within _borrowing _changed",
    )

    def __init__(self, settings: QuotaParams, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        self._queues: dict[str, list[Queued]] = {}
        """Each tenant's held jobs as a heap."""
        self._withdrawn: dict[str, None] = {}
        self._claimed: dict[str, int] = {}
        self._total = 0
        self._within, self._borrowing = Heads(), Heads()
        """The first job of each queue, if it fits its quota, or else if it may borrow."""
        self._changed: set[str] = set()
        """The tenants whose place in those may be out of date."""
        self.borrowed = self.capped = 0

    def size(self, job: Job) -> int:
        resource = self._settings.resource
        roles = job.shape.roles.values()
        tasks = sum(units(role.demand.get(resource, 0)) * role.requested for role in roles)
        return tasks + units(job.shape.least_beside_tasks(resource))

    def rejection_reason(self, job: Job) -> str | None:
        """Why the job could never be let through, if so."""
        most = self._ceiling(_tenant(job))
        if self.size(job) <= most:
            return None
        asked = f"{self.size(job) / UNIT:g} {self._settings.resource}"
        return f"needs {asked}; its tenant's quota allows {most / UNIT:g}"

    def describe(self, job: Job) -> Fields | None:
        """The job's `quota` on the wire."""
        settings = self._settings
        quota = settings.tenants.get(_tenant(job), settings.default)
        return None if quota is None else {"quota": {settings.resource: quota}}

    def enqueue(self, job: Job) -> None:
        entry = Queued(-job.spec.get("priority", 0), job.order, job.id, self.size(job))
        heappush(self._queues.setdefault(_tenant(job), []), entry)
        self._changed.add(_tenant(job))

    def withdraw(self, job: Job) -> None:
        """Take a job off its queue. It stays in the heap until it surfaces, which costs less."""
        self._withdrawn[job.id] = None
        self._drop_withdrawn(_tenant(job))
        self._changed.add(_tenant(job))

    def end(self, job: Job) -> None:
        self._claim(_tenant(job), -self.size(job))

    def let_through(self) -> list[str]:
        """The jobs that may go to the scheduler now."""
        released = list(self._release_in_turn())
        self.borrowed += sum(borrows for _, _, borrows in released)
        return [job.id for _, job, _ in released]

    def would_let_through(self, at_most: int) -> int:
        """How many jobs `let_through` would give now. It changes nothing."""
        released = list(islice(self._release_in_turn(), at_most))
        for tenant, job, _ in released:
            self._claim(tenant, -job.size)
            heappush(self._queues.setdefault(tenant, []), job)
        return len(released)

    def cut_down(
        self, planned: Mapping[Job, Placement], released: Iterable[Job]
    ) -> dict[Job, Placement]:
        """Smaller placements, where the planned ones would take a tenant above its ceiling."""
        by_tenant: dict[str, dict[Job, Placement]] = {
            _tenant(job): {} for job in planned if self._ceiling(_tenant(job)) < math.inf
        }
        for job in released if by_tenant else ():
            if (placements := by_tenant.get(_tenant(job))) is not None:
                placements[job] = planned.get(job, job.placement)
        cut: dict[Job, Placement] = {}
        for tenant, placements in by_tenant.items():
            cut |= cut_to(self._ceiling(tenant), placements, self._settings.resource)
        self.capped += len(cut)
        return cut

    def _release_in_turn(self) -> Iterator[tuple[str, Queued, bool]]:
        """The jobs that fit their quota, then those that can borrow. None passes its peers.

        Each comes with its tenant and whether it borrows, once it is claimed and off its queue.
        """
        while True:
            self._review()
            if head := self._within.first(math.inf):
                yield *self._release(head), False
            elif head := self._borrowing.first(self._unclaimed()):
                yield *self._release(head), True
            else:
                return

    def _review(self) -> None:
        """File the first job of each tenant that has changed by how it could be let through."""
        for tenant in self._changed:
            self._within.discard(tenant)
            self._borrowing.discard(tenant)
            if queue := self._queues.get(tenant):
                over = self._claimed.get(tenant, 0) + queue[0].size - self._quota(tenant)
                if over <= self._allowance():
                    (self._borrowing if over > 0 else self._within).add(tenant, queue[0])
        self._changed.clear()

    def _release(self, head: Head) -> tuple[str, Queued]:
        job, tenant = head
        self._claim(tenant, job.size)
        heappop(self._queues[tenant])
        self._drop_withdrawn(tenant)
        return tenant, job

    def _drop_withdrawn(self, tenant: str) -> None:
        queue = self._queues[tenant]
        while queue and queue[0].id in self._withdrawn:
            del self._withdrawn[heappop(queue).id]
        if not queue:
            del self._queues[tenant]

    def _unclaimed(self) -> float:
        """The most that a job can borrow. While nothing is claimed, any job can."""
        capacity = self._ledger.capacity(self._settings.resource) * UNIT
        return capacity - self._total if self._total else math.inf

    def _claim(self, tenant: str, size: int) -> None:
        self._claimed[tenant] = self._claimed.get(tenant, 0) + size
        self._total += size
        self._changed.add(tenant)

    def _quota(self, tenant: str) -> float:
        quota = self._settings.tenants.get(tenant, self._settings.default)
        return math.inf if quota is None else units(quota)

    def _ceiling(self, tenant: str) -> float:
        return self._quota(tenant) + self._allowance()

    def _allowance(self) -> float:
        limit = self._settings.borrow_limit if self._settings.borrow else 0
        return math.inf if limit is None else units(limit)

    def restore(self, state: Data) -> None:
        super().restore(state)
        self._total = sum(self._claimed.values())
        self._changed.update(self._queues)

    def validate(self, released: list[Job]) -> None:
        claimed: Counter[str] = Counter()
        for job in released:
            claimed[_tenant(job)] += self.size(job)
        require(
            claimed == Counter(self._claimed), "the tenants' claims are not those of their jobs"
        )
        for tenant in claimed:
            placements = {job: job.placement for job in released if _tenant(job) == tenant}
            most = max(self._ceiling(tenant), claimed[tenant])  # a branch may lower a quota
            held = held_amount(placements, self._settings.resource)
            require(held <= most, f"tenant {tenant!r} holds {held / UNIT:g}, beyond its quota")
