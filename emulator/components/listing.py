"""The active jobs as `queue` lists them, each with why it is not running."""

from math import inf

from emulator.cluster.placers import find_placement
from emulator.cluster.shapes import least_counts
from emulator.components.commands import Commands
from emulator.engine.job import Job
from emulator.engine.lifecycle import HELD, QUEUED, RUNNING, STALLED, STARTING
from emulator.engine.world import World
from emulator.hub.requests import ActiveJob
from emulator.protocol import JobSpec
from emulator.support.units import plural

_REASONS = {
    STARTING: "it sits out a start or restart delay",
    RUNNING: "",
    STALLED: "it cannot advance on its placement",
}


def active_jobs(world: World, commands: Commands, time: float, deciding: bool) -> list[ActiveJob]:
    """In submission order. `deciding` says whether a round is open."""
    # A clock that lags has yet to pass the next event, beyond which nothing is known.
    known_until = max(world.now, min(time, world.timers.next_time()))
    waits: dict[int, str] = {}
    rows = []
    for job in world.jobs.values():
        if job.state is HELD and job.hold is not None:
            reason = job.hold.reason
        elif job.state is not QUEUED:
            reason = _REASONS[job.state]
        elif (reason := waits.get(job.shape.id, "")) == "":
            reason = waits[job.shape.id] = _why_queued(world, job, deciding)
        rows.append(_row(world, job, reason, known_until))
    rows += [_expected_row(world, spec, time, deciding) for spec in commands.expected.values()]
    return [row for row in rows if commands.cancels.get(row["id"], inf) > time]


def _why_queued(world: World, job: Job, deciding: bool) -> str:
    ledger, counts = world.ledger, least_counts(job.shape, world.subscription.fixed_sizes)
    if find_placement(ledger, job.shape, counts=counts) is not None:
        if deciding:
            return "it waits for the scheduler's decision"
        return "it would fit, but the scheduler has not placed it"
    roles = job.shape.roles
    reason = "what is free does not meet its constraints"
    for resource in ledger.pools:
        need = sum(roles[name].demand.get(resource, 0) * tasks for name, tasks in counts.items())
        if need > (free := ledger.free(resource)) + 1e-6:
            reason = f"it needs {resource} {need:g}, and {free:g} is free"
            break
    if out := sum(node.member and not node.up for node in world.nodes):
        reason += f", with {plural(out, 'node')} down or draining"
    return reason


def _row(world: World, job: Job, reason: str, time: float) -> ActiveJob:
    elapsed = max(0.0, time - job.since)
    return {
        "id": job.id,
        "kind": job.kind.name,
        "state": job.state.name.lower(),
        "reason": reason,
        "placement": job.placement,
        "nodes": list(dict.fromkeys(world.nodes[node].name for node, _, _ in job.placement)),
        "gpus": job.shape.gpus,
        "tenant": job.spec.get("tenant", ""),
        "submitted": job.submitted,
        "started": job.started,
        "wait": job.wait + (0.0 if job.placement else elapsed),
        "run_time": job.run_time + (elapsed if job.rate else 0.0),
        "stall_time": job.stall_time + (elapsed if job.placement and not job.rate else 0.0),
        "restarts": job.restarts,
    }


def _expected_row(world: World, spec: JobSpec, time: float, deciding: bool) -> ActiveJob:
    if spec["submit"] > time:
        reason = f"it arrives at {spec['submit']:g} s"
    elif world.subscription.hello is None:
        reason = "the clock waits for a scheduler to attach"
    else:
        reason = "the clock waits for the scheduler" if deciding else "it is about to arrive"
    gpus = spec.get("gpus", 0.0)
    return {
        "id": spec["id"],
        "kind": spec["kind"],
        "state": "submitted",
        "reason": reason,
        "placement": (),
        "nodes": [],
        "gpus": gpus if isinstance(gpus, int | float) else 0.0,
        "tenant": spec.get("tenant", ""),
        "submitted": spec["submit"],
        "started": None,
        "wait": max(0.0, time - spec["submit"]),
        "run_time": 0.0,
        "stall_time": 0.0,
        "restarts": 0,
    }
