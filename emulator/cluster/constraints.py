"""Where a job may be placed, beyond what is free.

The ledger, the placers, the check of a decision and `explain` all ask this one class, so a new
constraint is added here and in `ConstraintsDescription`.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence

from emulator.cluster.nodes import Node
from emulator.protocol import ConstraintsDescription, Placement
from emulator.support.units import plural


def span(placement: Placement) -> int:
    """How many nodes a placement has."""
    return len({node for node, _, _ in placement})


class Constraints(Mapping[str, object]):
    """It also reads as the map that the protocol sends."""

    __slots__ = ("description", "exclusive", "gpu_types", "max_nodes", "node_filter")

    def __init__(self, description: ConstraintsDescription) -> None:
        self.description = description
        self.max_nodes = description.get("max_nodes")
        self.gpu_types = frozenset(description.get("gpu_types", ()))
        self.exclusive = description.get("exclusive", False)
        """Whether it takes its nodes whole, which the ledger sees to."""
        self.node_filter: Hashable = self.gpu_types or None
        """Equal for constraints that admit the same nodes, and None if they admit all."""

    def __getitem__(self, name: str) -> object:
        return dict(self.description)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.description)

    def __len__(self) -> int:
        return len(self.description)

    def admits(self, node: Node) -> bool:
        """Whether a task may run on this node."""
        return not self.gpu_types or node.gpu_type in self.gpu_types

    def allows_span(self, placement: Placement) -> bool:
        return not self.max_nodes or span(placement) <= self.max_nodes

    def fullest_node_tasks(self, tasks: int) -> int:
        """Of so many tasks, the fewest that the job's fullest node can have."""
        return -(-tasks // self.max_nodes) if self.max_nodes else min(tasks, 1)

    def violation(self, placement: Placement, nodes: Sequence[Node]) -> str | None:
        """Why a placement does not meet them, if it does not."""
        if not self.allows_span(placement):
            return f"it may span {self.max_nodes} nodes, not {span(placement)}"
        for node, _, _ in placement if self.node_filter else ():
            if not self.admits(nodes[node]):
                return f"node {node} has no GPU of type {sorted(self.gpu_types)}"
        return None

    def why_no_node(self, nodes: Sequence[Node]) -> str | None:
        """What these nodes lack, if not one of them is admitted."""
        if any(map(self.admits, nodes)):
            return None
        return f"no node has GPUs of type {' or '.join(sorted(self.gpu_types))}"

    def in_words(self) -> str:
        """What follows an amount, as in "8 GPUs of type A100 on at most 1 node"."""
        words = f" of type {' or '.join(sorted(self.gpu_types))}" if self.gpu_types else ""
        words += f" on at most {plural(self.max_nodes, 'node')}" if self.max_nodes else ""
        return words + (", with its nodes to itself" if self.exclusive else "")
