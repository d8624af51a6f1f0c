"""What the nodes have free, now and as the running jobs reach their limits."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emulator.cluster.ledger import Ledger
from emulator.cluster.shape import UNIT, Shape
from emulator.policies.slurm.jobs import Job
from emulator.policies.slurm.node_sets import NodeSet, from_flags, members

Free = NDArray[np.float64]
"""Millionths, with a row for each resource and a column for each node."""
_PLENTY = float(1 << 50)
_MOST_TASKS = 1 << 30
_END, _JOB, _NODE, _AMOUNTS = range(4)
_FIRST_WINDOW = 30
"""Seconds. Backfill looks ahead in batches of jobs, whose window doubles from this."""


class Rooms(NamedTuple):
    tasks: NDArray[np.int64]
    """How many of a job's tasks each node has room for."""
    nodes: NodeSet
    """Those with room for enough to be of use."""


def fits(shape: Shape, rooms: Rooms, among: NodeSet) -> bool:
    nodes, constraints = rooms.nodes & among, shape.constraints
    count, tasks = nodes.bit_count(), shape.roles["worker"].requested
    if count < constraints.min_nodes:
        return False
    most = constraints.max_nodes or tasks
    if most == 1 or count >= tasks == most:
        return True
    offers = rooms.tasks[members(nodes)]
    if count > most:
        offers.sort()
    return sum(offers[-most:].tolist()) >= tasks


class Capacity:
    def __init__(self, ledger: Ledger, origin: float) -> None:
        self._ledger, self.origin = ledger, origin
        types = sorted({name for node in ledger.nodes for name in node.gpu_counts})
        self._row = {name: row for row, name in enumerate([*ledger.resources, *map(_typed, types)])}
        """Each type of GPU on nodes that have several is a resource too."""
        whole = [pool.capacity for pool in ledger.pools.values()]
        whole += [[node.gpu_counts.get(name, 0) * UNIT for node in ledger.nodes] for name in types]
        self._whole: Free = _as_free(whole, len(ledger.nodes))
        self._mixed = np.array([bool(node.gpu_counts) for node in ledger.nodes])
        self._shares = np.empty((0, _AMOUNTS + len(self._row)))
        """A row for each running job on each of its nodes."""
        self.ends: list[tuple[float, int]] = []
        self.nodes_of_ends: list[NodeSet] = []
        """The running jobs by expected end, each with its place among all jobs, and their nodes."""
        self._empty: dict[int, Rooms] = {}
        self.outlooks: dict[frozenset[str], Outlook] = {}

    def add(self, job: Job) -> None:
        """The ledger must have booked it."""
        assert job.run is not None
        key = (job.expected_end, job.view.order)
        index = bisect_left(self.ends, key)
        self.ends.insert(index, key)
        self.nodes_of_ends.insert(index, job.run.nodes)
        rows = [[*key, node, *self._held(job, node, tasks)] for node, _, tasks in job.run.placement]
        self._shares = np.concatenate((self._shares, rows))
        self.changed()

    def remove(self, job: Job) -> None:
        index = bisect_left(self.ends, (job.expected_end, job.view.order))
        del self.ends[index], self.nodes_of_ends[index]
        self._shares = self._shares.compress(self._shares[:, _JOB] != job.view.order, axis=0)
        self.changed()

    def changed(self) -> None:
        self.outlooks = {}

    def outlook(
        self, victims: frozenset[str] = frozenset(), gone: Collection[Job] = ()
    ) -> "Outlook":
        """With the jobs of some partitions or QOS counted as `gone`. It holds until a change."""
        if victims not in self.outlooks:
            free = self.outlook().free + self.held_by(gone) if victims else self._free_now()
            self.outlooks[victims] = Outlook(self, free, [job.view.order for job in gone])
        return self.outlooks[victims]

    def held_by(self, jobs: Collection[Job]) -> Free:
        return self._summed(np.isin(self._shares[:, _JOB], [job.view.order for job in jobs]))

    def released_by(self, time: float, apart_from: list[int]) -> Free:
        ending = self._shares[:, _END] <= time
        if apart_from:
            ending &= ~np.isin(self._shares[:, _JOB], apart_from)
        return self._summed(ending)

    def when_empty(self, shape: Shape) -> Rooms:
        if shape.id not in self._empty:
            self._empty[shape.id] = self.rooms(shape, self._whole)
        return self._empty[shape.id]

    def rooms(self, shape: Shape, free: Free, *, present: bool = False) -> Rooms:
        role, row = shape.roles["worker"], self._row
        per_task = dict(role.needs)
        if role.gpu_share:
            per_task["gpu"] = role.gpu_share
        tasks = np.full(free.shape[1], float(min(role.per_node, _MOST_TASKS)))
        for resource in per_task.keys() | shape.node_needs.keys():
            left = free[row[resource]]
            if resource == "gpu" and shape.gpu_types and self._ledger.mixed:
                accepted = [row[name] for name in map(_typed, shape.gpu_types) if name in row]
                left = np.where(self._mixed, free[accepted].sum(axis=0), left)
            if resource in shape.node_needs:
                left = left - shape.node_needs[resource]
                tasks[left < 0] = 0
            if resource in per_task:
                np.minimum(tasks, left / per_task[resource], out=tasks)
        if shape.exclusive:
            tasks *= (free >= self._whole).all(axis=0)
        whole = tasks.astype(np.int64)
        if present and shape.shares_gpus:  # only the ledger knows what each device has left
            for node in np.flatnonzero(whole > 0).tolist():
                whole[node] = min(whole[node], self._ledger.room(node, shape, role))
        useful = role.requested if shape.constraints.max_nodes == 1 else 1
        return Rooms(whole, from_flags(whole >= useful))

    def _free_now(self) -> Free:
        free = self._whole - self._summed(None)
        for node, amounts in self._ledger.held.items():
            for resource, amount in amounts.items():
                free[self._row[resource], node] -= amount * UNIT
        return free

    def _summed(self, chosen: NDArray[np.bool_] | None) -> Free:
        shares = self._shares if chosen is None else self._shares.compress(chosen, axis=0)
        nodes, size = shares[:, _NODE].astype(np.intp), self._whole.shape[1]
        totals = [np.bincount(nodes, amounts, size) for amounts in shares[:, _AMOUNTS:].T]
        return np.array(totals, np.float64).reshape(-1, size)

    def _held(self, job: Job, node: int, tasks: int) -> list[float]:
        shape, role = job.shape, job.shape.roles["worker"]
        if shape.exclusive:
            return list(self._whole[:, node])
        held = dict.fromkeys(self._row, 0.0) | shape.node_needs
        for resource, amount in (*role.needs, *[("gpu", role.gpu_share)] * bool(role.gpu_share)):
            held[resource] += amount * tasks
        mixed = self._ledger.mixed
        for name, holder, amount in mixed.pieces.get(node, ()) if mixed else ():
            held[_typed(name)] += amount * (holder == job.id)
        return list(held.values())


