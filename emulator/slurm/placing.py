"""Putting a job on the nodes that it really had."""

from collections.abc import Sequence

from emulator.cluster.ledger import Ledger
from emulator.cluster.shape import Placement, Shape


def placement_on(ledger: Ledger, shape: Shape, nodes: Sequence[int]) -> Placement | None:
    """`sacct` does not say how many tasks each node had. Slurm fills all but the last it takes."""
    role = shape.roles["worker"]
    rooms = {node: ledger.room(node, shape, role) for node in nodes}
    left = role.requested
    if not 0 < len(rooms) <= left <= sum(rooms.values()) or min(rooms.values()) < 1:
        return None
    placement: Placement = ()
    for index, (node, room) in enumerate(rooms.items(), 1):
        tasks = min(room, left - (len(rooms) - index))
        placement += ((node, role.name, tasks),)
        left -= tasks
    return None if shape.constraints.violation(placement, ledger.nodes) else placement
