"""The GPUs that elastic jobs may share, by type, and giving each job some of one type."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from emulator.jobs.elastic.job import node_counts
from emulator.policies import JobView, Plan
from emulator.policies.elastic.pieces import keep_on_draining_nodes
from emulator.policies.gpu_types import Row, gpu_counts, pools, present_type, put_on_type


class Holding(NamedTuple):
    gpu_type: str
    row: Row

    @property
    def gpus(self) -> int:
        return sum(self.row.values())


def types_differ(jobs: Sequence[JobView]) -> bool:
    """Whether these jobs' speeds depend on the type of GPU."""
    return any("by_gpu_type" in job.fields for job in jobs)


class TypedPools:
    """Where speeds do not depend on the type, there is one pool, with the empty name."""

    def __init__(self, plan: Plan, jobs: Sequence[JobView]) -> None:
        self._plan, ledger, typed = plan, plan.ledger, types_differ(jobs)
        self.free = pools(plan, jobs)
        """By type and node, what is free or held by these jobs on nodes that are up."""
        self.node_gpus = dict.fromkeys(self.free, 0)
        """By type, the most on one node."""
        for node in ledger.nodes:
            for name, gpus in gpu_counts(node).items():
                self.node_gpus[name] = max(self.node_gpus[name], gpus)
        if not typed:
            merged: Row = {}
            for on, gpus in sorted(each for pool in self.free.values() for each in pool.items()):
                merged[on] = merged.get(on, 0) + gpus
            self.free, self.node_gpus = {"": merged}, {"": ledger.pools["gpu"].top}
        self.held: dict[JobView, Holding] = {}
        """What each job could keep: GPUs of one type, on nodes that are up."""
        for job in jobs:
            row = node_counts(job.placement)
            if row and plan.placement(job) == job.placement and all(ledger.up[n] for n in row):
                gpu_type = present_type(ledger, job) if typed else ""
                if gpu_type is not None:
                    self.held[job] = Holding(gpu_type, row)

    def total(self, gpu_type: str) -> int:
        return sum(self.free[gpu_type].values())

    def give(self, jobs: Sequence[JobView], holdings: Mapping[JobView, Holding]) -> None:
        """The jobs get these, listed in node order, or else nothing. One that has its own stays."""
        plan = self._plan
        changed = [
            job for job in jobs if job not in self.held or holdings.get(job) != self.held[job]
        ]
        for job in changed:
            plan.release(job)
        for job in changed:
            if job in holdings and holdings[job].row:
                gpu_type, row = holdings[job]
                role = next(iter(job.roles))
                put_on_type(plan, job, tuple((n, role, row[n]) for n in sorted(row)), gpu_type)
        keep_on_draining_nodes(plan, changed)
