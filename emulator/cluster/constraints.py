"""Where a job may be placed, beyond what is free.

The ledger, the placers, the check of a decision and `explain` all ask this one class, so a new
constraint is added here and in `ConstraintsDescription`.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from emulator.cluster.nodes import Node
from emulator.config.topology import NODE
from emulator.protocol import ConstraintsDescription, Placement
from emulator.support.units import plural


def span(placement: Placement) -> int:
    """How many nodes a placement has."""
    return len({node for node, _, _ in placement})


def feature_alternatives(text: str) -> list[list[str]]:
    """`a&b|c` as `[[a, b], [c]]`. Commas, semicolons and blanks also mean "and"."""
    alternatives = (sorted(set(re.findall(r"[^&,;\s]+", part))) for part in text.split("|"))
    return [features for features in alternatives if features]


class Constraints(Mapping[str, object]):
    """It also reads as the map that the protocol sends."""

    __slots__ = (
        "description",
        "excluded_nodes",
        "exclusive",
        "features",
        "gpu_types",
        "insists",
        "level",
        "max_nodes",
        "min_nodes",
        "node_filter",
        "nodes",
        "one_gpu_type",
        "partitions",
        "preferred",
        "rooms_suffice",
    )

    def __init__(self, description: ConstraintsDescription) -> None:
        self.description = description
        self.max_nodes = description.get("max_nodes")
        self.min_nodes = description.get("min_nodes", 1)
        self.gpu_types = frozenset(description.get("gpu_types", ()))
        self.one_gpu_type = description.get("one_gpu_type", False)
        """Whether all its GPUs must be of the same one of `gpu_types`."""
        self.exclusive = description.get("exclusive", False)
        """Whether it takes its nodes whole, which the ledger sees to."""
        self.features = tuple(map(frozenset, description.get("features", ())))
        """Each of its nodes must have all the features of one of these."""
        self.partitions = frozenset(description.get("partitions", ()))
        """All its nodes must be in the same one of these."""
        self.nodes = frozenset(description.get("nodes", ()))
        """If there are any, the names of the only nodes that it may use."""
        self.excluded_nodes = frozenset(description.get("excluded_nodes", ()))
        filters = (self.gpu_types, self.features, self.partitions, self.nodes, self.excluded_nodes)
        self.node_filter: Hashable = filters if any(filters) else None
        """Equal for constraints that admit the same nodes, and None if they admit all."""
        self.preferred = description.get("preferred")
        """The level of the topology at which to look first for one domain that holds it."""
        self.insists = description.get("insists", False)
        """Whether that level is still as good as required."""
        self.level = self.preferred if self.insists else description.get("required")
        """All its nodes must be in one domain of this level, if there is one."""
        confined = self.level or len(self.partitions) > 1 or self.one_gpu_type
        self.rooms_suffice = not confined and self.min_nodes == 1
        """Whether it fits as soon as its `max_nodes` roomiest nodes have room for its tasks."""

    def __getitem__(self, name: str) -> object:
        return dict(self.description)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.description)

    def __len__(self) -> int:
        return len(self.description)

    def admits(self, node: Node) -> bool:
        """Whether a task may run on this node."""
        return not self.node_filter or self._unmet_by(node) is None

    def alternatives(self) -> list[ConstraintsDescription]:
        """Narrower constraints to try in turn, where admitted nodes cannot be mixed at will."""
        if self.one_gpu_type and len(types := self.description["gpu_types"]) > 1:
            return [{**self.description, "gpu_types": [name]} for name in types]
        names = self.description.get("partitions", ())
        return [{**self.description, "partitions": [name]} for name in names if len(names) > 1]

    def insisting(self) -> ConstraintsDescription:
        """As they are while the job waits for its preferred level."""
        return {**self.description, "insists": True}

    def relaxed(self) -> ConstraintsDescription:
        """As they are after that."""
        description = self.description.copy()
        description.pop("insists", None)
        return description

    def confined(self, nodes: Iterable[Node]) -> ConstraintsDescription:
        """With these nodes, of which it must admit some, in place of any levels."""
        description = self.relaxed()
        description.pop("required", None)
        description.pop("preferred", None)
        description["nodes"] = [node.name for node in nodes if self.admits(node)]
        return description

    def allows_span(self, placement: Placement) -> bool:
        if self.min_nodes > 1 and 0 < span(placement) < self.min_nodes:
            return False
        return not self.max_nodes or span(placement) <= self.max_nodes

    def fullest_node_tasks(self, tasks: int) -> int:
        """Of so many tasks, the fewest that the job's fullest node can have."""
        return -(-tasks // self.max_nodes) if self.max_nodes else min(tasks, 1)

    def violation(self, placement: Placement, nodes: Sequence[Node]) -> str | None:
        """Why a placement does not meet them, if it does not."""
        if not self.allows_span(placement):
            if span(placement) < self.min_nodes:
                return f"it must span {self.min_nodes} nodes, not {span(placement)}"
            return f"it may span {self.max_nodes} nodes, not {span(placement)}"
        common = self.partitions
        for node, _, _ in placement if self.node_filter else ():
            if unmet := self._unmet_by(nodes[node]):
                return f"node {node} {self._lack(unmet)}"
            if self.partitions and not (common := common.intersection(nodes[node].partitions)):
                return "its nodes are in no one of its partitions together"
        if level := self.level:
            domains = {n if level == NODE else nodes[n].domains[level] for n, _, _ in placement}
            if len(domains) > 1:
                return f"it must be within one {level}, and would span {len(domains)}"
        if self.one_gpu_type:
            offered = [nodes[node].gpu_types for node, _, _ in placement]
            if not self.gpu_types.intersection(*offered):
                return "it holds GPUs of one type at a time"
        return None

    def why_no_node(self, nodes: Sequence[Node]) -> str | None:
        """What these nodes lack, if too few of them are admitted."""
        if (admitted := sum(map(self.admits, nodes))) >= self.min_nodes:
            return None
        if admitted:
            return f"needs {self.min_nodes} nodes; the cluster has {admitted} that it may use"
        unmet = {self._unmet_by(node) or "" for node in nodes}
        if unmet == {"gpu_types"}:
            return f"no node has GPUs of type {_either(self.gpu_types)}"
        return f"every node {' or '.join(map(self._lack, sorted(unmet)))}"

    def in_words(self) -> str:
        """What follows an amount, as in "8 GPUs of type A100 on at most 1 node"."""
        words = f" of type {_either(self.gpu_types)}" if self.gpu_types else ""
        if self.min_nodes > 1:
            most = f" to {self.max_nodes}" if self.max_nodes else " or more"
            words += f" on {self.min_nodes}{most * (self.max_nodes != self.min_nodes)} nodes"
        elif self.max_nodes:
            words += f" on at most {plural(self.max_nodes, 'node')}"
        words += f" with {self._features_in_words()}" if self.features else ""
        words += f" in partition {_either(self.partitions)}" if self.partitions else ""
        words += f", on {_either(self.nodes)}" if self.nodes else ""
        words += f", not on {_either(self.excluded_nodes)}" if self.excluded_nodes else ""
        if required := self.description.get("required"):
            words += f", within one {required}"
        words += f", preferably within one {self.preferred}" if self.preferred else ""
        return words + (", with its nodes to itself" if self.exclusive else "")

    def _unmet_by(self, node: Node) -> str | None:
        """The first constraint that a node does not meet."""
        if self.partitions and self.partitions.isdisjoint(node.partitions):
            return "partitions"
        if self.gpu_types and self.gpu_types.isdisjoint(node.gpu_types):
            return "gpu_types"
        if self.features and not any(each.issubset(node.features) for each in self.features):
            return "features"
        if node.name in self.excluded_nodes or (self.nodes and node.name not in self.nodes):
            return "nodes"
        return None

    def _lack(self, constraint: str) -> str:
        return {
            "partitions": f"is outside the partition {_either(self.partitions)}",
            "gpu_types": f"has no GPU of type {sorted(self.gpu_types)}",
            "features": f"lacks the features {self._features_in_words()}",
            "nodes": "is not among those that it may use",
        }[constraint]

    def _features_in_words(self) -> str:
        return " or ".join("&".join(sorted(each)) for each in self.features)


def _either(names: Iterable[str]) -> str:
    return " or ".join(sorted(names))
