"""Nodes, and building them from params."""

from collections.abc import Collection
from dataclasses import dataclass, field

from emulator.config.cluster import ClusterParams
from emulator.protocol import NodeDescription
from emulator.support.data import Data

RESOURCES = ("gpu", "cpu", "mem", "bw")

UP = "up"
DRAINING = "draining"
"""Its jobs run on, and it takes no new ones."""
DOWN = "down"
OFF = "off"
"""The `state` of a node outside the cluster's present size, whatever its health."""


@dataclass(slots=True)
class Node:
    """A machine. Faults change its `health`, and resizing whether it is a `member`."""

    id: int
    capacity: dict[str, float]
    """A resource that is absent is no constraint."""
    health: str = UP
    """`up`, `draining` or `down`."""
    gpu_type: str | None = None
    group: str | None = None
    speed: float = 1.0
    labels: Data = field(default_factory=dict)
    """Its labels from the params, and what a kind or a service tells the scheduler about it."""
    name: str = ""
    features: tuple[str, ...] = ()
    member: bool = True
    """Whether it is within the cluster's present size."""
    partitions: tuple[str, ...] = ()
    """The sets of nodes that it is in, to one of which a job may be bound."""
    gpu_counts: dict[str, int] = field(default_factory=dict)
    """Its GPUs by type, if it has several types. `gpu_type` is then the commonest."""
    domains: dict[str, str] = field(default_factory=dict)
    """By level, lowest first, the name of each domain of the topology that it is in."""

    @property
    def gpu_types(self) -> Collection[str]:
        """Every type of GPU that it has."""
        return self.gpu_counts or ((self.gpu_type,) if self.gpu_type else ())

    @property
    def state(self) -> str:
        """Its health, or `off`."""
        return self.health if self.member else OFF

    @property
    def up(self) -> bool:
        """Whether it takes new placements."""
        return self.member and self.health == UP

    def describe(self) -> NodeDescription:
        """The ledger fills in `held`, `shared` and `typed`."""
        description: NodeDescription = {
            "id": self.id,
            "capacity": self.capacity,
            "up": self.up,
            "state": self.state,
            "gpu_type": self.gpu_type,
            "group": self.group,
            "speed": self.speed,
            "labels": dict(self.labels),
            "name": self.name,
            "features": list(self.features),
            "health": self.health,
            "held": {},
            "shared": [],
        }
        if self.partitions:
            description["partitions"] = list(self.partitions)
        if self.gpu_counts:
            description["gpu_counts"] = self.gpu_counts
        if self.domains:
            description["domains"] = self.domains
        return description

    @classmethod
    def from_description(cls, node: NodeDescription) -> "Node":
        """What version 0.1 stored has no name, features or health."""
        member = node["state"] != OFF
        return cls(
            node["id"],
            node["capacity"],
            node["state"] if member else node.get("health", UP),
            node["gpu_type"],
            node["group"],
            node["speed"],
            node["labels"],
            node.get("name") or _default_name(node["id"]),
            tuple(node.get("features", ())),
            member,
            tuple(node.get("partitions", ())),
            node.get("gpu_counts", {}),
            node.get("domains", {}),
        )


def _default_name(number: int) -> str:
    return f"node{number}"


def build_nodes(cluster: ClusterParams) -> list[Node]:
    groups = cluster.filled_groups()
    has_gpus = any(group.gpu is not None for group in groups)
    spare = (cluster.max_nodes or cluster.size) - cluster.size
    nodes: list[Node] = []
    for group in groups:
        capacity = {r: getattr(group, r) for r in RESOURCES if getattr(group, r) is not None}
        if has_gpus:
            capacity.setdefault("gpu", 0)  # beside GPU nodes, naming no GPUs means having none
        speed = (group.speed or 1.0) * cluster.gpu_speed(group.gpu_type)
        names, features = group.names or [], tuple(group.features or ())
        partitions = tuple(group.partitions or ())
        gpu_counts = group.gpu_counts if group.gpu_counts and len(group.gpu_counts) > 1 else {}
        for index in range(group.nodes + (spare if group is groups[-1] else 0)):
            number = len(nodes)
            node = Node(number, capacity, UP, group.gpu_type, group.name, speed)
            node.name = names[index] if index < len(names) else _default_name(number)
            node.labels, node.features = dict(group.labels or {}), features
            node.partitions, node.gpu_counts = partitions, gpu_counts
            node.member = number < cluster.size
            nodes.append(node)
    return nodes
