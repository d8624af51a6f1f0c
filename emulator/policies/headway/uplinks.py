"""Keeping elastic jobs off crowded uplinks.

A job's measured steps leave the network's contention out, so it is worked out here from the tree.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from emulator.cluster.tree import Domain, Tree
from emulator.jobs.elastic.job import node_counts
from emulator.policies import JobView, Plan, View
from emulator.policies.headway.marginal_value import Floats

Rows = Mapping[JobView, Mapping[int, int]]
"""Each job's GPUs by node."""

_UNMEASURED_SHARE = 0.3
"""Of a step that is spent in sync, for a job that has not yet run on several nodes."""
_PER_SWITCH = 1e-3
"""What crossing an uplink costs by itself, since later jobs may need it."""
_MOST_DOMAINS_TRIED = 4


class Uplinks:
    """One round's estimates. A flow is taken to get an even part of each link that it crosses."""

    def __init__(self, view: View, tree: Tree, jobs: Collection[JobView]) -> None:
        self._tree, self._view = tree, view
        self._shared = view.services["topology"]["sharing"] != "none"
        self._shares = {job: _sync_share(job) for job in jobs}
        self._flows = self._count_flows({job: node_counts(job.placement) for job in jobs})
        gpus = [node.capacity.get("gpu", 0) * node.up for node in view.nodes]
        self._widest: dict[str, tuple[float, Domain]] = {}
        """For each level, the domain with most GPUs, after their number."""
        for domain in tree.domains:
            size = sum(gpus[node] for node in domain.nodes)
            if domain.level not in self._widest or size > self._widest[domain.level][0]:
                self._widest[domain.level] = size, domain

    def present_speed(self, job: JobView) -> float:
        """The job's speed where it is now, over what `discounted` expects at its size."""
        row = node_counts(job.placement)
        expected = self.discounted(job, np.ones(sum(row.values()) + 1))[-1]
        return self._speed(job, row, self._flows) / float(expected)

    def discounted(self, job: JobView, speeds: Floats) -> Floats:
        """Speeds by GPU count, less what is lost at sizes that no one domain of a level holds."""
        own = self._tree.crossed(node_counts(job.placement))
        stretches = np.ones(speeds.shape[-1])
        for level in self._tree.levels[1:-1]:
            size, domain = self._widest[level]
            others = [n - (each in own) for each, n in self._flows.items() if each.level == level]
            flows = 1 + self._shared * max(others, default=0)
            if domain.uplink < math.inf:
                stretch = self._tree.domains[domain.nodes[0]].uplink * flows / domain.uplink
                stretches[int(size) + 1 :] = np.maximum(stretches[int(size) + 1 :], stretch)
        discounted: Floats = speeds / (1 + self._shares[job] * (stretches - 1))
        return discounted

    def rearranged(self, plan: Plan, rows: Rows) -> Rows:
        """The same allocation, with the jobs that move anyway on nodes that are nearer together."""
        moving = {job: row for job, row in rows.items() if row != node_counts(job.placement)}
        staying = {job: row for job, row in rows.items() if job not in moving}
        seats = _Seats(self._view, plan, moving, staying)
        settled = dict(staying)
        spanning = [job for job, row in moving.items() if len(row) > 1]
        for job in sorted(spanning, key=lambda job: -self._shares[job] * len(moving[job])):
            flows = self._count_flows(settled)
            nodes = list(seats.row(job))
            choices = [nodes, *self._choices(seats, nodes, flows)]
            seats.settle(nodes, min(choices, key=lambda on: self._loss(job, on, settled, flows)))
            settled[job] = seats.row(job)
        return {job: seats.row(job) if job in moving else row for job, row in rows.items()}

    def _choices(
        self, seats: "_Seats", nodes: list[int], flows: Counter[Domain]
    ) -> Iterator[list[int]]:
        """Within each of the tightest domains: from its roomiest racks, or its quietest."""
        tree = self._tree
        open_nodes = seats.open_to(nodes)
        racks = {node: tree.domain_of(node, tree.levels[1]) for node in open_nodes}
        room = Counter(racks.values())
        roomiest = sorted(open_nodes, key=lambda node: (-room[racks[node]], racks[node].id))
        quietest = sorted(roomiest, key=lambda node: flows[racks[node]] / racks[node].uplink)
        for level in tree.levels[1:]:
            holding = tree.holding(level, dict.fromkeys(open_nodes, 1), len(nodes))
            for domain in holding[:_MOST_DOMAINS_TRIED]:
                for order in (roomiest, quietest):
                    inside = [node for node in order if tree.domain_of(node, level) is domain]
                    if (chosen := seats.match(nodes, inside)) is not None:
                        yield chosen

    def _loss(self, job: JobView, nodes: list[int], others: Rows, flows: Counter[Domain]) -> float:
        """The GPUs' worth of speed that the job and those already placed would lose together."""
        crossed = self._tree.crossed(nodes)
        flows = flows + Counter(crossed)
        rows = {**others, job: dict.fromkeys(nodes, 1)}
        lost = (len(row) * (1 - self._speed(each, row, flows)) for each, row in rows.items())
        return sum(lost) + _PER_SWITCH * len(crossed)

    def _speed(self, job: JobView, nodes: Collection[int], flows: Counter[Domain]) -> float:
        if len(nodes) < 2:
            return 1.0
        links = self._tree.crossed(nodes)
        rate = min(link.uplink / (flows[link] if self._shared else 1) for link in links)
        if rate == math.inf:
            return 1.0
        best_rate = min(self._tree.domains[node].uplink for node in nodes)
        return 1 / (1 + self._shares[job] * (best_rate / rate - 1))

    def _count_flows(self, rows: Rows) -> Counter[Domain]:
        return Counter(link for row in rows.values() for link in self._tree.crossed(row))


