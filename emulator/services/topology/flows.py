"""Flows on the links of a tree, and the rates at which they share them."""

import heapq
import math
from dataclasses import dataclass

from emulator.cluster.tree import Tree
from emulator.config.topology import NODE
from emulator.engine.job import Job

_ROUNDING = 1e-9
"""The share of a full link that may seem to be left."""


@dataclass(slots=True, eq=False)
class Flow:
    """What one job sends while it advances on several nodes."""

    job: Job
    links: list[int]
    """The ids of the domains whose uplinks it crosses, of those that are a limit."""
    best_rate: float
    """The least uplink of its nodes."""
    stretch: float = 1.0
    """`best_rate` over the rate that it gets."""


class Flows:
    def __init__(self, tree: Tree, *, shared: bool) -> None:
        self._tree, self._shared = tree, shared
        self._capacity = [domain.uplink for domain in tree.domains]
        self.by_job: dict[str, Flow] = {}
        self._on_link: list[set[Flow]] = [set() for _ in tree.domains]
        self._full: set[int] = set()
        self.full_by_level = dict.fromkeys(tree.levels[:-1], 0)
        """How many uplinks of each level were full after the last `solve`."""
        self.changed_links: set[int] = set()
        """Those on which a flow has started or stopped since then."""

    def start(self, job: Job) -> Flow:
        crossed = self._tree.crossed([node for node, _, _ in job.placement])
        links = sorted(domain.id for domain in crossed if domain.uplink < math.inf)
        best_rate = min(domain.uplink for domain in crossed if domain.level == NODE)
        flow = self.by_job[job.id] = Flow(job, links, best_rate)
        for link in links:
            self._on_link[link].add(flow)
        self.changed_links.update(links)
        return flow

    def stop(self, job: Job) -> None:
        if flow := self.by_job.pop(job.id, None):
            for link in flow.links:
                self._on_link[link].remove(flow)
            self.changed_links.update(flow.links)

    def solve(self) -> list[Flow]:
        """Share out the links that the changes can reach. Returns the flows that this affects."""
        links, self.changed_links = self.changed_links, set()
        capacity = self._capacity
        if self._shared:
            flows = self._add_connected(links)
            left = {link: capacity[link] for link in links}
            rates = self._fair_rates(len(flows), left)
            full = {link for link in links if left[link] <= capacity[link] * _ROUNDING}
        else:
            rates = {f: min([capacity[link] for link in f.links]) for f in self._flows_on(links)}
            full = {link for f, rate in rates.items() for link in f.links if capacity[link] == rate}
        for link in (self._full & links) ^ (full & links):
            self._full ^= {link}
            self.full_by_level[self._tree.domains[link].level] += 1 if link in full else -1
        affected = [flow for flow, rate in rates.items() if flow.stretch != flow.best_rate / rate]
        for flow in affected:
            flow.stretch = flow.best_rate / rates[flow]
        return sorted(affected, key=lambda flow: flow.job.order)

    def _flows_on(self, links: set[int]) -> set[Flow]:
        return set[Flow]().union(*[self._on_link[link] for link in links])

    def _add_connected(self, links: set[int]) -> set[Flow]:
        """Add the links that a chain of flows joins to these. Returns the flows on them all."""
        flows, latest = set[Flow](), links
        while found := self._flows_on(latest) - flows:
            flows |= found
            latest = set[int]().union(*[flow.links for flow in found]) - links
            links |= latest
        return flows

    def _fair_rates(self, flows: int, left: dict[int, float]) -> dict[Flow, float]:
        """Max-min fairness: the link that offers least fixes its flows, and the rest go on.

        It takes the rates out of what is `left` of each link. The result does not depend on the
        order in which flows started, so a restore repeats it.
        """
        rising = {link: len(self._on_link[link]) for link in left}
        offers = [(left[link] / count, link) for link, count in rising.items() if count]
        heapq.heapify(offers)
        rates: dict[Flow, float] = {}
        while len(rates) < flows:
            offer, link = heapq.heappop(offers)
            if not rising[link]:
                continue
            if (present := left[link] / rising[link]) > offer:
                heapq.heappush(offers, (present, link))
                continue
            for flow in self._on_link[link]:
                if flow not in rates:
                    rates[flow] = offer
                    for crossed in flow.links:
                        left[crossed] -= offer
                        rising[crossed] -= 1
        return rates
