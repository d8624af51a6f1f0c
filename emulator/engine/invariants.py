"""What must hold of a world between any two events, worked out afresh from its jobs."""

import math
from collections import Counter
from typing import TYPE_CHECKING

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import DRAINING, UP
from emulator.cluster.shape import UNIT, Shares
from emulator.engine.job import Job
from emulator.engine.lifecycle import HELD, QUEUED, RUNNING, STALLED, STARTING, JobState

if TYPE_CHECKING:
    from emulator.engine.world import World


def require(holds: object, otherwise: str) -> None:
    """Unlike `assert`, this also works under `python -O`."""
    if not holds:
        raise AssertionError(otherwise)


def check_invariants(world: "World") -> None:
    for name, job in world.jobs.items():
        require(job.id == name, f"job {job.id} is listed as {name}")
        _check_state(job)
        _check_placement(world, job)
        _check_times(world, job)
    _check_counts(world)
    _check_ledger(world)
    _check_timers(world)
    _check_pending_changes(world)
    for service in world.services.values():
        service.validate()


def _check_state(job: Job) -> None:
    if job.placement:
        fitting = [RUNNING] if job.rate else [STARTING, STALLED]
    else:
        fitting = [QUEUED if job.hold is None else HELD]
    facts = f"placement {job.placement}, rate {job.rate} and hold {job.hold}"
    require(job.state in fitting, f"job {job.id} is {job.state.name} with {facts}")
    require(job.rate >= 0 and (job.placement or not job.rate), f"job {job.id} has {facts}")
    require(job.timer or job.state is not STARTING, f"the delay of job {job.id} has no end")
    require(job.placement or not job.timer, f"job {job.id} has a timer and no placement")


def _check_placement(world: "World", job: Job) -> None:
    roles, placement = job.shape.roles, job.placement
    counts: Counter[str] = Counter()
    for node, role, count in placement:
        state = world.nodes[node].state
        require(state in (UP, DRAINING), f"job {job.id} is on node {node}, which is {state}")
        require(0 < count <= roles[role].per_node, f"job {job.id} has {count} tasks on {node}")
        counts[role] += count
    for role, count in counts.items():
        require(count <= roles[role].max, f"job {job.id} has {count} tasks of role {role}")
    violation = job.shape.constraints.violation(placement, world.nodes)
    require(violation is None, f"job {job.id}: {violation}")
    gpus, cpus = (sum(job.shape.demand_by_node(placement, r).values()) for r in ("gpu", "cpu"))
    alike = job.tasks == counts.total() and _close(job.gpus, gpus) and _close(job.cpus, cpus)
    require(alike, f"the tasks, GPUs or cores of job {job.id} are not those of its placement")


def _check_times(world: "World", job: Job) -> None:
    parts = job.wait + job.stall_time + job.run_time
    require(_close(job.submitted + parts, job.since), f"the times of job {job.id} do not add up")
    require(job.since <= world.now, f"job {job.id} is counted beyond the present")
    placed = job.placed_at is not None and job.started is not None
    require(placed == bool(job.placement), f"job {job.id} does not know when it was placed")


def _check_counts(world: "World") -> None:
    jobs = list(world.jobs.values())
    states = Counter(job.state for job in jobs)
    found = {
        "states": (world.census.counts, [states[state] for state in JobState]),
        "visible jobs": (world.census.visible, sum(job.hold is None for job in jobs)),
        "tasks": (world.tasks, sum(job.tasks for job in jobs)),
        "outstanding jobs": (world.outstanding, sum(job.order < world.reported for job in jobs)),
    }
    for what, (kept, true) in found.items():
        require(kept == true, f"the count of {what} is {kept}, and should be {true}")
    orders = [job.order for job in jobs]
    require(orders == sorted(set(orders)), "the jobs are not in submission order")
    residents = {(node, name) for node, names in enumerate(world.residents) for name in names}
    placed = {(node, job.id) for job in jobs for node, _, _ in job.placement}
    require(residents == placed, f"residents and placements differ in {residents ^ placed}")


def _check_ledger(world: "World") -> None:
    kept, fresh = world.ledger, Ledger(world.nodes)
    pieces: dict[str, Shares] = {}
    for node, devices in kept.devices.items():
        for device, users in devices.items():
            require(sum(users.values()) <= UNIT, f"GPU {device} of node {node} is overdrawn")
            for name, amount in users.items():
                pieces.setdefault(name, []).append((node, device, amount))
    typed = kept.mixed and kept.mixed.copy()
    for job in world.jobs.values():
        own = pieces.pop(job.id, [])
        roles = job.shape.roles if job.shape.shares_gpus else {}
        due = sum(roles[role].gpu_share * count for _, role, count in job.placement if roles)
        require(sum(amount for *_, amount in own) == due, f"job {job.id} has the wrong GPU pieces")
        own += typed.give(job.id, job.placement) if typed else []
        require(fresh.take(job.id, job.shape, job.placement, own), f"job {job.id} does not fit")
    require(not pieces, f"jobs that are not active hold pieces of GPUs: {sorted(pieces)}")
    require(not (typed and any(typed.pieces.values())), "GPUs of some type are held by no job")
    for node, amounts in kept.held.items():
        fresh.hold(node, amounts)
    require((kept.up, kept.size) == (fresh.up, fresh.size), "the ledger has other nodes up")
    require(kept.taken_whole == fresh.taken_whole, "the ledger has other nodes taken whole")
    for resource, pool in kept.pools.items():
        true = fresh.pools[resource]
        require(min(true.free) >= 0, f"a node is over its capacity of {resource}")
        for field in ("free", "used", "held", "total", "spare", "levels"):
            same = getattr(pool, field) == getattr(true, field)
            require(same, f"the ledger's `{field}` of {resource} is not that of the placements")


def _check_timers(world: "World") -> None:
    live = [
        (t, job) for t, _, serial, job, _ in world.timers.heap if not job or job.timer == serial
    ]
    require(all(time >= world.now for time, _ in live), "a timer is overdue")
    timed = sorted(job.id for _, job in live if job)
    expected = sorted(job.id for job in world.jobs.values() if job.timer)
    require(timed == expected, f"timers are set for {timed}, and awaited by {expected}")


def _check_pending_changes(world: "World") -> None:
    changes = world.changes
    for name, job in (changes.arrived | changes.changed | changes.moved).items():
        known = world.jobs.get(name) is job and job.hold is None
        require(known, f"the scheduler is about to hear of job {name}, which it must not see")
    for name in changes.finished:
        require(name not in world.jobs, f"job {name} is active, and is reported as finished")


def _close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-6)
