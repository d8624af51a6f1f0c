"""Counting tasks against the cluster's totals, before any node is chosen."""

import copy

from emulator.cluster.shape import units
from emulator.policies import JobView, View
from emulator.policies.ps.measurements import Size


class Budget:
    def __init__(self, view: View) -> None:
        """All that the nodes which are up offer to jobs, in millionths."""
        ledger = view.ledger
        self.totals = {
            resource: sum(
                pool.capacity[node.id] - units(ledger.held.get(node.id, {}).get(resource, 0))
                for node in ledger.nodes
                if node.up
            )
            for resource, pool in ledger.pools.items()
        }
        self.left = dict(self.totals)

    def part(self, share: float) -> "Budget":
        """A new budget with a share of the totals."""
        part = copy.copy(self)
        part.left = {resource: int(total * share) for resource, total in self.totals.items()}
        return part

    def affords(self, job: JobView, size: Size) -> bool:
        return all(amount <= self.left[resource] for resource, amount in _cost(job, size).items())

    def spend(self, job: JobView, size: Size) -> bool:
        """Take so many tasks, if they are affordable. A negative count gives them back."""
        if not self.affords(job, size):
            return False
        for resource, amount in _cost(job, size).items():
            self.left[resource] -= amount
        return True

    def dominant_share(self, job: JobView, size: Size) -> float:
        shares = (amount / max(1, self.totals[r]) for r, amount in _cost(job, size).items())
        return max(shares, default=0.0)


def _cost(job: JobView, size: Size) -> dict[str, int]:
    cost: dict[str, int] = {}
    for role, count in zip(("ps", "worker"), size, strict=True):
        for resource, amount in job.roles[role].needs:
            cost[resource] = cost.get(resource, 0) + amount * count
    return cost
