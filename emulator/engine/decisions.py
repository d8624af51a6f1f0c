"""Checking a scheduler's decision, and applying it whole or not at all."""

from collections import Counter
from collections.abc import Mapping

from emulator.cluster.ledger import Ledger
from emulator.cluster.mixed_nodes import why_not_on_type
from emulator.cluster.shape import Placement, Shape, Shares, as_placement
from emulator.engine.job import Job
from emulator.engine.lifecycle import CANCELLED, REJECTED
from emulator.engine.world import World
from emulator.protocol import Allocate, DecisionPayload, Entry, Reason
from emulator.support.errors import excerpt

Move = tuple[Job, Placement]
Ending = Mapping[Job, str]
"""The jobs that a decision ends, each with its status."""


def apply_decision(world: World, decision: DecisionPayload) -> list[Reason]:
    """Returns the reasons for refusing a well-formed decision; with none, it has been applied."""
    resize = decision.get("resize")
    if resize is None:
        return _end_and_allocate(world, decision)
    most = world.params.cluster.max_nodes or world.params.cluster.size
    if not 1 <= resize <= most:
        limit = f"the cluster can have 1 to {most} nodes (cluster.max_nodes)"
        return [_reason(None, "bad_resize", f"cannot resize to {resize}: {limit}")]
    switched = world.ledger.switched_by_resize(resize)
    for node in switched:
        world.ledger.set_member(node, node < resize)
    reasons = _end_and_allocate(world, decision)
    for node in switched:
        if reasons:
            world.ledger.set_member(node, node >= resize)
        else:
            world.set_member(node, node < resize)
    world.resized |= not reasons
    return reasons


def _end_and_allocate(world: World, decision: DecisionPayload) -> list[Reason]:
    allocate = decision["allocate"]
    if "kill" not in decision and "reject" not in decision:
        return _allocate(world, allocate) if allocate else []
    named = [(name, REJECTED) for name in decision.get("reject", ())]
    named += [(name, CANCELLED) for name in decision.get("kill", ())]
    ending: dict[Job, str] = {}
    reasons: list[Reason] = []
    for name, status in named:
        job = world.jobs.get(name)
        if job is None or job.hold is not None:
            reasons.append(_reason(name, "unknown_job", f"no job {excerpt(name)} is active"))
        elif name in allocate or job in ending:
            reasons.append(_reason(name, "named_twice", "a job that ends may be named only once"))
        elif status == REJECTED and job.started is not None:
            reasons.append(_reason(name, "started", "it has started, so it can only be killed"))
        else:
            ending[job] = status
    return reasons or _allocate(world, allocate, ending)


def _allocate(world: World, allocate: Allocate, ending: Ending | None = None) -> list[Reason]:
    reasons: list[Reason] = []
    moves: list[Move] = []
    configured: list[tuple[Job, Entry]] = []
    types: dict[str, str] = {}
    mixed = world.ledger.mixed
    for name, entry in allocate.items():
        job = world.jobs.get(name)
        if job is None or job.hold is not None:
            reasons.append(_reason(name, "unknown_job", f"no job {excerpt(name)} is active"))
            continue
        kind, placement = job.kind, entry["placement"]
        if type(placement) is not tuple:
            placement = as_placement(placement)
        moved = placement != job.placement
        problem = None
        if moved and placement and not (job.placement and kind.trims(job, placement)):
            problem = _refusal_reason(world.ledger, job.shape, placement)
        if len(entry) > 1 and "gpu_type" in entry and placement and not problem:
            types[name] = entry["gpu_type"]
            problem = why_not_on_type(world.nodes, job.shape, placement, types[name])
        if problem := problem or kind.refusal_reason(job, placement, entry):
            reasons.append(_reason(name, *problem))
            continue
        if len(entry) > 1 and not kind.entry_keys.isdisjoint(entry):
            configured.append((job, entry))
        retyped = name in types and mixed and mixed.holds_other(name, placement, types[name])
        if retyped or (moved and not (job.placement and kind.equivalent(placement, job.placement))):
            moves.append((job, placement))
    if mixed is None:
        return reasons or _apply(world, moves, configured, ending)
    mixed.named = types
    reasons = reasons or _apply(world, moves, configured, ending)
    mixed.named = {}
    return reasons


def _apply(
    world: World, moves: list[Move], configured: list[tuple[Job, Entry]], ending: Ending | None
) -> list[Reason]:
    releases: list[Move] = [(job, ()) for job in ending] if ending else []
    if reasons := _book(world.ledger, releases + moves):
        return reasons
    if ending:
        _end(world, ending)
    cut: Mapping[Job, Placement] = {}
    if world.size_limits:
        moves, cut = _cut_down(world, moves)
    for job, entry in configured:
        job.kind.configure(job, {**entry, "placement": cut[job]} if job in cut else entry)
    for job, placement in moves:
        if placement and job.placement and job.kind.trims(job, placement):
            world.trim(job, placement)
        else:
            cause = "cut down" if job in cut else "scheduled" if placement else "preempted"
            world.install(job, placement, cause)
    return reasons


def _end(world: World, ending: Ending) -> None:
    for job, status in ending.items():
        # `_book` has freed its placement, and `stop` expects to do that.
        world.ledger.take(job.id, job.shape, job.placement)
        verb = "rejected" if status == REJECTED else "killed"
        world.stop(job, status, f"the scheduler {verb} it")


def _cut_down(world: World, moves: list[Move]) -> tuple[list[Move], Mapping[Job, Placement]]:
    """Let services shrink what is booked. Returns the moves that are left, and the jobs cut."""
    ledger, planned, cut = world.ledger, dict(moves), dict[Job, Placement]()
    for limit in world.size_limits:
        for job, smaller in limit(planned).items():
            _rebook(ledger, job, planned.get(job, job.placement), smaller)
            planned[job] = cut[job] = smaller
    for job, smaller in cut.items():
        # A scheduler that keeps asking for too much must not cost the job a restart each time.
        if _sizes(smaller) == _sizes(job.placement):
            if _rebook(ledger, job, smaller, job.placement):
                planned[job] = cut[job] = job.placement
            else:
                _rebook(ledger, job, job.placement, smaller)
        world.changes.moved[job.id] = job
    return [(job, new) for job, new in planned.items() if new != job.placement], cut


def _rebook(ledger: Ledger, job: Job, booked: Placement, instead: Placement) -> bool:
    ledger.give(job.id, job.shape, booked)
    return ledger.take(job.id, job.shape, instead)


def _sizes(placement: Placement) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for _, role, count in placement:
        sizes[role] += count
    return sizes


def _refusal_reason(ledger: Ledger, shape: Shape, placement: Placement) -> tuple[str, str] | None:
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
    violation = None if shape.plain else _violation(ledger, shape, placement)
    return ("constraint", violation) if violation else None


def _violation(ledger: Ledger, shape: Shape, placement: Placement) -> str | None:
    on_node: dict[tuple[int, str], int] = {}
    for node, role, count in placement:
        on_node[node, role] = tasks = on_node.get((node, role), 0) + count
        if tasks > shape.roles[role].per_node:
            return f"a node may hold {shape.roles[role].per_node} of role {role}"
    return shape.constraints.violation(placement, ledger.nodes)


def _book(ledger: Ledger, moves: list[Move]) -> list[Reason]:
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


def _reason(job: str | None, code: str, message: str) -> Reason:
    return {"job": job, "code": code, "message": message}
