"""The shapes that a run has met, and whether each could ever be placed."""

from collections.abc import Sequence
from dataclasses import replace

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import UP, Node
from emulator.cluster.placers import find_placement
from emulator.cluster.shape import Shape
from emulator.protocol import ConstraintsDescription, Roles, ShapeDescription
from emulator.support.data import pack


class Shapes:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._empty = Ledger([replace(node, health=UP, member=True) for node in nodes])
        self._known: dict[bytes, Shape] = {}
        self._reasons: dict[bool, dict[Shape, str | None]] = {False: {}, True: {}}

    def __len__(self) -> int:
        return len(self._known)

    def intern(self, roles: Roles, constraints: ConstraintsDescription) -> Shape:
        key = pack([roles, constraints])
        if key not in self._known:
            self._known[key] = Shape(len(self._known), roles, constraints, self._empty.resources)
        return self._known[key]

    def why_unfit(self, shape: Shape, as_requested: bool = False) -> str | None:
        """Why even the largest empty cluster cannot hold the shape, at its least or as asked."""
        reasons = self._reasons[as_requested]
        if shape not in reasons:
            counts = {
                name: max(role.requested if as_requested else role.min, 1)
                for name, role in shape.roles.items()
            }
            fits = find_placement(self._empty, shape, counts=counts) is not None
            reasons[shape] = None if fits else self._explain(shape, counts)
        return reasons[shape]

    def _explain(self, shape: Shape, counts: dict[str, int]) -> str:
        empty = self._empty
        for resource in empty.resources:
            demands = {name: role.demand.get(resource, 0) for name, role in shape.roles.items()}
            asked = sum(demands[name] * count for name, count in counts.items())
            if asked > empty.capacity(resource):
                return f"needs {asked:g} {resource}; the cluster has {empty.capacity(resource):g}"
            largest = max(node.capacity.get(resource, float("inf")) for node in empty.nodes)
            if (task := max(demands.values())) > largest:
                return f"one task needs {task:g} {resource}; the largest node has {largest:g}"
        if lacking := shape.constraints.why_no_node(empty.nodes):
            return lacking
        limits = ", ".join(
            f"{name} = {value}" for name, value in shape.constraints.description.items()
        )
        return "its tasks do not fit on the empty cluster" + (f" with {limits}" if limits else "")

    def snapshot(self) -> list[ShapeDescription]:
        return [shape.describe() for shape in self._known.values()]

    def restore(self, state: list[ShapeDescription]) -> None:
        for shape in state:
            self.intern(shape["roles"], shape["constraints"])
