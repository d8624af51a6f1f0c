"""Advance reservations, on the run's clock."""

import math
from typing import NamedTuple

from emulator.policies.slurm.jobs import Entry
from emulator.policies.slurm.node_sets import NodeSet, node_set
from emulator.slurm.site import Site


class _Spell(NamedTuple):
    start: float
    end: float
    name: str
    nodes: NodeSet
    maintenance: bool


class Reservations:
    def __init__(self, site: Site, origin: float) -> None:
        number = {node.name: index for index, node in enumerate(site.nodes)}
        self.spells = sorted(
            _Spell(
                each.start - origin,
                each.end - origin,
                each.name,
                node_set(number[node] for node in each.nodes),
                "MAINT" in each.flags,
            )
            for each in site.reservations
        )
        """Those that are not over."""

    def forget_past(self, now: float) -> None:
        self.spells = [spell for spell in self.spells if spell.end > now]

    def open_to(self, entry: Entry, start: float) -> NodeSet:
        """The nodes that the job may take then, for as long as its limit.

        A job whose own reservation is over for good runs as any other.
        """
        if not self.spells:
            return entry.nodes
        name, nodes = entry.job.submission.get("reservation"), entry.nodes
        own = next((each for each in self.spells if each.name == name and each.end > start), None)
        if own:
            nodes &= own.nodes if own.start <= start else 0
        for spell in self.spells:
            if spell.start >= start + entry.job.limit:
                break
            if spell.end > start and spell.name != name and (spell.maintenance or not own):
                nodes &= ~spell.nodes
        return nodes

    def next_opening(self, entry: Entry, after: float) -> float:
        """When a reservation on the job's nodes next ends, or its own begins."""
        name, soonest = entry.job.submission.get("reservation"), math.inf
        for spell in self.spells:
            time = spell.start if spell.name == name and spell.start > after else spell.end
            if after < time < soonest and spell.nodes & entry.nodes:
                soonest = time
        return soonest

    def next_change(self, now: float) -> float:
        times = (time for spell in self.spells for time in (spell.start, spell.end))
        return min((time for time in times if time > now), default=math.inf)
