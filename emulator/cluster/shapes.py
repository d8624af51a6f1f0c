"""The shapes that a run has met, and whether each could ever be placed."""

import math
from collections.abc import Sequence
from dataclasses import replace

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import UP, Node
from emulator.cluster.placers import find_placement
from emulator.cluster.shape import Shape
from emulator.protocol import ConstraintsDescription, Roles, ShapeDescription
from emulator.support.data import pack


def least_counts(shape: Shape, as_requested: bool) -> dict[str, int]:
    """The fewest tasks of each role with which a job can run."""
    return {
        name: max(role.requested if as_requested else role.min, 1)
        for name, role in shape.roles.items()
        if role.requested  # an optional role, such as redundant tasks, may stay empty
    }


class Shapes:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = list(nodes)
        self._empty_ledgers: dict[int, Ledger] = {}
        self._resources = self._empty(len(nodes)).resources
        self._known: dict[bytes, Shape] = {}
        self._reasons: dict[tuple[Shape, int, bool], str | None] = {}

    def __len__(self) -> int:
        return len(self._known)

    def intern(self, roles: Roles, constraints: ConstraintsDescription) -> Shape:
        key = pack([roles, constraints])
        if key not in self._known:
            self._known[key] = Shape(len(self._known), roles, constraints, self._resources)
        return self._known[key]

    def why_unfit(self, shape: Shape, size: int, as_requested: bool = False) -> str | None:
        """Why the first `size` nodes, empty and up, cannot hold it at its least or as asked."""
        key = shape, size, as_requested
        if key not in self._reasons:
            empty, counts = self._empty(size), least_counts(shape, as_requested)
            if shape.constraints.insists:  # it will stop doing so
                shape = Shape(0, shape.description, shape.constraints.relaxed(), self._resources)
            fits = find_placement(empty, shape, counts=counts) is not None
            self._reasons[key] = None if fits else self._explain(empty, shape, counts)
        return self._reasons[key]

    def fits_one_node(self, shape: Shape) -> bool:
        """Whether some node that is open to it, were it empty, would hold it as requested."""
        empty = self._empty(len(self._nodes))
        return shape.constraints.min_nodes == 1 and any(
            all(empty.room(node.id, shape, role) >= role.requested for role in shape.roles.values())
            for node in self._nodes
        )

    def _empty(self, size: int) -> Ledger:
        if size not in self._empty_ledgers:
            nodes = [replace(node, health=UP, member=node.id < size) for node in self._nodes]
            self._empty_ledgers[size] = Ledger(nodes)
        return self._empty_ledgers[size]

    def _explain(self, empty: Ledger, shape: Shape, counts: dict[str, int]) -> str:
        members = empty.nodes[: empty.size]
        for resource in empty.resources:
            demands = {name: role.demand.get(resource, 0) for name, role in shape.roles.items()}
            asked = sum(demands[name] * count for name, count in counts.items())
            asked += shape.least_beside_tasks(resource)
            if asked > empty.capacity(resource):
                return f"needs {asked:g} {resource}; the cluster has {empty.capacity(resource):g}"
            largest = max((node.capacity.get(resource, math.inf) for node in members), default=0)
            if (task := max(demands.values()) + shape.node_demand.get(resource, 0)) > largest:
                return f"one task needs {task:g} {resource}; the largest node has {largest:g}"
        if lacking := shape.constraints.why_no_node(members):
            return lacking
        if level := shape.constraints.level:
            anywhere = shape.constraints.confined(members)
            unbound = Shape(0, shape.description, anywhere, self._resources)
            if find_placement(empty, unbound, counts=counts) is not None:
                return f"it must be within one {level}, and none could hold it"
        limits = ", ".join(f"{name} = {value}" for name, value in shape.constraints.items())
        return "its tasks do not fit on the empty cluster" + (f" with {limits}" if limits else "")

    def snapshot(self) -> list[ShapeDescription]:
        return [shape.describe() for shape in self._known.values()]

    def restore(self, state: list[ShapeDescription]) -> None:
        for shape in state:
            self.intern(shape["roles"], shape["constraints"])
