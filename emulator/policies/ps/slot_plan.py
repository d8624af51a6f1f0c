"""DL2's way to allocate: empty the cluster, then grant tasks one at a time."""

from collections.abc import Sequence
from heapq import heapreplace
from operator import add, itemgetter
from typing import NamedTuple

from emulator.cluster.shape import Placement, Role, Shape, units
from emulator.policies import Decision, JobView, View

WORKER, PS, PAIR = range(3)
"""What a grant can be, numbered as DL2 numbers a job's actions."""

_FIELD = 96
"""A node's free resources are packed in one integer, so that one subtraction tests them all."""
_GUARD = 1 << _FIELD - 1
_NODE_BITS = 20
_NODE_MASK = (1 << _NODE_BITS) - 1
_FULL_LOAD = 720720 << 10


def declared_epochs(job: JobView) -> float:
    """For a job that runs until it converges, the most that it may take."""
    return float(job.fields["epochs"] or job.fields["convergence"]["max_epochs"])


def remaining_fraction(job: JobView) -> float:
    return max(0.0, 1 - job.progress / declared_epochs(job))


class Demand(NamedTuple):
    """One sort of grant for one shape."""

    amounts: tuple[int, ...]
    """Millionths of each of the ledger's resources."""
    packed: int
    loads: dict[int, int]
    """What it adds to a node's key, for each class of node that is large enough."""


