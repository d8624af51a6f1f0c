"""Ruling out, at little cost, the jobs for which no single node has enough left."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from itertools import compress
from operator import ge

from emulator.cluster.constraints import Constraints
from emulator.cluster.ledger import Ledger
from emulator.cluster.placers import Placer
from emulator.cluster.shape import UNIT, Shape
from emulator.policies.job_view import JobView
from emulator.policies.plan import Plan

Amounts = dict[str, int]
"""Millionths by resource."""


def totals_suffice(shape: Shape) -> bool:
    """Whether the cluster's totals say as much of it as a `FitFilter` could."""
    role = next(iter(shape.roles.values()))
    return shape.plain and [amount for _, amount in role.needs] in ([], [UNIT])


@lru_cache(1 << 14)
def least_on_a_node(shape: Shape) -> Amounts:
    """What the job's fullest node must give it."""
    role = next(iter(shape.roles.values()))
    tasks = shape.constraints.fullest_node_tasks(role.requested)
    if not tasks:
        return {}
    least = dict(shape.node_needs)
    for resource, amount in role.needs:
        least[resource] = least.get(resource, 0) + amount * tasks
    if role.gpu_share:
        least.setdefault("gpu", role.gpu_share)
    return least


class FitFilter:
    """The largest sets of resources that nodes have free. Valid until something is released.

    A real queue has hundreds of shapes that fit the cluster's totals but no node, and a search
    for each in every round would take most of a run's time.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._largest: dict[Hashable, list[Amounts]] = {}

    def admit(self, shape: Shape) -> bool:
        """False only when the shape certainly does not fit."""
        if totals_suffice(shape):
            return True
        least = least_on_a_node(shape).items()
        return any(
            all(free[resource] >= amount for resource, amount in least)
            for free in self.largest(shape.constraints)
        )

    def largest(self, constraints: Constraints) -> list[Amounts]:
        """What is free on the nodes that they admit, but for those outdone by another in all."""
        if (largest := self._largest.get(constraints.node_filter)) is None:
            largest = self._largest[constraints.node_filter] = self._survey(constraints)
        return largest

    def _survey(self, constraints: Constraints) -> list[Amounts]:
        ledger = self._ledger
        usable: Iterable[int] = ledger.up
        if constraints.node_filter:
            usable = [node.up and constraints.admits(node) for node in ledger.nodes]
        frees = zip(*[self._free(resource) for resource in ledger.resources], strict=True)
        largest: list[tuple[int, ...]] = []
        for free in sorted(set(compress(frees, usable)), reverse=True):
            for other in largest:
                if all(map(ge, other, free)):
                    break
            else:
                largest.append(free)
        amounts = [dict(zip(ledger.resources, free, strict=True)) for free in largest]
        return amounts if ledger.pools else [{}]

    def _free(self, resource: str) -> list[int]:
        """By node. One with no whole GPU free has the largest gap on those that it shares."""
        ledger = self._ledger
        free = ledger.pools[resource].free
        if resource == "gpu" and ledger.devices:
            free = free[:]
            for node, gap in ledger.widest_gaps.items():
                if free[node] < UNIT:
                    free[node] = gap
        return free


class FilteredPlacer:
    """Places jobs on a plan that releases none. Each failure sharpens its `may_fit`."""

    def __init__(self, plan: Plan, placer: Placer) -> None:
        self._plan, self._placer = plan, placer
        self._filter: FitFilter | None = None
        self._surveyed_at = -1

    def may_fit(self, job: JobView) -> bool:
        return self._plan.may_fit(job) and (not self._filter or self._filter.admit(job.shape))

    def place(self, job: JobView) -> bool:
        if self._plan.place(job, self._placer):
            return True
        self.sharpen()
        return False

    def sharpen(self) -> None:
        if self._surveyed_at != len(self._plan.booked):
            self._filter, self._surveyed_at = FitFilter(self._plan.ledger), len(self._plan.booked)
