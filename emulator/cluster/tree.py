"""The network as a tree, with the nodes as its leaves."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from emulator.cluster.nodes import Node
from emulator.config.topology import CLUSTER, NODE

Uplinks = Mapping[str, Mapping[str, float]]
"""Gbit/s by level, and then by the name of the domain. One that is left out is no limit."""


@dataclass(slots=True, eq=False)
class Domain:
    """A node, or a switch with all that is below it."""

    id: int
    """Its place in `Tree.domains`. That of a node is the node's id."""
    level: str
    """The name of its level, such as `rack`."""
    name: str
    """Unique within its level."""
    uplink: float
    """What its link upwards carries each way, in Gbit/s; infinite if that is no limit."""
    nodes: list[int] = field(default_factory=list)
    """The ids of the nodes in it."""
    children: list["Domain"] = field(default_factory=list, repr=False)
    """The domains of the level below."""


class Tree:
    """A cluster's network. A policy finds it in `view.topology`."""

    def __init__(self, nodes: Sequence[Node], uplinks: Uplinks | None = None) -> None:
        self.levels: tuple[str, ...] = (NODE, *nodes[0].domains, CLUSTER)
        """The names of its levels, from `node` up to `cluster`."""
        self.domains: list[Domain] = []
        """Level by level from the nodes up, each level in order of first node."""
        self._above: dict[str, list[Domain]] = {}
        """For each level, the domain of each node."""
        below: list[Domain] = []
        for level in self.levels:
            found: dict[str | int, Domain] = {}
            limits, above = (uplinks or {}).get(level, {}), []
            for node in nodes:
                name = node.name if level == NODE else node.domains.get(level, CLUSTER)
                if (domain := found.get(key := node.id if level == NODE else name)) is None:
                    domain = Domain(len(self.domains), level, name, limits.get(name, math.inf))
                    found[key] = domain
                    self.domains.append(domain)
                domain.nodes.append(node.id)
                above.append(domain)
            for child in below:
                above[child.nodes[0]].children.append(child)
            self._above[level], below = above, list(found.values())

    def domain_of(self, node: int, level: str) -> Domain:
        """The domain of this level that a node is in."""
        return self._above[level][node]

    def level_spanned(self, nodes: Collection[int]) -> str:
        """The lowest level at which one domain holds all these nodes."""
        for level, above in self._above.items():
            if len({above[node] for node in nodes}) <= 1:
                return level
        return CLUSTER

    def crossed(self, nodes: Collection[int]) -> list[Domain]:
        """The domains whose uplinks a job on these nodes uses: those that hold some but not all."""
        crossed: list[Domain] = []
        for above in self._above.values():
            if len(domains := dict.fromkeys([above[node] for node in nodes])) <= 1:
                break
            crossed += domains
        return crossed

    def holding(self, level: str, rooms: Mapping[int, int], count: int) -> list[Domain]:
        """The domains of a level that hold `count` tasks, tightest first. `rooms` is by node."""
        totals: dict[Domain, int] = {}
        above = self._above[level]
        for node, room in rooms.items():
            totals[above[node]] = totals.get(above[node], 0) + room
        enough = [domain for domain, room in totals.items() if room >= count]
        return sorted(enough, key=lambda domain: (totals[domain], domain.id))

    def pack(self, rooms: Mapping[int, int], count: int) -> dict[int, int] | None:
        """Tasks by node, in the tightest domain of the lowest level that holds them all."""
        for level in self.levels:
            if domains := self.holding(level, rooms, count):
                tasks: dict[int, int] = {}
                _pack_into(domains[0], rooms, count, tasks)
                return tasks
        return None


def _pack_into(domain: Domain, rooms: Mapping[int, int], count: int, tasks: dict[int, int]) -> None:
    """Fill the roomiest children until one holds all that is left, and take the tightest such."""
    if not domain.children:
        tasks[domain.id] = count
        return
    room = {child: sum([rooms.get(node, 0) for node in child.nodes]) for child in domain.children}
    roomiest = sorted(room, key=lambda child: -room[child])
    for index, child in enumerate(roomiest):
        if room[child] >= count:
            enough = [each for each in roomiest[index:] if room[each] >= count]
            _pack_into(min(enough, key=room.__getitem__), rooms, count, tasks)
            return
        _pack_into(child, rooms, room[child], tasks)
        count -= room[child]
