"""Choosing the nodes of a job's tasks, one task a node."""

from collections.abc import Sequence
from functools import cache

from emulator.cluster.ledger import UNLIMITED, Ledger
from emulator.cluster.shape import Placement, Role
from emulator.jobs.redundant.job import PRIMARY, REDUNDANT


class Mapper:
    """Takes nodes by rising reserved fraction (spreading) or by index (packing)."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        self.ledger = ledger
        self._spreading = name == "spreading"
        self._nodes = range(len(ledger.nodes))
        pool = ledger.pools.get("cpu")
        self.capacity = pool.capacity if pool else [UNLIMITED] * len(self._nodes)
        self.free = pool.free if pool else self.capacity
        """In millionths of a core. It follows the ledger, and so an open plan."""
        self._alike = min(self.capacity) == max(self.capacity)

    def choose(self, role: Role, most: int, free: Sequence[int] | None = None) -> list[int]:
        """Up to `most` nodes that are up and have room for a task, best first."""
        free = free or self.free
        need, up = task_units(role), self.ledger.up
        order: Sequence[int] = self._nodes
        if self._spreading and self._alike:
            order = sorted(order, key=free.__getitem__, reverse=True)
            if 0 not in up:
                del order[most:]
                return order if free[order[-1]] >= need else [n for n in order if free[n] >= need]
        elif self._spreading:
            order = sorted(order, key=lambda node: -free[node] / (self.capacity[node] or 1))
        return [node for node in order if free[node] >= need and up[node]][:most]

    def usable(self, role: Role) -> int:
        """How many nodes could hold a task if nothing else ran."""
        need, up = task_units(role), self.ledger.up
        if self._alike:
            return up.count(1)
        return sum(up[node] for node in self._nodes if self.capacity[node] >= need)

    def fractions(self) -> list[float]:
        """How much of each node is reserved. One that takes no tasks counts as full."""
        nodes = zip(self.free, self.capacity, self.ledger.up, strict=True)
        return [1 - free / whole if up and whole else 1.0 for free, whole, up in nodes]


def task_units(role: Role) -> int:
    """The millionths of a core that a task reserves; 0 where cores are no constraint."""
    return role.needs[0][1] if role.needs else 0


def placement_on(nodes: Sequence[int], primaries: int) -> Placement:
    """A task on each node, the first so many of them primary."""
    if len(nodes) == primaries:
        return tuple(map(_primary, nodes))
    return (*map(_primary, nodes[:primaries]), *map(_redundant, nodes[primaries:]))


@cache
def _primary(node: int) -> tuple[int, str, int]:
    return node, PRIMARY, 1


@cache
def _redundant(node: int) -> tuple[int, str, int]:
    return node, REDUNDANT, 1
