"""The `[cluster]` table."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from emulator.config.fields import FilePath, key_error, setting
from emulator.config.power import PowerKeys
from emulator.support.errors import excerpt

MOST_NODES = 1_000_000
_MOST_CAPACITY = 1e9
ENGINE_LABELS = frozenset({"power", "pool", "cost", "slowdown"})


class Hardware(PowerKeys):
    """What one node has. A group takes from `[cluster]` whatever it leaves out."""

    gpu: int | None = setting(
        None, "GPUs; left out everywhere, no constraint", "per node", ge=0, le=_MOST_CAPACITY
    )
    cpu: float | None = setting(
        None, "Cores; left out, no constraint", "per node", ge=0, le=_MOST_CAPACITY
    )
    mem: float | None = setting(
        None, "Memory; left out, no constraint", "GiB per node", ge=0, le=_MOST_CAPACITY
    )
    bw: float | None = setting(
        None, "Bandwidth; left out, no constraint", "Gbit/s per node", ge=0, le=_MOST_CAPACITY
    )
    gpu_type: str | None = setting(None, "The GPUs' model, which a job may ask for")
    speed: float | None = setting(None, "How fast work advances here; 1 if left out", "×", gt=0)
    features: list[str] | None = setting(None, "Words that describe it, for a scheduler to read")
    labels: dict[str, str] | None = setting(None, 'The same as keys and values: { zone = "a" }')

    @field_validator("labels")
    @classmethod
    def _own_labels(cls, labels: dict[str, str] | None) -> dict[str, str] | None:
        for key in ENGINE_LABELS.intersection(labels or ()):
            raise ValueError(f"the engine sets the label {key}; choose another key")
        return labels


class NodeGroup(Hardware):
    """Like nodes among unlike ones. A group takes the hardware keys of `[cluster]` too."""

    nodes: int = setting(..., "Nodes in the group", ge=1, le=MOST_NODES)
    name: str | None = setting(None, "A label for the group")
    names: list[str] | None = setting(None, "The names of its nodes; left out, node0, node1, ...")
    partitions: list[str] | None = setting(None, "The partitions that its nodes are in")
    gpu_counts: dict[str, Annotated[int, Field(ge=1, le=10**6)]] | None = setting(
        None, "For nodes with several types of GPU, in place of `gpu`: { A100 = 2, T4 = 4 }"
    )

    @model_validator(mode="after")
    def _gpus_add_up(self) -> Self:
        if self.gpu_counts and self.gpu not in (None, total := sum(self.gpu_counts.values())):
            raise key_error("gpu", f"is {self.gpu}, but gpu_counts add up to {total}")
        return self

    def filled(self, inherited: Mapping[str, object]) -> Self:
        """With what it leaves out taken from its `gpu_counts`, or else from `inherited`."""
        values = {key: value for key, value in inherited.items() if getattr(self, key) is None}
        if counts := self.gpu_counts:
            values |= {"gpu": sum(counts.values()), "gpu_type": max(counts, key=counts.__getitem__)}
        return self.model_copy(update=values)

    @model_validator(mode="after")
    def _one_name_each(self) -> Self:
        if self.names is not None and len(self.names) != self.nodes:
            raise key_error("names", f"has {len(self.names)} names for {self.nodes} nodes")
        return self


class ClusterParams(Hardware):
    """The emulated machines."""

    nodes: int | None = setting(None, "Like nodes; or give `groups`", ge=1, le=MOST_NODES)
    groups: list[NodeGroup] = setting([], "Groups of unlike nodes, numbered in this order")
    node_list: FilePath | None = setting(
        None, "A node list or the output of `sinfo`, which replaces `nodes` and `groups`"
    )
    infer: bool = setting(False, "Size the cluster by the trace's peak use, in place of `nodes`")
    gpu_speeds: dict[str, Annotated[float, Field(gt=0, le=1e6)]] = setting(
        {}, "How fast GPU jobs advance on each type of GPU: { A100 = 2.5 }", "×"
    )
    max_nodes: int | None = setting(
        None,
        "The size up to which a scheduler may `resize` the cluster, with nodes like the last",
        ge=1,
        le=MOST_NODES,
    )
    start_delay: float = setting(0.0, "From a job's first placement until it advances", "s", ge=0)
    restart_delay: float = setting(0.0, "The same after each later placement", "s", ge=0)

    @model_validator(mode="after")
    def _sized_once(self) -> Self:
        names = Counter(name for group in self.groups for name in group.names or ())
        if repeated := [name for name, count in names.items() if count > 1]:
            raise key_error("groups", f"two nodes are called {excerpt(repeated[0])}")
        if self.node_list and self.infer:
            raise key_error("infer", "give either this or cluster.node_list, not both")
        if self.node_list or self.infer:
            return self
        if self.nodes is not None and self.groups:
            raise key_error("nodes", "give either this or cluster.groups, not both")
        if self.max_nodes is not None and self.max_nodes < self.size:
            raise key_error("max_nodes", f"is below the cluster's {self.size} nodes")
        return self

    @property
    def size(self) -> int:
        return self.nodes or sum(group.nodes for group in self.groups)

    def gpu_speed(self, gpu_type: str | None) -> float:
        speeds = {name.lower(): speed for name, speed in self.gpu_speeds.items()}
        return speeds.get((gpu_type or "").lower(), 1.0)

    def filled_groups(self) -> list[NodeGroup]:
        """The cluster as groups, each with what it inherits filled in."""
        inherited = {key: getattr(self, key) for key in Hardware.model_fields}
        groups = self.groups or [NodeGroup(nodes=self.size)]
        return [group.filled(inherited) for group in groups]