def _typed(gpu_type: str) -> str:
    return f"gpu:{gpu_type}"


def _as_free(rows: list[list[int]], nodes: int) -> Free:
    return np.minimum(np.array(rows, np.float64).reshape(-1, nodes), _PLENTY)


class Outlook:
    """The free resources at any time to come, if no further job starts."""

    def __init__(self, capacity: Capacity, free: Free, gone: list[int]) -> None:
        self._capacity, self.free, self._gone = capacity, free, gone
        self._free_after = {0: free}
        self._rooms: dict[tuple[int, int], Rooms] = {}

    def rooms(self, shape: Shape, ended: int = 0) -> Rooms:
        """Once so many jobs have ended."""
        if (rooms := self._rooms.get((shape.id, ended))) is None:
            capacity = self._capacity
            if ended not in self._free_after:
                released = capacity.released_by(capacity.ends[ended - 1][0], self._gone)
                self._free_after[ended] = self.free + released
            present = not ended and not self._gone
            rooms = capacity.rooms(shape, self._free_after[ended], present=present)
            self._rooms[shape.id, ended] = rooms
        return rooms

    def first_fit(self, shape: Shape, among: NodeSet) -> tuple[float, Rooms] | None:
        """When Slurm expects a job to fit on these nodes, and their rooms then."""
        capacity = self._capacity
        if fits(shape, self.rooms(shape), among):
            return -math.inf, self.rooms(shape)
        if not fits(shape, capacity.when_empty(shape), among):
            return None
        batches = self._batches(among)
        found = bisect_left(batches, True, key=lambda n: fits(shape, self.rooms(shape, n), among))
        if found == len(batches):
            return None
        ended = last = batches[found]
        while not capacity.nodes_of_ends[last - 1] & among:
            last -= 1
        return capacity.ends[last - 1][0], self.rooms(shape, ended)

    def _batches(self, among: NodeSet) -> list[int]:
        """How many jobs have ended after each batch."""
        ends, nodes = self._capacity.ends, self._capacity.nodes_of_ends
        first = next((end for (end, _), on in zip(ends, nodes, strict=True) if on & among), None)
        if first is None:
            return []
        aligned = first + _FIRST_WINDOW - (first + self._capacity.origin) % _FIRST_WINDOW
        batches, window = [0], _FIRST_WINDOW
        while batches[-1] < len(ends):
            if (ended := bisect_right(ends, (aligned + window, math.inf))) > batches[-1]:
                batches.append(ended)
            window *= 2
        return batches[1:]
