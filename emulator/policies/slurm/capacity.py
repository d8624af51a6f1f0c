"""What the nodes have, what running jobs hold of it, and how many tasks that leaves room for."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emulator.cluster.ledger import Ledger
from emulator.cluster.shape import UNIT, Shape
from emulator.policies.slurm.jobs import Job
from emulator.policies.slurm.node_sets import NodeSet, from_flags, members, to_flags

Amounts = NDArray[np.float64]
"""Millionths, with a row for each resource and a column for each node or holding."""
_PLENTY = float(1 << 50)
_MOST_TASKS = 1 << 30


class Rooms(NamedTuple):
    tasks: NDArray[np.int64]
    """How many of a job's tasks each node has room for."""
    nodes: NodeSet
    """Those with room for enough to be of use."""


def fits(shape: Shape, rooms: Rooms, among: NodeSet) -> bool:
    nodes, constraints = rooms.nodes & among, shape.constraints
    if (count := nodes.bit_count()) < constraints.min_nodes:
        return False
    tasks = shape.roles["worker"].requested
    most = constraints.max_nodes or tasks
    if most == 1 or count >= tasks == most:
        return True
    return sum(sorted(rooms.tasks[members(nodes)].tolist())[-most:]) >= tasks


class Capacity:
    """A holding is what one job has on one node. They are in order of the jobs' expected ends."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._size = ledger, len(ledger.nodes)
        types = sorted({name for node in ledger.nodes for name in node.gpu_counts})
        self._row = {name: row for row, name in enumerate([*ledger.resources, *map(_typed, types)])}
        """Each type of GPU on nodes that have several is a resource too."""
        whole = [pool.capacity for pool in ledger.pools.values()]
        whole += [[node.gpu_counts.get(name, 0) * UNIT for node in ledger.nodes] for name in types]
        self._whole = np.minimum(np.array(whole, np.float64).reshape(-1, self._size), _PLENTY)
        self._unheld = self._whole.copy()
        self._mixed = np.array([bool(node.gpu_counts) for node in ledger.nodes])
        self._typed_nodes: dict[frozenset[str], NDArray[np.bool_]] = {}
        self._empty: dict[int, Rooms] = {}
        self.jobs = 0
        self.ends: list[tuple[float, int]] = []
        """For each holding, its job's expected end and place among all jobs."""
        self._nodes = np.empty(0, np.intp)
        self._amounts: Amounts = np.empty((len(self._row), 0))

    def add(self, job: Job) -> None:
        """The ledger must have booked it."""
        assert job.run is not None
        at, placement = self._holdings(job).start, job.run.placement
        nodes = [node for node, _, _ in placement]
        amounts = np.array([self._held(job, node, tasks) for node, _, tasks in placement]).T
        self.ends[at:at] = [(job.expected_end, job.view.order)] * len(nodes)
        self._nodes = np.concatenate((self._nodes[:at], nodes, self._nodes[at:]))
        self._amounts = np.hstack((self._amounts[:, :at], amounts, self._amounts[:, at:]))
        self._unheld[:, nodes] -= amounts
        self.jobs += 1

    def remove(self, job: Job) -> None:
        own = self._holdings(job)
        self._unheld[:, self._nodes[own]] += self._amounts[:, own]
        del self.ends[own]
        self._nodes = np.concatenate((self._nodes[: own.start], self._nodes[own.stop :]))
        self._amounts = np.hstack((self._amounts[:, : own.start], self._amounts[:, own.stop :]))
        self.jobs -= 1

    def free(self) -> Amounts:
        free = self._unheld.copy()
        for node, amounts in self._ledger.held.items():
            for resource in amounts.keys() & self._row.keys():
                free[self._row[resource], node] -= amounts[resource] * UNIT
        return free

    def holdings_of(self, jobs: Collection[Job]) -> NDArray[np.bool_]:
        chosen = np.zeros(len(self.ends), np.bool_)
        for job in jobs:
            chosen[self._holdings(job)] = True
        return chosen

    def holdings_on(self, nodes: NodeSet) -> NDArray[np.bool_]:
        return to_flags(nodes, self._size)[self._nodes]

    def held_by(self, job: Job) -> Amounts:
        return self.total(self._holdings(job))

    def total(self, holdings: slice | NDArray[np.intp]) -> Amounts:
        nodes, totals = self._nodes[holdings], np.empty_like(self._whole)
        for row, amounts in enumerate(self._amounts[:, holdings]):
            totals[row] = np.bincount(nodes, amounts, self._size)
        return totals

    def when_empty(self, shape: Shape) -> Rooms:
        if shape.id not in self._empty:
            self._empty[shape.id] = self.rooms(shape, self._whole)
        return self._empty[shape.id]

    def rooms(self, shape: Shape, free: Amounts, *, present: bool = False) -> Rooms:
        role = shape.roles["worker"]
        per_task = dict(role.needs)
        if role.gpu_share:
            per_task["gpu"] = role.gpu_share
        tasks = np.empty(self._size)
        tasks.fill(min(role.per_node, _MOST_TASKS))
        for resource in per_task.keys() | shape.node_needs.keys():
            left = self._gpus(shape, free) if resource == "gpu" else free[self._row[resource]]
            if resource in shape.node_needs:
                left = left - shape.node_needs[resource]
                tasks[left < 0] = 0
            if resource in per_task:
                np.minimum(tasks, left / per_task[resource], out=tasks)
        if shape.gpu_types:
            tasks *= self._having(shape.gpu_types)
        if shape.exclusive:
            tasks *= (free >= self._whole).all(axis=0)
        whole = tasks.astype(np.int64)
        if present and "gpu" in shape.totals and self._ledger.devices:
            for node in self._ledger.devices:  # only the ledger knows what each device has left
                whole[node] = min(whole[node], self._ledger.room(node, shape, role))
        useful = role.requested if shape.constraints.max_nodes == 1 else 1
        return Rooms(whole, from_flags(whole >= useful))

    def _gpus(self, shape: Shape, free: Amounts) -> Amounts:
        """Those of the types that the job accepts."""
        every: Amounts = free[self._row["gpu"]]
        if not (shape.gpu_types and self._ledger.mixed):
            return every
        accepted = [self._row[name] for name in map(_typed, shape.gpu_types) if name in self._row]
        return np.where(self._mixed, free[accepted].sum(axis=0), every)

    def _having(self, gpu_types: frozenset[str]) -> NDArray[np.bool_]:
        if gpu_types not in self._typed_nodes:
            having = [not gpu_types.isdisjoint(node.gpu_types) for node in self._ledger.nodes]
            self._typed_nodes[gpu_types] = np.array(having)
        return self._typed_nodes[gpu_types]

    def _holdings(self, job: Job) -> slice:
        key = (job.expected_end, job.view.order)
        return slice(bisect_left(self.ends, key), bisect_right(self.ends, key))

    def _held(self, job: Job, node: int, tasks: int) -> list[float]:
        shape, role = job.shape, job.shape.roles["worker"]
        if shape.exclusive:
            return list(self._whole[:, node])
        held = dict.fromkeys(self._row, 0.0) | shape.node_needs
        for resource, amount in role.needs:
            held[resource] += amount * tasks
        if role.gpu_share:
            held["gpu"] += role.gpu_share * tasks
        mixed = self._ledger.mixed
        for name, holder, amount in mixed.pieces.get(node, ()) if mixed else ():
            held[_typed(name)] += amount * (holder == job.id)
        return list(held.values())


def _typed(gpu_type: str) -> str:
    return f"gpu:{gpu_type}"
