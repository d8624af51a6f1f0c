"""`World.validate` finds each sort of damage."""

import pytest

from emulator.engine.lifecycle import HELD, QUEUED, RUNNING, STALLED, STARTING, Hold
from tests.helpers import emulate, rigid


def busy_world():
    """At 20 s: `a` runs, `b` is starting, `c` is queued and `d` is held."""
    specs = [
        rigid("a", 0, 2, 100),
        rigid("b", 15, 2, 100),
        rigid("c", 20, 4, 100),
        rigid("d", 20, 1, 100, after=["a"]),
    ]
    run = emulate(specs, {"cluster.start_delay": 10})
    while run.next_decision().now < 20:
        run.decide()
    return run.world


def test_each_job_has_one_state_and_a_held_one_says_why():
    world = busy_world()
    world.validate()
    assert [job.state for job in world.jobs.values()] == [RUNNING, STARTING, QUEUED, HELD]
    assert world.jobs["d"].hold == Hold("holds", "it comes after a")
    assert (world.waiting, world.placed, world.census.visible) == (1, 2, 3)


def test_a_job_that_the_scheduler_has_seen_cannot_be_held():
    world = busy_world()
    with pytest.raises(RuntimeError, match="the scheduler has seen it"):
        world.hold_back(world.jobs["c"], world.services["holds"], "second thoughts")


DAMAGE = {
    "is STALLED with": lambda world: world.census.enter(world.jobs["a"], STALLED),
    "count of states": lambda world: world.census.counts.__setitem__(QUEUED, 2),
    "count of tasks": lambda world: setattr(world, "tasks", 3),
    "count of outstanding": lambda world: setattr(world, "outstanding", 1),
    "which is down": lambda world: world.ledger.set_health(0, "down"),
    "`free` of gpu": lambda world: world.ledger.pools["gpu"].add(0, 1),
    "not those of its placement": lambda world: setattr(world.jobs["a"], "gpus", 1.0),
    "do not add up": lambda world: setattr(world.jobs["a"], "wait", 5.0),
    "has no end": lambda world: world.timers.cancel(world.jobs["b"]),
    "timers are set for": lambda world: world.timers.heap.clear(),
    "residents and placements": lambda world: world.residents[0].clear(),
    "must not see": lambda world: world.changes.changed.update(d=world.jobs["d"]),
}


@pytest.mark.parametrize("finding", DAMAGE)
def test_damage_is_found(finding):
    world = busy_world()
    DAMAGE[finding](world)
    with pytest.raises(AssertionError, match=finding):
        world.validate()
