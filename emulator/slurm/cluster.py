"""The emulated cluster of a site."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from emulator.config.cluster import NodeGroup
from emulator.slurm.site import Site, SiteNode
from emulator.support.data import Data
from emulator.support.units import plural

UNTYPED = "gpu"
"""The type of those GPUs that have none, on a node whose others have one."""


def node_groups(site: Site) -> list[NodeGroup]:
    """Only neighbours are grouped, because Slurm chooses among nodes in order of name."""
    partitions = defaultdict(list)
    for partition in site.partitions.values():
        for name in partition.nodes:
            partitions[name].append(partition.name)

    def hardware(node: SiteNode) -> Data:
        return {
            "cpu": float(node.cpus),
            "mem": node.memory / 1024 if site.selection.counts_memory else None,
            "features": list(node.features) or None,
            "partitions": partitions[node.name] or None,
            **_gpus(node),
        }

    groups = []
    for alike, nodes in groupby(site.nodes, hardware):
        names = [node.name for node in nodes]
        groups.append(NodeGroup(nodes=len(names), names=names, **alike))
    return groups


def _gpus(node: SiteNode) -> Data:
    if len(node.gpus) > 1:
        return {"gpu_counts": {name or UNTYPED: count for name, count in node.gpus.items()}}
    return {"gpu": sum(node.gpus.values()), "gpu_type": next(iter(node.gpus), None) or None}


def totals(nodes: Iterable[SiteNode]) -> dict[str, int]:
    listed = list(nodes)
    return {
        "nodes": len(listed),
        "cpus": sum(node.cpus for node in listed),
        "gpus": sum(sum(node.gpus.values()) for node in listed),
    }


def describe(site: Site) -> str:
    size = totals(site.nodes)
    return (
        f"{plural(size['nodes'], 'node')} with {plural(size['cpus'], 'CPU')} and"
        f" {plural(size['gpus'], 'GPU')}, in {plural(len(site.partitions), 'partition')}"
    )
