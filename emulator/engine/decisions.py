"""Checking a scheduler's decision, and applying it whole or not at all."""

from collections import Counter

from emulator.cluster.ledger import Ledger, Shares
from emulator.cluster.nodes import OFF, UP
from emulator.cluster.placers import span
from emulator.cluster.shape import Placement, Shape, as_placement
from emulator.engine.job import Job
from emulator.engine.world import World
from emulator.support.data import Data
from emulator.support.errors import excerpt

Move = tuple[Job, Placement]


def apply_decision(world: World, decision: Data) -> list[Data]:
    """Returns the reasons for refusing a well-formed decision; with none, it has been applied."""
    resize = decision.get("resize")
    if resize is None:
        return _allocate(world, decision["allocate"]) if decision["allocate"] else []
    most = world.params.cluster.max_nodes or world.params.cluster.size
    if not 1 <= resize <= most:
        limit = f"the cluster can have 1 to {most} nodes (cluster.max_nodes)"
        return [_reason(None, "bad_resize", f"cannot resize to {resize}: {limit}")]
    changes = resized_states(world.ledger, resize)
    before = {node: world.nodes[node].state for node in changes}
    for node, state in changes.items():
        world.ledger.set_state(node, state)
    reasons = _allocate(world, decision["allocate"])
    for node, state in changes.items():
        if reasons:
            world.ledger.set_state(node, before[node])
        else:
            world.set_state(node, state)
    return reasons


def resized_states(ledger: Ledger, size: int) -> dict[int, str]:
    """The nodes that a resize switches on or off, with their new states."""
    return {
        node.id: UP if node.id < size else OFF
        for node in ledger.nodes
        if (node.state == OFF) == (node.id < size)
    }


def _allocate(world: World, allocate: Data) -> list[Data]:
    reasons: list[Data] = []
    moves: list[Move] = []
    configured: list[tuple[Job, Data]] = []
    for name, entry in allocate.items():
        job = world.jobs.get(name)
        if job is None or not job.visible:
            reasons.append(_reason(name, "unknown_job", f"no job {excerpt(name)} is active"))
            continue
        kind, placement = job.kind, entry["placement"]
        if type(placement) is not tuple:
            placement = as_placement(placement)
        moved = placement != job.placement
        problem = None
        if moved and placement and not (job.placement and kind.trims(job, placement)):
            problem = _objection(world.ledger, job.shape, placement)
        if problem := problem or kind.objection(job, placement, entry):
            reasons.append(_reason(name, *problem))
            continue
        if len(entry) > 1 and not kind.entry_keys.isdisjoint(entry):
            configured.append((job, entry))
        if moved and not (job.placement and kind.equivalent(placement, job.placement)):
            moves.append((job, placement))
    if reasons or (reasons := _book(world.ledger, moves)):
        return reasons
    for job, entry in configured:
        job.kind.configure(job, entry)
    for job, placement in moves:
        if placement and job.placement and job.kind.trims(job, placement):
            world.trim(job, placement)
        else:
            world.install(job, placement, "scheduled" if placement else "preempted")
    return reasons


def _objection(ledger: Ledger, shape: Shape, placement: Placement) -> tuple[str, str] | None:
    roles, up = shape.roles, ledger.up
    if len(placement) == 1 and shape.plain and len(roles) == 1:  # by far the commonest case
        node, role, count = placement[0]
        limits = roles.get(role)
        if limits and 0 <= node < len(up) and up[node] and 0 < limits.min <= count <= limits.max:
            return None
    counts = dict.fromkeys(roles, 0)
    for node, role, count in placement:
        if not 0 <= node < len(up):
            return "unknown_node", f"there is no node {node}"
        if not up[node]:
            return "node_down", f"node {node} is {ledger.nodes[node].state}"
        if role not in counts:
            return "unknown_role", f"it has no role {excerpt(role)}, only {', '.join(roles)}"
        if count < 1:
            return "bad_count", f"{count} is not a number of tasks"
        counts[role] += count
    for role, count in counts.items():
        limits = roles[role]
        if not limits.min <= count <= limits.max:
            allowed = limits.min if limits.min == limits.max else f"{limits.min} to {limits.max}"
            return "bad_count", f"{count} tasks of role {role}; it takes {allowed}"
    return (
        None if shape.plain else _broken_constraint(ledger, shape, placement, sum(counts.values()))
    )


def _broken_constraint(
    ledger: Ledger, shape: Shape, placement: Placement, tasks: int
) -> tuple[str, str] | None:
    nodes = span(placement)
    if shape.max_nodes and nodes > shape.max_nodes:
        return "constraint", f"it may span {shape.max_nodes} nodes, not {nodes}"
    if nodes == tasks and not shape.gpu_types:  # one task a node is within any `per_node`
        return None
    on_node: Counter[tuple[int, str]] = Counter()
    for node, role, count in placement:
        if nodes < len(placement):
            count = on_node[node, role] = on_node[node, role] + count
        if count > shape.roles[role].per_node:
            return "constraint", f"a node may hold {shape.roles[role].per_node} of role {role}"
        if shape.gpu_types and ledger.nodes[node].gpu_type not in shape.gpu_types:
            return "constraint", f"node {node} has no GPU of type {sorted(shape.gpu_types)}"
    return None


def _book(ledger: Ledger, moves: list[Move]) -> list[Data]:
    """Book all releases, then all grants; undo them if any node would be over its capacity."""
    released: list[tuple[Job, Shares | None]] = []
    for job, _ in moves:
        if job.placement:
            released.append((job, ledger.give(job.id, job.shape, job.placement)))
    reasons = []
    for job, placement in moves:
        if not ledger.take(job.id, job.shape, placement):
            node = next(node for node, _, _ in placement if ledger.overdrawn(node))
            lacking = " and ".join(ledger.overdrawn(node))
            reasons.append(
                _reason(job.id, "over_capacity", f"node {node} has too little {lacking}")
            )
    if reasons:
        for job, placement in moves:
            ledger.give(job.id, job.shape, placement)
        for job, shares in released:
            ledger.take(job.id, job.shape, job.placement, shares)
    return reasons


def _reason(job: str | None, code: str, message: str) -> Data:
    return {"job": job, "code": code, "message": message}
