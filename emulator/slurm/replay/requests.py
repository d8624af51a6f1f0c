"""What a job asked of its nodes, from its totals in `sacct` and the flags of its `SubmitLine`."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from emulator.slurm import hostlists, values
from emulator.slurm.accounting import GPU
from emulator.slurm.replay import features
from emulator.slurm.replay.rows import Row
from emulator.slurm.replay.submit_line import Size
from emulator.slurm.site import Partition, Site, SiteNode, Tres
from emulator.traces.demand import MIB_PER_GIB, Amounts, Demand, layouts, unrounded
from emulator.traces.rigid import RigidRequest

_ROUNDED_MEMORY = re.compile(r"mem=\d+\.\d\dG", re.IGNORECASE)
_ROUND_SIZES = (1024, 1000, 256, 100)


class NodeFilter(NamedTuple):
    features: tuple[frozenset[str], ...] = ()
    gpu_types: tuple[str, ...] = ()
    only: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()

    def offer(self, node: SiteNode, counts_memory: bool) -> Amounts | None:
        """What a node has for the job, or None if the job may not use it."""
        own = {feature.lower() for feature in node.features}
        if self.features and not any(needed <= own for needed in self.features):
            return None
        if node.name in self.excluded or (self.only and node.name not in self.only):
            return None
        gpus = sum(
            n for name, n in node.gpus.items() if name in self.gpu_types or not self.gpu_types
        )
        return Amounts(node.cpus, node.memory if counts_memory else math.inf, gpus)


class Request(NamedTuple):
    demand: Demand
    nodes: NodeFilter
    exclusive: bool

    @property
    def tres(self) -> Tres:
        total, types = self.demand.total, self.nodes.gpu_types
        tres = {"cpu": total.cpus, "mem": total.memory, "node": self.demand.min_nodes}
        if total.gpus:
            tres[GPU] = total.gpus
        if total.gpus and len(types) == 1:
            tres[f"{GPU}:{types[0]}"] = total.gpus
        return tres

    def fields(self, site: Site) -> RigidRequest:
        request, nodes = self.demand.request(with_memory=site.selection.counts_memory), self.nodes
        if nodes.features:
            request["features"] = "|".join("&".join(sorted(each)) for each in nodes.features)
        if nodes.gpu_types:
            request["gpu_types"] = "|".join(nodes.gpu_types)
        if nodes.only:
            request["only_nodes"] = "|".join(sorted(nodes.only))
        if nodes.excluded:
            request["excluded_nodes"] = "|".join(sorted(nodes.excluded))
        if self.exclusive:
            request["exclusive"] = True
        return request


class Hardware:
    """The nodes of a site that are in service, by partition."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.by_name = {node.name: node for node in site.nodes}
        self._offers: dict[tuple[str, NodeFilter], Counter[Amounts]] = {}
        self.cpus_per_core = {
            name: min((node.cpus_per_core for node in self.nodes(each)), default=1)
            for name, each in site.partitions.items()
        }
        sharded = [node for node in site.nodes if node.shards and node.gpus]
        self.shards_per_gpu = max((n.shards / sum(n.gpus.values()) for n in sharded), default=0)

    def nodes(self, partition: Partition) -> Iterator[SiteNode]:
        return (node for name in partition.nodes if (node := self.by_name[name]).in_service)

    def offers(self, partition: Partition, wanted: NodeFilter) -> Counter[Amounts]:
        if (partition.name, wanted) not in self._offers:
            counts_memory = self.site.selection.counts_memory
            offers = (wanted.offer(node, counts_memory) for node in self.nodes(partition))
            self._offers[partition.name, wanted] = Counter(filter(None, offers))
        return self._offers[partition.name, wanted]

    def holds(self, partition: Partition, request: Request) -> bool:
        return request.demand.fits(self.offers(partition, request.nodes))

    def gives_whole_nodes(self, partition: Partition) -> bool:
        return partition.exclusive or self.site.selection.unit == "node"

    def grain(self, partition: Partition) -> int:
        """The CPUs that are given out together."""
        return self.cpus_per_core[partition.name] if self.site.selection.unit == "core" else 1


class Totals(NamedTuple):
    asked: Amounts
    asked_nodes: int
    given_cpus: float
    given_nodes: int
    gpu_types: tuple[str, ...]


