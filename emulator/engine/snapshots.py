"""Exporting a world as plain data, and putting it back."""

from emulator.cluster.nodes import OFF
from emulator.engine.world import COUNTS, World
from emulator.support.data import Data
from emulator.support.streams import export_stream, restore_stream


def export_world(world: World) -> Data:
    return {
        "now": world.now,
        "counts": {name: getattr(world, name) for name in COUNTS},
        "counters": world.counters,
        "nodes": [world.ledger.describe(node.id) for node in world.nodes],
        "shapes": world.shapes.snapshot(),
        "jobs": [job.snapshot() for job in world.jobs.values()],
        "timers": world.timers.snapshot(),
        "news": world.news.snapshot(),
        "records": world.records.snapshot(),
        "services": {name: service.snapshot() for name, service in world.services.items()},
        "streams": {name: export_stream(random) for name, random in world.streams.items()},
    }


def restore_world(world: World, state: Data) -> None:
    """Fill a new world, which takes ownership of `state`."""
    world.now, residents = state["now"], world.residents
    world.shapes.restore(state["shapes"])
    for saved in state["jobs"]:
        job = world.kinds[saved["spec"]["kind"]].create(saved["spec"])
        job.restore(saved)
        world.jobs[job.id] = job
        world.ledger.take(job.id, job.shape, job.placement)
        for node, _, _ in job.placement:
            residents[node][job.id] = job
    for node in state["nodes"]:
        world.ledger.update(node)
    for added in world.nodes[len(state["nodes"]) :]:
        world.ledger.set_state(added.id, OFF)  # until the branch that adds it begins
    world.uniform_speed = all(node.speed == 1 for node in world.nodes)
    for name, count in state["counts"].items():
        setattr(world, name, count)
    world.counters = state["counters"]
    world.timers.restore(state["timers"], world.jobs, world.services)
    world.news.restore(state["news"], world.jobs)
    world.records.restore(state["records"])
    for name, service in world.services.items():
        if name in state["services"]:
            service.restore(state["services"][name])
        else:
            service.start()  # a branch has added it
    # Last, because creating the jobs again may have drawn from the streams.
    for name, saved in state["streams"].items():
        restore_stream(world.stream(name), saved)
