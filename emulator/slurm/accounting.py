"""Whom a job is charged to, and how much."""

import math
from collections.abc import Sequence

from emulator.cluster.nodes import Node
from emulator.cluster.shape import Placement, Shape
from emulator.slurm.site import Association, Partition, Qos, Site, Tres
from emulator.slurm.submission import Submission
from emulator.traces.demand import MIB_PER_GIB

GPU = "gres/gpu"
_LN_2 = 0.693
"""To as many digits as Slurm has it."""


class Accounts:
    """A site's associations, each known by its index in `Site.associations`."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._index = {
            (each.account, each.user, each.partition): index
            for index, each in enumerate(site.associations)
        }
        self.parents = [self.exactly(each.parent) for each in site.associations]

    def exactly(
        self, account: str | None, user: str | None = None, partition: str | None = None
    ) -> int | None:
        return None if account is None else self._index.get((account, user, partition))

    def find(self, account: str, user: str, partition: str | None) -> int | None:
        """A user's association for the partition, or else for the account."""
        found = self.exactly(account, user, partition)
        return self.exactly(account, user) if found is None else found

    def lineage(self, index: int | None) -> list[tuple[int, Association]]:
        """An association and its ancestors, up to root."""
        found = []
        while index is not None:
            found.append((index, self.site.associations[index]))
            index = self.parents[index]
        return found

    def qos(self, name: str) -> Qos:
        """One that the site does not have gives no priority and sets no limit."""
        return self.site.qos.get(name) or Qos(name)


def billing(tres: Tres, partition: Partition, site: Site) -> float:
    if not partition.billing_weights:
        return tres.get("cpu", 0)
    terms = {name: weight * tres.get(name, 0) for name, weight in partition.billing_weights.items()}
    return max(terms.values()) if "MAX_TRES" in site.priorities.flags else sum(terms.values())


def usage_rate(tres: Tres, partition: Partition, qos: str, site: Site) -> float:
    """The usage that a second of a job adds."""
    return billing(tres, partition, site) * (site.qos[qos].usage_factor if qos in site.qos else 1)


def allocated(job: Submission, shape: Shape, placement: Placement, nodes: Sequence[Node]) -> Tres:
    """What a job holds, which is more than it asked for on whole nodes or on more of them."""
    tres, own = dict(job["tres"]), {node: nodes[node] for node, _, _ in placement}
    tres["node"] = len(own)
    more = len(own) - shape.constraints.min_nodes
    for name, resource, unit in (("cpu", "cpu", 1), ("mem", "mem", MIB_PER_GIB), (GPU, "gpu", 1)):
        if shape.exclusive and name != "mem":
            tres[name] = sum(node.capacity.get(resource, 0) for node in own.values())
        elif more and resource in shape.node_demand:
            tres[name] = tres.get(name, 0) + more * shape.node_demand[resource] * unit
    types = {name for node in own.values() for name in node.gpu_types}
    if tres.get(GPU) and len(types) == 1:
        tres[f"{GPU}:{types.pop()}"] = tres[GPU]
    return tres


class Decay:
    def __init__(self, half_life: float) -> None:
        self._per_second = 1 - _LN_2 / max(half_life, 1) if half_life else 1.0

    def left_after(self, seconds: float) -> float:
        return math.pow(self._per_second, seconds)

    def of_run(self, seconds: float) -> float:
        """What is left, as it ends, of the usage of a run that adds 1 a second."""
        if self._per_second == 1:
            return seconds
        return (self.left_after(seconds) - 1) / math.log(self._per_second)


def partition_of(
    job: Submission, placement: Placement, nodes: Sequence[Node], site: Site
) -> Partition:
    """A placement names no partition, so it is the job's highest that has all those nodes."""
    own = [site.partitions[name] for name in job["partitions"]]
    holding = [p for p in own if all(p.name in nodes[node].partitions for node, _, _ in placement)]
    return max(holding or own, key=lambda partition: partition.tier)
