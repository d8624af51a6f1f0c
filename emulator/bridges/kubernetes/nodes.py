"""The emulator's nodes as Kubernetes has them."""

from collections import defaultdict
from collections.abc import Mapping, Set
from random import Random

from emulator.bridges.kubernetes import objects
from emulator.bridges.kubernetes.objects import EFFECTS, GPU, HOSTNAME, TAINTS, Taint
from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import Node
from emulator.cluster.shape import UNIT, units
from emulator.support.data import Data
from emulator.support.errors import PolicyError, suggest

SEATS = "emulator/seats"
"""Every pod takes one, and the pod of an exclusive job all that a node has."""
ALL_SEATS = 1 << 30

_RESOURCES = {
    "gpu": (GPU, 1),
    "cpu": ("cpu", 1000),
    "mem": ("memory", 1 << 30),
    "bw": ("emulator/bandwidth", 1000),
}
"""Kubernetes' name for each resource, and how many of its units make one of ours."""
_HUGE = 1 << 50
"""Stands for no limit. The scheduler multiplies it by 100 within 64 bits."""
_SORT = "emulator/sort"
_GPU_TYPE = "nvidia.com/gpu.product"


def requests(millionths: Mapping[str, int]) -> dict[str, int]:
    """Rounded up, where capacity is rounded down, so that what fits there also fits here."""
    return {_RESOURCES[r][0]: -(-n * _RESOURCES[r][1] // UNIT) for r, n in millionths.items() if n}


def taints_of(node: Node) -> list[Taint]:
    taints = [Taint.parse(each) for each in node.labels.get(TAINTS, "").split(",") if each.strip()]
    for taint in taints:
        if taint.effect not in EFFECTS:
            hint = suggest(taint.effect, EFFECTS)
            raise PolicyError(f"{node.name} has the taint {taint}, of no known effect; {hint}")
    return taints


class Nodes:
    """The seed shuffles their names, and with them the order in which the scheduler has them."""

    def __init__(self, ledger: Ledger, seed: int) -> None:
        self.order = [node.id for node in ledger.nodes if node.member]
        Random(seed).shuffle(self.order)
        self.names = {node: f"node-{rank:06}-{node}" for rank, node in enumerate(self.order)}
        self.ids = {name: node for node, name in self.names.items()}
        self.capacity = {node: _allocatable(ledger, node, {}) for node in self.order}
        members: defaultdict[object, set[int]] = defaultdict(set)
        for node in (ledger.nodes[each] for each in self.order):
            sort = tuple(node.gpu_types), node.features, node.partitions, *node.domains.values()
            members[sort].add(node.id)
        self._sorts = list(members.values())
        """Sets of nodes that most constraints treat alike, which keep an affinity short."""
        self._sort_of = {node: sort for sort, ids in enumerate(self._sorts) for node in ids}

    def describe(self, ledger: Ledger, number: int) -> Data:
        node = ledger.nodes[number]
        labels = {_GPU_TYPE: node.gpu_type} if node.gpu_type else {}
        labels |= dict(each.split("=", 1) for each in node.features if "=" in each)
        labels |= {k: v for k, v in node.labels.items() if isinstance(v, str) and k != TAINTS}
        labels |= {HOSTNAME: self.names[number], _SORT: str(self._sort_of[number])}
        allocatable = _allocatable(ledger, number, ledger.held.get(number, {}))
        if not node.up:
            allocatable["pods"] = 0  # not cordoned, since lifting that would wake every pod
        return objects.node(self.names[number], allocatable, labels, taints_of(node))

    def affinity(self, allowed: Set[int], preferred: Set[int]) -> Data:
        """What confines a pod to some nodes, and draws it to some."""
        affinity = objects.preference(*self._requirements(preferred)) if preferred else {}
        if len(allowed) < len(self.order):
            affinity |= objects.affinity(*self._requirements(allowed))
        return {"nodeAffinity": affinity} if affinity else {}

    def _requirements(self, nodes: Set[int]) -> list[Data]:
        """Each of these nodes meets one of them, and no other node does."""
        whole = {sort for sort, ids in enumerate(self._sorts) if ids <= nodes}
        others = sorted(self.names[node] for node in nodes if self._sort_of[node] not in whole)
        labels: dict[str, list[int] | list[str]] = {_SORT: sorted(whole), HOSTNAME: others}
        return [objects.requirement(key, "In", values) for key, values in labels.items() if values]


def _allocatable(ledger: Ledger, node: int, held: Mapping[str, float]) -> dict[str, int]:
    amounts = {"pods": ALL_SEATS, SEATS: ALL_SEATS - bool(held), "cpu": _HUGE, "memory": _HUGE}
    for resource, pool in ledger.pools.items():
        name, scale = _RESOURCES[resource]
        left = pool.capacity[node] - units(held.get(resource, 0))
        amounts[name] = min(left * scale // UNIT, _HUGE)
    return amounts
