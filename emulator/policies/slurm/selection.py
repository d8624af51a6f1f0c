"""Choosing nodes as `select/cons_tres` does: the best fit among runs of neighbours."""

from collections.abc import Sequence

from emulator.cluster.shape import Placement, Shape
from emulator.policies.slurm.capacity import Rooms
from emulator.policies.slurm.node_sets import NodeSet, members, node_set

Offer = tuple[int, int]
"""A node, and how many tasks it has room for."""


class Selector:
    def __init__(self, weights: Sequence[int]) -> None:
        self._weights = weights
        self._by_weight = [
            node_set(node for node, own in enumerate(weights) if own == weight)
            for weight in sorted(set(weights))
        ]

    def select(
        self, shape: Shape, rooms: Rooms, among: NodeSet, *, least_loaded: bool
    ) -> Placement:
        """The job must fit."""
        tasks, constraints = shape.roles["worker"].requested, shape.constraints
        least, most = constraints.min_nodes, constraints.max_nodes or tasks
        usable = rooms.nodes & among
        if most == 1 and not least_loaded:  # heavier nodes cannot win, so they need no look
            usable &= next(nodes for nodes in self._by_weight if nodes & usable)
        nodes = members(usable)
        offers = list(zip(nodes.tolist(), rooms.tasks[nodes].tolist(), strict=True))
        return _select(offers, self._weights, tasks, least, most, least_loaded)


def _select(
    offers: list[Offer],
    weights: Sequence[int],
    tasks: int,
    least: int,
    most: int,
    least_loaded: bool,
) -> Placement:
    if not least_loaded:
        richer = offers
        while len(richer) >= least:
            if placement := _best_fit(_runs(richer, weights), tasks, least, most):
                return placement
            poorest = min(room for _, room in richer)
            richer = [offer for offer in richer if offer[1] > poorest]
    chosen = _Choice(tasks, least, most)
    chosen.take(sorted(offers, key=lambda offer: -offer[1]))
    return chosen.placement


class _Choice:
    def __init__(self, tasks: int, least: int, most: int) -> None:
        self.tasks, self.nodes, self.spare_nodes = tasks, least, most
        """What is still needed, and how many more nodes it may have."""
        self._taken: list[Offer] = []

    @property
    def placement(self) -> Placement:
        return tuple([(node, "worker", tasks) for node, tasks in sorted(self._taken)])

    def take(self, offers: Sequence[Offer]) -> None:
        """In order, leaving a task for each node that is still required."""
        for node, room in offers:
            if not self.tasks or not self.spare_nodes:
                return
            self.nodes = max(0, self.nodes - 1)
            self._taken.append((node, min(room, self.tasks - self.nodes)))
            self.tasks -= self._taken[-1][1]
            self.spare_nodes -= 1


_Run = tuple[int, int, list[Offer]]
"""Its weight, its room in all, and its nodes."""


def _runs(offers: list[Offer], weights: Sequence[int]) -> list[_Run]:
    runs: list[list[Offer]] = []
    previous = -2
    for offer in offers:
        if offer[0] != previous + 1 or weights[offer[0]] != weights[previous]:
            runs.append([])
        runs[-1].append(offer)
        previous = offer[0]
    return [(weights[run[0][0]], sum([room for _, room in run]), run) for run in runs]


def _best_fit(runs: list[_Run], tasks: int, least: int, most: int) -> Placement | None:
    """None if it reaches the most nodes that it may have first."""
    chosen = _Choice(tasks, least, most)

    def preference(run: _Run) -> tuple[int, bool, int]:
        weight, room, offers = run
        covers = room >= chosen.tasks and len(offers) >= chosen.nodes
        return weight, not covers, room if covers else -room

    while chosen.tasks and chosen.spare_nodes and runs:
        runs.remove(best := min(runs, key=preference))
        enough = [offer for offer in best[2] if offer[1] >= chosen.tasks]
        if enough and chosen.nodes <= 1:
            chosen.take([min(enough, key=lambda offer: offer[1])])
        else:
            chosen.take(best[2])
    return None if chosen.tasks else chosen.placement
