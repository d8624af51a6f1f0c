"""Exporting a world as plain data, and putting it back."""

from emulator.engine.world import World
from emulator.protocol import NodeDescription
from emulator.support.data import Data
from emulator.support.streams import export_stream, restore_stream


def export_world(world: World) -> Data:
    return {
        **world.saved.export(world),
        "counts": {"submitted": world.submitted},
        "nodes": [world.ledger.describe(node.id) for node in world.nodes],
        "jobs": [job.snapshot() for job in world.jobs.values()],
        "timers": world.timers.snapshot(),
        "news": world.changes.snapshot(),
        "services": {name: service.snapshot() for name, service in world.services.items()},
        "streams": {name: export_stream(random) for name, random in world.streams.items()},
    }


def restore_world(world: World, state: Data) -> None:
    """Fill a new world, which takes ownership of `state`."""
    world.saved.restore(world, state)
    world.submitted = state["counts"]["submitted"]
    world.closed |= world.submitted >= world.reported
    _restore_jobs(world, state["jobs"])
    _restore_nodes(world, state["nodes"])
    world.timers.restore(state["timers"], world.jobs, world.services)
    world.changes.restore(state["news"], world.jobs)
    for name, service in world.services.items():
        if name in state["services"]:
            service.restore(state["services"][name])
        else:
            service.start()  # a branch has added it
    # Last, because creating the jobs again may have drawn from the streams.
    for name, saved in state["streams"].items():
        restore_stream(world.stream(name), saved)


def _restore_jobs(world: World, jobs: list[Data]) -> None:
    residents = world.residents
    for saved in jobs:
        job = world.kinds[saved["spec"]["kind"]].create(saved["spec"])
        job.restore(saved)
        world.jobs[job.id] = job
        world.census.enter(job, job.saved_state(saved))
        world.outstanding += job.order < world.reported
        world.tasks += job.tasks
        world.ledger.take(job.id, job.shape, job.placement)
        for node, _, _ in job.placement:
            residents[node][job.id] = job


def _restore_nodes(world: World, nodes: list[NodeDescription]) -> None:
    for saved, built in zip(nodes, list(world.nodes), strict=False):
        world.ledger.update({**saved, "name": built.name, "features": list(built.features)})
    for added in world.nodes[len(nodes) :]:
        # A node that a branch adds stays off until the branch begins.
        world.ledger.set_member(added.id, False)
    world.uniform_speed = all(node.speed == 1 for node in world.nodes)
