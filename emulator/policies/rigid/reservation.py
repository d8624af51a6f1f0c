"""Holding capacity for a blocked job while others are backfilled."""

import heapq
import math
from collections.abc import Iterable

from emulator.cluster.ledger import UNLIMITED, Ledger
from emulator.cluster.placers import Placer, find_placement
from emulator.cluster.shape import UNIT, Placement
from emulator.policies import JobView, Plan
from emulator.policies.fit_filter import FitFilter
from emulator.policies.indexes import amounts
from emulator.policies.shape_index import ShapeIndex

Ends = Iterable[tuple[float, int, JobView]]
"""The placed jobs in order of their expected ends."""


def reserve(plan: Plan, job: JobView, now: float, ends: Ends) -> "ByTotal | ByNodes":
    """Find the earliest `time` at which the job fits by the estimates."""
    needs = [need for role in job.roles.values() for need in role.needs]
    any_unit_will_do = job.shape.plain and [amount for _, amount in needs] == [UNIT]
    if any_unit_will_do and not plan.ledger.devices and plan.ledger.all_up():
        resource = needs[0][0]
        # Totals suffice for GPUs, or on one node. Free cores may be fractions spread over nodes.
        if resource == "gpu" or plan.ledger.size == 1:
            return ByTotal(plan, job, now, ends, resource)
    return ByNodes(plan, job, now, ends)


class ByTotal:
    """For a job that takes any free units of one resource."""

    def __init__(self, plan: Plan, job: JobView, now: float, ends: Ends, resource: str) -> None:
        self._plan, self._resource = plan, resource
        self._spare = plan.ledger.pools[resource].spare - job.shape.totals[resource]
        self.time = math.inf
        for end, _, ending in ends:
            if end > self.time:
                break
            self._spare += self._held(ending, plan.placement(ending))
            if self.time == math.inf and self._spare >= 0:
                self.time = max(end, now)

    def _held(self, job: JobView, placement: Placement) -> int:
        if job.shape.node_needs and not job.shape.exclusive:
            return amounts(job.shape, placement).get(self._resource, 0)
        if not job.shape.exclusive:
            return job.shape.totals.get(self._resource, 0)
        capacity = self._plan.ledger.pools[self._resource].capacity
        return sum(capacity[node] for node in {node for node, _, _ in placement})

    def spared(self, shapes: ShapeIndex, among: int) -> int:
        """These shapes, without those that would certainly delay the reservation."""
        return shapes.within(among, {self._resource: self._spare})

    def start_beside(self, job: JobView, placer: Placer) -> bool:
        """Start a job that will outlast the reserved time, unless that would delay it."""
        if (placement := self._plan.find(job, placer)) is None:
            return False
        held = self._held(job, placement)
        if job.shape.shares_gpus and self._resource == "gpu":
            held = UNIT * sum(count for _, _, count in placement)
        if held > self._spare:
            return False
        self._spare -= held
        return self._plan.assign(job, placement)


class ByNodes:
    """For any other job, which is given particular nodes, as Slurm does it."""

    def __init__(self, plan: Plan, job: JobView, now: float, ends: Ends) -> None:
        self._plan = plan
        self._future = future = plan.ledger.copy()
        self.time = math.inf
        shape, role = job.shape, job.roles["worker"]
        rooms_suffice = shape.constraints.rooms_suffice and len(shape.roles) == 1
        rooms: dict[int, int] | None = None
        for end, _, ending in ends:
            if end > self.time:
                break
            placement = plan.placement(ending)
            future.give(ending.id, ending.shape, placement)
            if self.time < math.inf or not _has_totals(future, job):
                continue
            changed = range(len(future.nodes)) if rooms is None else [n for n, _, _ in placement]
            rooms = rooms or {}
            rooms.update((n, room) for n in changed if (room := future.room(n, shape, role)) > 0)
            most_nodes = shape.constraints.max_nodes or len(rooms)
            if sum(heapq.nlargest(most_nodes, rooms.values())) >= role.requested and (
                rooms_suffice or find_placement(future, shape)
            ):
                self.time = max(end, now)
        reserved = find_placement(future, shape) if self.time < math.inf else None
        future.take(job.id, shape, reserved or ())
        self._nodes = [node for node, _, _ in reserved or ()]
        self._lasting: tuple[int, Ledger, FitFilter] | None = None

    def _left(self) -> tuple[int, Ledger, FitFilter]:
        """What is free now, and still will be beside the reserved job."""
        if self._lasting is None or self._lasting[0] != len(self._plan.booked):
            ledger = self._plan.ledger.copy()
            for resource, pool in ledger.pools.items():
                later = self._future.pools[resource].free
                for node in self._nodes:
                    if later[node] < pool.free[node] < UNLIMITED // 2:
                        pool.add(node, later[node] - pool.free[node])
            self._lasting = len(self._plan.booked), ledger, FitFilter(ledger)
        return self._lasting

    def spared(self, shapes: ShapeIndex, among: int) -> int:
        if not among:
            return 0
        _, ledger, fit_filter = self._left()
        return shapes.admitted(shapes.within_spare(among, ledger), fit_filter)

    def start_beside(self, job: JobView, placer: Placer) -> bool:
        if (placement := find_placement(self._left()[1], job.shape, placer)) is None:
            return False
        if self._future.take(job.id, job.shape, placement) and self._plan.assign(job, placement):
            return True
        self._future.give(job.id, job.shape, placement)
        return False


def _has_totals(ledger: Ledger, job: JobView) -> bool:
    shape = job.shape
    for resource, amount in shape.totals.items():
        # What is spare leaves out the gaps on shared devices.
        if ledger.pools[resource].spare < amount and not (shape.shares_gpus and resource == "gpu"):
            return False
    return True
