"""Nodes, and building them from params."""

from dataclasses import dataclass, field

from emulator.config.cluster import ClusterParams
from emulator.support.data import Data

RESOURCES = ("gpu", "cpu", "mem", "bw")

UP = "up"
DRAINING = "draining"
"""Its jobs run on, and it takes no new ones."""
DOWN = "down"
OFF = "off"
"""Outside the cluster's present size."""


@dataclass(slots=True)
class Node:
    id: int
    capacity: dict[str, float]
    """A resource that is absent is no constraint."""
    state: str = UP
    gpu_type: str | None = None
    group: str | None = None
    speed: float = 1.0
    labels: Data = field(default_factory=dict)
    """What a job kind or service tells the scheduler about this node."""

    @property
    def up(self) -> bool:
        return self.state == UP

    def describe(self) -> Data:
        return {
            "id": self.id,
            "capacity": self.capacity,
            "up": self.state == UP,
            "state": self.state,
            "gpu_type": self.gpu_type,
            "group": self.group,
            "speed": self.speed,
            "labels": dict(self.labels),
        }

    @classmethod
    def from_description(cls, node: Data) -> "Node":
        fields = ("id", "capacity", "state", "gpu_type", "group", "speed", "labels")
        return cls(*(node[name] for name in fields))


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
        for _ in range(group.nodes + (spare if group is groups[-1] else 0)):
            state = UP if len(nodes) < cluster.size else OFF
            nodes.append(Node(len(nodes), capacity, state, group.gpu_type, group.name, speed))
    return nodes
