"""Flows on the links of a tree, and the rates at which they share them."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass

from emulator.cluster.tree import Tree
from emulator.config.topology import NODE
from emulator.engine.job import Job

_NEARLY_ALL = 1 - 1e-9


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
        self._on_link: list[dict[str, Flow]] = [{} for _ in tree.domains]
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
            self._on_link[link][job.id] = flow
        self.changed_links.update(links)
        return flow

    def stop(self, job: Job) -> None:
        if flow := self.by_job.pop(job.id, None):
            for link in flow.links:
                del self._on_link[link][job.id]
            self.changed_links.update(flow.links)

    def solve(self) -> list[Flow]:
        """Share out the links that the changes can reach. Returns the flows that this affects."""
        links, self.changed_links = self.changed_links, set()
        if self._shared:
            links = self._connected(links)
            rates = self._fair_rates(links)
        else:
            flows = {flow for link in links for flow in self._on_link[link].values()}
            rates = {flow: min([self._capacity[link] for link in flow.links]) for flow in flows}
        for link in links:
            loads = [rates[flow] for flow in self._on_link[link].values()]
            load = math.fsum(loads) if self._shared else max(loads, default=0.0)
            if (load >= self._capacity[link] * _NEARLY_ALL) != (link in self._full):
                self._full ^= {link}
                self.full_by_level[self._tree.domains[link].level] += (
                    1 if link in self._full else -1
                )
        affected = [flow for flow, rate in rates.items() if flow.stretch != flow.best_rate / rate]
        for flow in affected:
            flow.stretch = flow.best_rate / rates[flow]
        return sorted(affected, key=lambda flow: flow.job.order)

    def _connected(self, links: set[int]) -> set[int]:
        """These links, and all that a chain of flows joins to them."""
        pending, seen = list(links), set[Flow]()
        while pending:
            for flow in self._on_link[pending.pop()].values():
                if flow not in seen:
                    seen.add(flow)
                    pending += [link for link in flow.links if link not in links]
                    links.update(flow.links)
        return links

    def _fair_rates(self, links: Iterable[int]) -> dict[Flow, float]:
        """Max-min fairness: the link that offers least fixes its flows, and the rest go on.

        The result does not depend on the order in which flows started, so a restore repeats it.
        """
        rising = {link: count for link in links if (count := len(self._on_link[link]))}
        left = {link: self._capacity[link] for link in rising}
        offers = [(left[link] / count, link) for link, count in rising.items()]
        heapq.heapify(offers)
        rates: dict[Flow, float] = {}
        while offers:
            offer, link = heapq.heappop(offers)
            if not rising[link]:
                continue
            if (present := left[link] / rising[link]) > offer:
                heapq.heappush(offers, (present, link))
                continue
            for flow in self._on_link[link].values():
                if flow not in rates:
                    rates[flow] = offer
                    for crossed in flow.links:
                        left[crossed] -= offer
                        rising[crossed] -= 1
        return rates
