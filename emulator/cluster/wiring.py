"""From the `[topology]` table to each node's domains, and to the capacity of each link."""

import math
from collections.abc import Sequence

from emulator.cluster.nodes import Node
from emulator.cluster.tree import Domain, Tree
from emulator.config.schema import Params
from emulator.config.topology import NODE, Level, TopologyParams
from emulator.support.errors import excerpt, suggest

_MOST_SUGGESTED = 20


def wire(nodes: list[Node], params: Params) -> list[Node]:
    """Put the nodes in their domains.

    What a level's `members` leave out is a domain by itself there, under the name that it has.
    """
    names = [node.name for node in nodes]
    for index, level in enumerate(params.section(TopologyParams).levels):
        try:
            parents = _parents(level, list(dict.fromkeys(names)))
        except ValueError as error:
            raise params.error(f"topology.levels.{index}.members", str(error)) from None
        names = [parents.get(name, name) for name in names]
        for node, name in zip(nodes, names, strict=True):
            node.domains[level.name] = name
    return nodes


def _parents(level: Level, children: list[str]) -> dict[str, str]:
    if level.size:
        return {child: f"{level.name}{n // level.size}" for n, child in enumerate(children)}
    known, parents = set(children), dict[str, str]()
    for name, members in (level.members or {}).items():
        for child in members:
            if child not in known:
                hint = suggest(child, children[:_MOST_SUGGESTED])
                raise ValueError(f"the level below has no {excerpt(child)}; {hint}")
            if parents.setdefault(child, name) != name:
                both = f"{excerpt(parents[child])} and {excerpt(name)}"
                raise ValueError(f"{excerpt(child)} is in both {both}")
    for name in sorted(known.intersection(level.members or ()).difference(parents)):
        raise ValueError(f"{excerpt(name)} is also the name of something that is in no domain")
    return parents


def wired_tree(nodes: Sequence[Node], settings: TopologyParams) -> Tree:
    """The tree of nodes that `wire` has seen, with its uplinks."""
    tree, levels = Tree(nodes), {level.name: level for level in settings.levels}
    own = {name.lower(): uplink for name, uplink in settings.node_uplinks.items()}
    for domain in tree.domains:
        if domain.level == NODE:
            node = nodes[domain.id]
            uplink = own.get((node.group or "").lower()) or own.get((node.gpu_type or "").lower())
            domain.uplink = uplink or settings.node_uplink or math.inf
        elif (level := levels.get(domain.level)) and (
            level.members is None or domain.name in level.members
        ):
            domain.uplink = level.uplink or math.inf
            if level.oversubscription:
                domain.uplink = sum(map(_carried, domain.children)) / level.oversubscription
    return tree


def _carried(domain: Domain) -> float:
    """The most that can come up from a domain. With no limit of its own, that of its children."""
    if domain.uplink < math.inf or not domain.children:
        return domain.uplink
    return sum(map(_carried, domain.children))
