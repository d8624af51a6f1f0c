"""Which GPUs each job holds on the nodes that have several types."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from emulator.cluster.nodes import Node
from emulator.cluster.shape import UNIT, Placement, Shape, Shares
from emulator.support.errors import excerpt

if TYPE_CHECKING:
    from emulator.cluster.ledger import Ledger


class MixedNodes:
    """Unless a decision names a type, the job's constraints and what is free decide it.

    A job gets one type if one has enough free: the first such that the node lists. Otherwise it
    takes from each in turn. With `one_gpu_type` it gets the same on all its nodes. Amounts are in
    millionths.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._counts = {node.id: node.gpu_counts for node in nodes if node.gpu_counts}
        self.pieces: dict[int, list[tuple[str, str, int]]] = {node: [] for node in self._counts}
        """For each such node: a type, a job, and how much of the type the job holds."""
        self._types = [node.gpu_types for node in nodes]
        self.named: Mapping[str, str] = {}
        """By job, the type that the decision being booked names."""

    def copy(self) -> "MixedNodes":
        twin = MixedNodes(())
        twin._counts, twin._types = self._counts, self._types
        twin.pieces = {node: list(pieces) for node, pieces in self.pieces.items()}
        return twin

    def among(self, placement: Placement) -> list[int]:
        return [node for node, _, _ in placement if node in self.pieces]

    def free(self, node: int, types: Collection[str]) -> dict[str, int]:
        """What is free of each of these types, or of every type if none is given."""
        counts = self._counts[node]
        free = {name: counts[name] * UNIT for name in counts if not types or name in types}
        for name, _, amount in self.pieces[node]:
            if name in free:
                free[name] -= amount
        return free

    def take(self, job: str, shape: Shape, placement: Placement, shares: Shares | None) -> bool:
        """False if the types that the job accepts are overdrawn. It is booked all the same."""
        fits, nodes = True, dict.fromkeys(self.among(placement))
        types: Collection[str] = shape.gpu_types
        if nodes and not shares and job in self.named:
            types = (self.named[job],)
        elif nodes and not shares and shape.constraints.one_gpu_type:
            types = self._one_type(shape, placement)
        for node in nodes:
            free = self.free(node, types)
            had = {of: n for on, of, n in shares or () if on == node and isinstance(of, str)}
            for name, amount in (had or _choose(free, _gpus_on(node, shape, placement))).items():
                self.pieces[node].append((name, job, amount))
                fits &= amount <= free[name]
        return fits

    def give(self, job: str, placement: Placement) -> Shares:
        given: Shares = []
        for node in self.among(placement):
            pieces = self.pieces[node]
            given += [(node, name, amount) for name, holder, amount in pieces if holder == job]
            pieces[:] = [piece for piece in pieces if piece[1] != job]
        return given

    def holds_other(self, job: str, placement: Placement, gpu_type: str) -> bool:
        """Whether the job has GPUs of another type on these nodes."""
        pieces = (piece for node in self.among(placement) for piece in self.pieces[node])
        return any(holder == job and name != gpu_type for name, holder, _ in pieces)

    def _one_type(self, shape: Shape, placement: Placement) -> list[str]:
        """The first that has room on all the nodes, or else the first that they all have."""
        common = [
            name
            for name in shape.constraints.description["gpu_types"]
            if all(name in self._types[node] for node, _, _ in placement)
        ]
        roomy = [
            name
            for name in common
            if all(
                self.free(node, (name,))[name] >= _gpus_on(node, shape, placement)
                for node in self.among(placement)
            )
        ]
        return (roomy or common)[:1]


def type_held(ledger: "Ledger", job: str, placement: Placement) -> str:
    """The type of a placed job that holds only one; empty on nodes that name none."""
    return next(iter(ledger.gpu_types_held(job, placement[0][0])), "")


def why_not_on_type(
    nodes: Sequence[Node], shape: Shape, placement: Placement, gpu_type: object
) -> tuple[str, str] | None:
    """A code and a message to refuse the `gpu_type` of a decision's entry with."""
    if not isinstance(gpu_type, str):
        return "bad_gpu_type", f"gpu_type should be a name, not {excerpt(gpu_type)}"
    if shape.gpu_types and gpu_type not in shape.gpu_types:
        return "bad_gpu_type", f"it does not accept {excerpt(gpu_type)} GPUs"
    for node, _, _ in placement:
        if gpu_type not in nodes[node].gpu_types:
            return "bad_gpu_type", f"node {node} has no {excerpt(gpu_type)} GPUs"
    return None


def _gpus_on(node: int, shape: Shape, placement: Placement) -> int:
    tasks = (shape.roles[role].gpu_need * count for on, role, count in placement if on == node)
    return sum(tasks) + shape.node_needs.get("gpu", 0)


def _choose(free: dict[str, int], wanted: int) -> dict[str, int]:
    if not wanted or not free:
        return {}
    for name, amount in free.items():
        if amount >= wanted:
            return {name: wanted}
    chosen = {}
    for name, amount in free.items():
        chosen[name] = min(max(amount, 0), wanted)
        wanted -= chosen[name]
    chosen[name] += wanted  # what no type has room for overdraws the last
    return {name: amount for name, amount in chosen.items() if amount}
