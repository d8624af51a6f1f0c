"""The jobs at the heads of the tenants' queues, so that an instant need not look at each tenant."""

from bisect import bisect_left, insort
from typing import NamedTuple


class Queued(NamedTuple):
    """A held job. The least goes first."""

    minus_priority: float
    order: int
    id: str
    size: int


Head = tuple[Queued, str]
"""A job and its tenant."""


class Heads:
    """At most one job of each tenant."""

    def __init__(self) -> None:
        self._by_tenant: dict[str, Queued] = {}
        self._by_size: dict[int, list[Head]] = {}
        """Each list is sorted."""

    def add(self, tenant: str, job: Queued) -> None:
        self._by_tenant[tenant] = job
        insort(self._by_size.setdefault(job.size, []), (job, tenant))

    def discard(self, tenant: str) -> None:
        if job := self._by_tenant.pop(tenant, None):
            heads = self._by_size[job.size]
            del heads[bisect_left(heads, (job, tenant))]
            if not heads:
                del self._by_size[job.size]

    def first(self, most: float) -> Head | None:
        """Of those whose size is at most this."""
        fitting = [heads[0] for size, heads in self._by_size.items() if size <= most]
        return min(fitting) if fitting else None
