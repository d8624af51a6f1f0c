"""`topology.conf`, with switches or with blocks."""

from collections.abc import Collection
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from emulator.config.topology import MOST_LEVELS
from emulator.slurm.files.conf import ConfReader
from emulator.slurm.files.settings import Setting, Settings
from emulator.support.errors import InputError, excerpt

Members = dict[str, list[str]]
"""The children of each domain of one level, by name."""

_KEYS = {
    "switchname": ("switchname", "nodes", "switches", "linkspeed"),
    "blockname": ("blockname", "nodes"),
    "blocksizes": ("blocksizes",),
}


@dataclass
class Switches:
    levels: list[Members] = field(default_factory=list)
    """Lowest first. A child may be from any lower level."""
    unlisted: list[str] = field(default_factory=list)
    """The cluster's nodes that the file does not name."""
    roots: int = 1
    """How many trees there are. With switches, each unlisted node is one."""


@dataclass
class _Entry:
    name: str
    listing: Setting
    children: list[str]

    @property
    def of_nodes(self) -> bool:
        return self.listing.key.lower() != "switches"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.listing.where}: {cause}")


def read_topology(path: Path, nodes: Collection[str]) -> Switches:
    """`nodes` are the names of the cluster's nodes."""
    lines: dict[str, list[list[Setting]]] = {key: [] for key in _KEYS}
    for pairs in filter(None, ConfReader([path.parent]).lines(path)):
        if (sort := pairs[0].key.lower()) not in _KEYS:
            raise pairs[0].error("starts a line; it should be SwitchName, BlockName or BlockSizes")
        for pair in pairs:
            if pair.key.lower() not in _KEYS[sort]:
                raise pair.error(f"has no place on a line of {pairs[0].key}")
        lines[sort].append(pairs)
    switches, blocks, sizes = lines.values()
    if switches and (blocks or sizes):
        raise (blocks or sizes)[0][0].error("is for blocks, and other lines are for switches")
    if not (entries := _entries(switches or blocks, frozenset(nodes))):
        raise InputError(f"{path}: the file has no line of SwitchName or BlockName")
    listed = {node for entry in entries.values() if entry.of_nodes for node in entry.children}
    unlisted = [node for node in nodes if node not in listed]
    if blocks:
        return Switches(_blocks(entries, sizes[-1][0] if sizes else None), unlisted)
    levels = _switches(entries)
    joined = sum(len(children) for members in levels[1:] for children in members.values())
    return Switches(levels, unlisted, sum(map(len, levels)) - joined + len(unlisted))


def _entries(lines: list[list[Setting]], nodes: frozenset[str]) -> dict[str, _Entry]:
    entries: dict[str, _Entry] = {}
    for first, *others in lines:
        pairs = Settings(others)
        listings = [pair for key in ("nodes", "switches") if (pair := pairs.get(key))]
        if first.value in entries:
            raise first.error(f"is defined before, at {entries[first.value].listing.where}")
        if not first.value or first.value in nodes:
            raise first.error("should be a name that no node has")
        if len(listings) > 1 or (not listings and first.key.lower() == "switchname"):
            raise first.error("should have either Nodes or Switches")
        listing = listings[0] if listings else first  # Slurm allows an empty block
        children = list(dict.fromkeys(listing.hosts())) if listings else []
        entry = entries[first.value] = _Entry(first.value, listing, children)
        for child in children if entry.of_nodes else ():
            if child not in nodes:
                known = ", ".join(sorted(nodes)[:3])
                raise entry.error(f"the cluster has no node {excerpt(child)}; it has {known}, ...")
    return entries


def _switches(entries: dict[str, _Entry]) -> list[Members]:
    """A switch is one level above its highest child. Those with the same children are merged."""
    levels: list[Members] = []
    heights: dict[str, int] = {}
    merged: dict[str, str] = {}
    by_children: dict[frozenset[str], str] = {}
    parents: dict[str, str] = {}
    for entry in _children_first(entries):
        below = entry.children if entry.of_nodes else [merged[name] for name in entry.children]
        children = [name for name in dict.fromkeys(below) if name]
        # A switch with nothing below it is left out.
        first = by_children.setdefault(frozenset(children), entry.name) if children else ""
        merged[entry.name] = first
        if first != entry.name:
            continue
        _adopt(entry, children, parents)
        heights[first] = height = (
            0 if entry.of_nodes else 1 + max(map(heights.__getitem__, children))
        )
        if height == MOST_LEVELS:
            raise entry.error(f"the tree has over {MOST_LEVELS} levels of switches")
        if height == len(levels):
            levels.append({})
        levels[height][first] = children
    return levels


def _children_first(entries: dict[str, _Entry]) -> list[_Entry]:
    below = {name: () if entry.of_nodes else entry.children for name, entry in entries.items()}
    for name, children in below.items():
        for child in children:
            if child not in entries:
                raise entries[name].error(f"there is no switch {excerpt(child)}")
    try:
        return [entries[name] for name in TopologicalSorter(below).static_order()]
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = " > ".join(map(excerpt, cycle[:10]))
        raise entries[cycle[0]].error(f"the switches form a cycle: {shown}") from None


def _adopt(entry: _Entry, children: list[str], parents: dict[str, str]) -> None:
    for child in children:
        if parents.setdefault(child, entry.name) != entry.name:
            raise entry.error(
                f"{excerpt(child)} is under both {excerpt(parents[child])} and"
                f" {excerpt(entry.name)}, so this is no tree; only switches with the very same"
                " children count as one"
            )


def _blocks(entries: dict[str, _Entry], given: Setting | None) -> list[Members]:
    """Each of `BlockSizes` after the first joins consecutive blocks into a further level."""
    parents: dict[str, str] = {}
    for entry in entries.values():
        _adopt(entry, entry.children, parents)
    levels = [{name: entry.children for name, entry in entries.items()}]
    for smaller, size in pairwise(_sizes(given) if given else ()):
        below, count = list(levels[-1]), size // smaller
        groups = [below[start : start + count] for start in range(0, len(below), count)]
        levels.append({f"{size}-node block {n}": group for n, group in enumerate(groups)})
    for lower, upper in pairwise([{}, *levels]):
        empty = {name for name, children in lower.items() if not children}
        for children in upper.values():
            children[:] = [child for child in children if child not in empty]
    return [{name: children for name, children in level.items() if children} for level in levels]


def _sizes(given: Setting) -> list[int]:
    texts = given.value.split(",")
    sizes = [int(text) if text.isdecimal() and len(text) < 10 else 0 for text in texts]
    if not all(sizes) or any(
        size <= smaller or size % smaller for smaller, size in pairwise(sizes)
    ):
        raise given.error("should be rising whole numbers, each a multiple of the one before")
    if len(sizes) > MOST_LEVELS:
        raise given.error(f"has over {MOST_LEVELS} levels")
    return sizes