class SlotPlan:
    """One slot's allocation, kept apart from the view. Jobs are named by their index in `jobs`.

    `reset` empties it for the next slot, and is much faster than building another.
    """

    def __init__(self, view: View) -> None:
        self._nodes: object = None
        self.reset(view)

    def reset(self, view: View) -> None:
        ledger = view.ledger
        nodes = (bytes(ledger.up), dict(ledger.held), ledger.size, ledger.pools)
        if nodes != self._nodes:
            self._nodes = nodes
            self._survey(view)
        self.jobs = jobs = list(view.jobs)
        self.demands = [self._known.get(job.shape.id) or self._price(job.shape) for job in jobs]
        """For each job, its `Demand` for a `WORKER`, a `PS` and a `PAIR`."""
        self.limits = [job.shape.roles["worker"].max for job in jobs]
        """The most tasks of each role."""
        self.workers = [0] * len(jobs)
        self.ps = [0] * len(jobs)
        self.grants: list[tuple[int, int, int]] = []
        """`(job, what, node)` for each grant so far."""
        self.spare = self._empty_free[:]
        """For each node, a number that stands for all that is free on it."""
        self._heaps = [heap[:] for heap in self._empty_heaps]

    def grant(self, job: int, what: int) -> bool:
        """Add to a job on the least loaded node. If it does not fit there, answer False."""
        _, packed, loads = self.demands[job][what]
        heaps = self._heaps
        if len(heaps) == 1 and loads:
            which = 0
        elif loads:
            which = min(loads, key=lambda each: heaps[each][0])
        else:
            return what == PAIR and self.grant(job, WORKER) and self.grant(job, PS)
        heap = heaps[which]
        node = heap[0] & _NODE_MASK
        left = self.spare[node] - packed
        if left & self._guards != self._guards:
            return False
        self.spare[node] = left
        heapreplace(heap, heap[0] + loads[which])
        if what != PS:
            self.workers[job] += 1
        if what != WORKER:
            self.ps[job] += 1
        self.grants.append((job, what, node))
        return True

    def grant_on(self, job: int, what: int, node: int) -> bool:
        """The same on a chosen node. It leaves the order of least load as it was."""
        left = self.spare[node] - self.demands[job][what].packed
        if left & self._guards != self._guards:
            return False
        self.spare[node] = left
        self.workers[job] += what != PS
        self.ps[job] += what != WORKER
        self.grants.append((job, what, node))
        return True

    def next_node(self, job: int, what: int) -> int | None:
        """The node that `grant` would try."""
        keys = [self._heaps[each][0] for each in self.demands[job][what].loads]
        return min(keys) & _NODE_MASK if keys else None

    def capped(self, job: int, what: int) -> bool:
        limit = self.limits[job]
        return (what != PS and self.workers[job] >= limit) or (
            what != WORKER and self.ps[job] >= limit
        )

    def free(self, node: int) -> tuple[int, ...]:
        """Millionths of each resource."""
        packed = self.spare[node]
        return tuple([packed >> _FIELD * i & _GUARD - 1 for i in range(len(self.totals))])

    def dominant_share(self, job: int) -> float:
        worker, server, _ = self.demands[job]
        workers, ps = self.workers[job], self.ps[job]
        amounts = zip(worker.amounts, server.amounts, self.totals, strict=True)
        return max([(w * workers + s * ps) / total for w, s, total in amounts], default=0.0)

    def placements(self) -> list[Placement]:
        """Each job's workers, then its servers, by node."""
        workers: list[list[tuple[int, str, int]]] = [[] for _ in self.jobs]
        servers: list[list[tuple[int, str, int]]] = [[] for _ in self.jobs]
        for job, what, node in sorted(self.grants, key=itemgetter(2)):
            if what != PS:
                on = workers[job]
                on.append((node, "worker", on.pop()[2] + 1 if on and on[-1][0] == node else 1))
            if what != WORKER:
                on = servers[job]
                on.append((node, "ps", on.pop()[2] + 1 if on and on[-1][0] == node else 1))
        return list(map(tuple, map(add, workers, servers)))

    def decision(self) -> Decision:
        planned = zip(self.jobs, self.placements(), strict=True)
        return Decision(
            {job.id: {"placement": new} for job, new in planned if new != job.placement}
        )

    def _survey(self, view: View) -> None:
        ledger = view.ledger
        self._resources, pools = ledger.resources, ledger.pools.values()
        self._guards = _pack([_GUARD] * len(pools))
        self._known: dict[int, tuple[Demand, ...]] = {}
        self.open_nodes = [node.id for node in ledger.nodes if node.up]
        self.totals = [max(1, pool.total) for pool in pools]
        self.node_size = [max(1, *pool.capacity) for pool in pools]
        """The most of each resource that any node has."""
        self._empty_free = [self._guards] * len(ledger.nodes)
        classes: dict[tuple[int, ...], list[int]] = {}
        for node in self.open_nodes:
            held = ledger.held.get(node, {})
            offered = tuple(
                max(0, pool.capacity[node] - units(held.get(resource, 0)))
                for resource, pool in ledger.pools.items()
            )
            self._empty_free[node] += _pack(offered)
            classes.setdefault(offered, []).append(node)
        self._classes = list(classes)
        self._empty_heaps = list(classes.values())
        """For each class, its nodes as load · 2^_NODE_BITS + index."""

    def _price(self, shape: Shape) -> tuple[Demand, ...]:
        worker, server = self._amounts(shape.roles["worker"]), self._amounts(shape.roles["ps"])
        pair = tuple(map(sum, zip(worker, server, strict=True)))
        demands = []
        for amounts in (worker, server, pair):
            loads = {}
            for index, offered in enumerate(self._classes):
                sizes = list(zip(amounts, offered, strict=True))
                if all(amount <= size for amount, size in sizes):
                    load = sum(amount * _FULL_LOAD // size for amount, size in sizes if amount)
                    loads[index] = load << _NODE_BITS
            demands.append(Demand(amounts, _pack(amounts), loads))
        self._known[shape.id] = tuple(demands)
        return self._known[shape.id]

    def _amounts(self, role: Role) -> tuple[int, ...]:
        needs = dict(role.needs)
        return tuple(needs.get(resource, 0) for resource in self._resources)


def _pack(amounts: Sequence[int]) -> int:
    return sum(amount << _FIELD * index for index, amount in enumerate(amounts))