def _sync_share(job: JobView) -> float:
    for nodes, _, _, step, sync in reversed(job.observed["steps"]):
        if nodes > 1:
            return float(sync / (sync + (step - sync) * max(job.observed["passes"], 1)))
    return _UNMEASURED_SHARE


class _Seats:
    """What the moving jobs are to have on each node. Two like nodes may swap all of that."""

    def __init__(self, view: View, plan: Plan, moving: Rows, staying: Rows) -> None:
        self._nodes = view.nodes
        self._room = [plan.free("gpu", node.id) for node in view.nodes]
        self._on: list[dict[JobView, int]] = [{} for _ in view.nodes]
        for job, row in moving.items():
            for node, _, count in plan.placement(job):
                self._room[node] += count * view.ledger.up[node]
            for node, gpus in row.items():
                self._on[node][job] = gpus
        self._fixed = {node for row in staying.values() if len(row) > 1 for node in row}
        """The nodes of distributed jobs that are placed for good."""

    def row(self, job: JobView) -> dict[int, int]:
        return {node: jobs[job] for node, jobs in enumerate(self._on) if job in jobs}

    def open_to(self, nodes: list[int]) -> list[int]:
        """Those that can take the place of one of these."""
        return [
            other
            for other in range(len(self._on))
            if any(self._can_swap(node, other) for node in nodes)
        ]

    def match(self, nodes: list[int], candidates: list[int]) -> list[int] | None:
        """For each node, itself or another to swap with, all among the earliest candidates."""
        unmatched = sorted(nodes, key=lambda node: -sum(self._on[node].values()))
        chosen: dict[int, int] = {}
        for other in candidates:
            able = [other] if other in nodes else (n for n in unmatched if self._can_swap(n, other))
            # A node that is a candidate itself is swapped away only if no other can be.
            ranked = sorted(able, key=lambda node: node in candidates[: len(nodes)])
            if ranked and ranked[0] in unmatched:
                chosen[ranked[0]] = other
                unmatched.remove(ranked[0])
            if not unmatched:
                return [chosen[node] for node in nodes]
        return None

    def settle(self, nodes: list[int], chosen: list[int]) -> None:
        for node, other in zip(nodes, chosen, strict=True):
            self._on[node], self._on[other] = self._on[other], self._on[node]
        self._fixed.update(chosen)

    def _can_swap(self, node: int, other: int) -> bool:
        if node == other:
            return True
        one, two = self._nodes[node], self._nodes[other]
        return (
            self._fixed.isdisjoint((node, other))
            and (one.gpu_type, one.speed) == (two.gpu_type, two.speed)
            and not (one.gpu_counts or two.gpu_counts)
            and sum(self._on[node].values()) <= self._room[other]
            and sum(self._on[other].values()) <= self._room[node]
        )
