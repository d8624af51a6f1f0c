"""How a job's CPUs, memory and GPUs lie on its nodes, which traces give only as totals."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from emulator.traces.rigid import RigidRequest

MIB_PER_GIB = 1024
_ROUNDING = 1e-6
_G_ROUNDING = 0.005 * MIB_PER_GIB
"""How far from the truth `--units=G` may print an amount of memory."""


class Amounts(NamedTuple):
    cpus: float = 0
    memory: float = 0
    """In MiB."""
    gpus: float = 0

    def times(self, factor: float) -> "Amounts":
        return Amounts(*(amount * factor for amount in self))


class Demand(NamedTuple):
    tasks: int
    per_task: Amounts
    per_node: Amounts
    min_nodes: int
    max_nodes: int
    tasks_per_node: int | None = None

    @property
    def total(self) -> Amounts:
        """On its fewest nodes."""
        parts = zip(self.per_task, self.per_node, strict=True)
        return Amounts(*(round(a * self.tasks + b * self.min_nodes, 6) for a, b in parts))

    def tasks_on(self, node: Amounts) -> int:
        room = self.tasks_per_node or self.tasks
        for has, each, fixed in zip(node, self.per_task, self.per_node, strict=True):
            if (left := has - fixed + _ROUNDING) < 0:
                return 0
            if each and left < math.inf:
                room = min(room, int(left / each))
        return room

    def fits(self, nodes: Mapping[Amounts, int]) -> bool:
        """Whether an empty cluster holds it, given how many nodes it has of each size."""
        tasks = used = 0
        for room, count in sorted(((self.tasks_on(n), c) for n, c in nodes.items()), reverse=True):
            taken = min(count, self.max_nodes - used) if room else 0
            tasks, used = tasks + room * taken, used + taken
        return tasks >= self.tasks and used >= self.min_nodes

    def request(self, *, with_memory: bool = True) -> RigidRequest:
        total, each = self.total, self.per_node
        request: RigidRequest = {"gpus": total.gpus, "cpus": total.cpus, "tasks": self.tasks}
        request["max_nodes"] = self.max_nodes
        if self.min_nodes > 1:
            request["min_nodes"] = self.min_nodes
        if self.tasks_per_node:
            request["tasks_per_node"] = self.tasks_per_node
        if each.cpus:
            request["node_cpus"] = each.cpus
        if each.gpus:
            request["node_gpus"] = each.gpus
        if with_memory and total.memory:
            request["mem"] = total.memory / MIB_PER_GIB
        if with_memory and each.memory:
            request["node_mem"] = each.memory / MIB_PER_GIB
        return request


def layouts(total: Amounts, nodes: int) -> Iterator[Demand]:
    """The ways in which these totals may have lain on so many nodes, the most even first."""
    each = total.times(1 / nodes)._replace(gpus=total.gpus / nodes)
    if total.gpus % nodes:
        tasks = nodes * math.ceil(each.gpus) if total.gpus % 1 else max(int(total.gpus), nodes)
        share = total.times(1 / tasks)._replace(gpus=total.gpus / tasks)
        yield Demand(tasks, Amounts(gpus=share.gpus), each._replace(gpus=0), nodes, nodes)
        yield Demand(tasks, share, Amounts(), nodes, nodes)
        return
    if not total.cpus % nodes:
        yield Demand(nodes, Amounts(total.cpus / nodes), each._replace(cpus=0), nodes, nodes)
    tasks = max(int(total.cpus), nodes)
    cpus = total.cpus / tasks
    yield Demand(tasks, Amounts(cpus), each._replace(cpus=0), nodes, nodes)
    yield Demand(tasks, Amounts(cpus, total.memory / tasks), Amounts(gpus=each.gpus), nodes, nodes)


def unrounded(memory: float, nodes: int, sizes: Iterable[float]) -> float:
    """A job's memory, cut to that of its whole nodes where it is above by rounding alone."""
    near = (size * nodes for size in sizes if 0 < memory - size * nodes <= _G_ROUNDING)
    return max(near, default=memory)
