"""Pollux on several types of GPU, to which it is blind, as in Sia's evaluation."""

from collections.abc import Mapping, Sequence

from emulator.policies import JobView, Plan
from emulator.policies.elastic.objective import Demand
from emulator.policies.elastic.typed_pools import Holding, TypedPools
from emulator.policies.gpu_types import Row, gpu_counts

Remembered = Mapping[str, Sequence[Sequence[int]]]
"""By job, the virtual nodes that it was last given, each with its GPUs."""


def needs_one_type(jobs: Sequence[JobView]) -> bool:
    return any(job.shape.constraints.one_gpu_type for job in jobs)


class VirtualNodes:
    """The cluster, cut into like nodes of one type, each as large as the smallest type's nodes."""

    def __init__(self, plan: Plan, jobs: Sequence[JobView], remembered: Remembered) -> None:
        self._pools = pools = TypedPools(plan, jobs)
        self._size = min(pools.node_gpus.values())
        self._mixed = {node.id for node in plan.ledger.nodes if node.gpu_counts}
        self._parts = [
            (node.id, name, first)
            for node in plan.ledger.nodes
            for name, gpus in gpu_counts(node).items()
            for first in range(0, gpus, self._size)
        ]
        self._most_gpus = min(filter(None, map(pools.total, pools.free)), default=1)
        self._present: dict[str, Row] = {}
        for job, held in pools.held.items():
            row = {
                part: gpus for part, gpus in remembered.get(job.id, ()) if part < len(self._parts)
            }
            self._present[job.id] = row if row and self._real(row) == held else self._virtual(held)

    def capacity(self, by_node: Sequence[int]) -> list[int]:
        capacity = []
        for node, name, first in self._parts:
            gpus = self._pools.free[name].get(node, 0) if node in self._mixed else by_node[node]
            capacity.append(min(max(gpus - first, 0), self._size))
        return capacity

    def demand(self, demand: Demand) -> Demand:
        """No job grows beyond the type that has the fewest GPUs."""
        present = self._present.get(demand.key, {})
        most = max(self._most_gpus, sum(present.values()))
        return demand._replace(present=present, speedups=demand.speedups[:, : most + 1])

    def give(self, rows: Mapping[JobView, Row]) -> Remembered:
        """A job that was given several types keeps that of which it has most. The rest idle."""
        kept = {job: self._on_one_type(row) for job, row in rows.items() if row}
        self._pools.give(list(rows), {job: self._real(row) for job, row in kept.items()})
        return {job.id: list(row.items()) for job, row in kept.items()}

    def _on_one_type(self, row: Row) -> Row:
        """Ties go to the type with the larger nodes, and then to the earlier."""
        totals = dict.fromkeys(self._pools.free, 0)
        for part, gpus in row.items():
            totals[self._parts[part][1]] += gpus
        best = max(totals, key=lambda name: (totals[name], self._pools.node_gpus[name]))
        return {part: gpus for part, gpus in row.items() if self._parts[part][1] == best}

    def _real(self, row: Row) -> Holding:
        real: Row = {}
        for part, gpus in row.items():
            real[self._parts[part][0]] = real.get(self._parts[part][0], 0) + gpus
        return Holding(self._parts[next(iter(row))][1], real)

    def _virtual(self, held: Holding) -> Row:
        """For a job that something else has placed."""
        return {
            part: min(held.row[node] - first, self._size)
            for part, (node, name, first) in enumerate(self._parts)
            if name == held.gpu_type and held.row.get(node, 0) > first
        }
