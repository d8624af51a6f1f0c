"""Which GPUs each job holds on the nodes that have several types."""

from collections.abc import Collection, Sequence

from emulator.cluster.nodes import Node
from emulator.cluster.shape import UNIT, Placement, Shape, Shares


class MixedNodes:
    """A placement names no type, so the job's `gpu_types` and what is free decide it.

    A job gets one type if one has enough free: the first such that the node lists. Otherwise it
    takes from each in turn. Amounts are in millionths.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._counts = {node.id: node.gpu_counts for node in nodes if node.gpu_counts}
        self.pieces: dict[int, list[tuple[str, str, int]]] = {node: [] for node in self._counts}
        """For each such node: a type, a job, and how much of the type the job holds."""

    def copy(self) -> "MixedNodes":
        twin = MixedNodes(())
        twin._counts = self._counts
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
        fits = True
        for node in dict.fromkeys(self.among(placement)):
            free = self.free(node, shape.gpu_types)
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
