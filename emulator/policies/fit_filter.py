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

Amounts = tuple[int, ...]


@lru_cache(1 << 14)
def _least_on_a_node(shape: Shape, resources: tuple[str, ...]) -> Amounts | None:
    """What the job's fullest node must give it. None if the cluster's totals say as much."""
    role = next(iter(shape.roles.values()))
    if shape.plain and [amount for _, amount in role.needs] in ([], [UNIT]):
        return None
    needs = dict(role.needs)
    tasks = shape.constraints.fullest_node_tasks(role.requested)
    return tuple(needs.get(r, 0) * tasks + shape.node_needs.get(r, 0) for r in resources)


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
        if (least := _least_on_a_node(shape, self._ledger.resources)) is None:
            return True
        constraints = shape.constraints
        if (largest := self._largest.get(constraints.node_filter)) is None:
            largest = self._largest[constraints.node_filter] = self._survey(constraints)
        for free in largest:  # noqa: SIM110 (faster than any)
            if all(map(ge, free, least)):
                return True
        return False

    def _survey(self, constraints: Constraints) -> list[Amounts]:
        ledger = self._ledger
        usable: Iterable[int] = ledger.up
        if constraints.node_filter:
            usable = [node.up and constraints.admits(node) for node in ledger.nodes]
        frees = zip(*(pool.free for pool in ledger.pools.values()), strict=True)
        largest: list[Amounts] = []
        for free in sorted(set(compress(frees, usable)), reverse=True):
            if not any(all(map(ge, other, free)) for other in largest):
                largest.append(free)
        return largest if ledger.pools else [()]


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