def totals_of(row: Row, hardware: Hardware) -> Totals:
    """May raise ValueError."""
    cells = dict(row.size)
    given = values.request(cells)
    tres = values.tres_entries(cells.get("reqtres", ""))
    given_cpus, given_nodes = given.get("cpus", 0), given.get("max_nodes", 1)
    cpus = values.count(tres.get("cpu") or cells.get("reqcpus", "")) or given_cpus or 1
    nodes = int(values.count(tres.get("node") or cells.get("reqnodes", ""))) or given_nodes
    memory = values.memory(tres.get("mem", ""), cpus, nodes)
    memory = memory or values.memory(cells.get("reqmem", "").lower(), cpus, nodes)
    memory = (memory or given.get("mem", 0)) * MIB_PER_GIB
    if _ROUNDED_MEMORY.search(cells.get("reqtres") or cells.get("alloctres", "")):
        sizes = {node.memory for node in hardware.site.nodes}
        memory = unrounded(_roundest(memory), nodes, sizes)
    # A job that is given whole nodes is given all their GPUs.
    gpus = values.count(tres.get(GPU, "")) if "node" in tres and GPU in tres else None
    if gpus is None:
        unasked = "node" in tres and GPU not in cells["reqtres"].lower() and given_cpus > cpus
        gpus = 0 if unasked else given.get("gpus", 0)
    if hardware.shards_per_gpu:
        gpus += values.shards(cells) / hardware.shards_per_gpu
    types = tuple(filter(None, given.get("gpu_types", "").split("|")))
    return Totals(Amounts(cpus, memory, gpus), nodes, given_cpus, given_nodes, types)


def _roundest(memory: float) -> float:
    """The MiB that were most likely asked for, of those that `--units=G` prints alike."""
    error = 0.005 * MIB_PER_GIB + 1e-6
    near = (round(memory / size) * size for size in _ROUND_SIZES)
    return next((n for n in near if abs(n - memory) <= error), max(0, math.ceil(memory - error)))


def node_filter(row: Row, totals: Totals, hardware: Hardware) -> NodeFilter:
    expression = dict(row.size).get("constraints") or row.flags.constraint
    only = _names(row.flags.size.nodelist, hardware)
    return NodeFilter(
        tuple(features.alternatives(expression.lower())),
        totals.gpu_types if totals.asked.gpus else (),
        # With fewer names than nodes, Slurm adds any others.
        only if len(only) >= totals.given_nodes else frozenset(),
        _names(row.flags.size.exclude, hardware),
    )


def _names(hostlist: str, hardware: Hardware) -> frozenset[str]:
    try:
        names = hostlists.expand(hostlist, len(hardware.by_name) + 1000)
    except ValueError:
        return frozenset()
    return frozenset(name for name in names if name in hardware.by_name)


def took_whole_nodes(totals: Totals, partition: Partition, hardware: Hardware) -> bool:
    """Whether it got more CPUs than whole cores explain, and as many as so many nodes have."""
    nodes = totals.given_nodes
    if totals.given_cpus < totals.asked.cpus + hardware.grain(partition) * nodes:
        return False
    sizes = [size.cpus for size in hardware.offers(partition, NodeFilter())]
    if nodes == 1:
        return totals.given_cpus in sizes
    return totals.given_cpus >= min(sizes, default=math.inf) * nodes


def demands(size: Size, totals: Totals, memory_per_cpu: bool) -> Iterator[Demand]:
    """The likeliest first. Any later one is a looser reading of the same totals."""
    asked, least = totals.asked, totals.asked_nodes
    if size.min_nodes:
        most = size.max_nodes or least
    elif least == 1 and not asked.gpus and (size.tasks or totals.given_nodes > 1):
        most = int(asked.cpus)
    else:
        most = least
    tasks = size.tasks or (size.tasks_per_node or 0) * least
    if not tasks and size.cpus_per_task:
        tasks = int(asked.cpus // size.cpus_per_task)
    elif not tasks and most > least:
        tasks = int(asked.cpus)
    most = min(most, tasks)
    if tasks and least <= totals.given_nodes <= most and not asked.gpus % least:
        per_task = Amounts(asked.cpus / tasks, asked.memory / tasks if memory_per_cpu else 0)
        per_node = Amounts(0, 0 if memory_per_cpu else asked.memory / least, asked.gpus / least)
        if per_task.cpus.is_integer():
            yield Demand(tasks, per_task, per_node, least, most, size.tasks_per_node)
    nodes = totals.given_nodes
    if nodes != least and size.memory_per == "node":
        asked = asked._replace(memory=asked.memory / least * nodes)
    yield from layouts(asked, nodes)
