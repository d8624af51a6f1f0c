"""Keeping a tenant within its quota when its jobs grow beyond what they requested."""

from collections import Counter
from collections.abc import Mapping
from heapq import heapify, heappop, heappush

from emulator.cluster.shape import units
from emulator.engine.job import Job
from emulator.protocol import Placement


class _Holding:
    """What one job holds of the resource that quotas count, in millionths."""

    def __init__(self, job: Job, placement: Placement, resource: str) -> None:
        self._roles = roles = job.shape.roles
        self._per_task = {name: units(role.demand.get(resource, 0)) for name, role in roles.items()}
        self._placement = placement
        self._tasks: Counter[str] = Counter()
        for _, role, count in placement:
            self._tasks[role] += count
        self.amount = sum(self._per_task[role] * count for role, count in self._tasks.items())
        self.requested = sum(self._per_task[name] * role.requested for name, role in roles.items())
        beside_tasks = units(job.shape.least_beside_tasks(resource))
        self.requested += beside_tasks
        self.amount += beside_tasks if placement else 0

    def drop_task(self) -> int:
        """Give up a task of the role that is furthest above its request. Returns what it held."""
        role = max(
            self._tasks,
            key=lambda name: (
                (self._tasks[name] - self._roles[name].requested) * self._per_task[name]
            ),
        )
        self._tasks[role] -= 1
        self.amount -= self._per_task[role]
        return self._per_task[role]

    def placement(self) -> Placement:
        """The tasks that are left are the first ones."""
        left, kept = self._tasks.copy(), []
        for node, role, count in self._placement:
            if tasks := min(count, left[role]):
                kept.append((node, role, tasks))
                left[role] -= tasks
        return tuple(kept)


def held_amount(placements: Mapping[Job, Placement], resource: str) -> int:
    return sum(_Holding(job, placement, resource).amount for job, placement in placements.items())


def cut_to(most: float, placements: Mapping[Job, Placement], resource: str) -> dict[Job, Placement]:
    """Smaller placements for those of a tenant's jobs that must shrink for it to hold `most`.

    Tasks go one by one from the job that is furthest above its request, the latest job first.
    """
    holdings = {job: _Holding(job, placement, resource) for job, placement in placements.items()}
    excess = sum(holding.amount for holding in holdings.values()) - most
    grown = [(h.requested - h.amount, -job.order, job) for job, h in holdings.items()]
    heapify(grown)
    shrunk: dict[Job, _Holding] = {}
    while excess > 0 and grown[0][0] < 0:
        _, _, job = heappop(grown)
        holding = shrunk[job] = holdings[job]
        excess -= holding.drop_task()
        heappush(grown, (holding.requested - holding.amount, -job.order, job))
    return {job: holding.placement() for job, holding in shrunk.items()}
