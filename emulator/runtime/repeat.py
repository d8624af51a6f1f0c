"""Repeating a stored run from its journal: what resuming, branching and replaying rest on."""

import math
from dataclasses import dataclass
from typing import Any, cast

from emulator.components.progressor import Progressor
from emulator.components.replayer import Divergence, Replayer
from emulator.components.scheduler import Scheduler
from emulator.components.timer import Timer
from emulator.config.schema import Params
from emulator.engine.records import CommandRecord, DecisionRecord, HelloRecord
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.hub.inline import InlineHub
from emulator.hub.message import Component
from emulator.hub.supervisor import Supervisor
from emulator.outputs.journal import JOURNAL
from emulator.outputs.sink import Sink
from emulator.protocol import Checkpoint
from emulator.runtime.stored import Stage, StoredRun
from emulator.support.data import Data, detached, unpack


@dataclass
class Repeated:
    """The run where the journal leaves it."""

    world: World
    components: list[Component]
    summary: Data | None = None

    @property
    def progressor(self) -> Progressor:
        return next(each for each in self.components if isinstance(each, Progressor))


class Reconnections(Service):
    """A scheduler that reconnected may have asked for other triggers."""

    name = "reconnections"

    def timer(self, data: Any) -> None:
        self.world.changes.subscribe(data)


def repeat(
    run: StoredRun,
    stages: list[Stage],
    sink: Sink,
    *,
    limit: float,
    last_round: float,
    checkpoint: Checkpoint | None = None,
    shadow: Scheduler | None = None,
    hear: bool = True,
) -> Repeated:
    """Repeat the run up to the time `limit`, answering no round after `last_round`.

    `shadow` has the last stage's policy, and ends up ready to take over: with `hear`, it knows of
    the round that is left open.
    """
    state: Repeated | None = None
    for index, stage in enumerate(stages):
        last = stage is stages[-1]
        if checkpoint is not None and not last:
            continue
        before, world = state, stage.setup.new_world()
        state = Repeated(world, stage.setup.components(world, sink))
        needs_hello = checkpoint is None
        if checkpoint is not None:
            for component in state.components:
                component.restore(unpack(cast(bytes, checkpoint.get(component.name))))
        elif before is not None:
            needs_hello = _change_course(before, state, stage.start)

        offset = checkpoint["sizes"][JOURNAL] if checkpoint else 0
        hellos = []
        for entry in run.entries(offset):
            if isinstance(entry, HelloRecord) and stage.start <= entry.time < stage.until:
                hellos.append(entry)
            elif isinstance(entry, CommandRecord) and before is None:
                state.progressor.take(entry)  # later stages inherit those that are still to come
        hello = hellos.pop(0).hello if needs_hello and hellos else None
        following = shadow if all(_same_policy(stage, later) for later in stages[index:]) else None
        if needs_hello and hello is None:
            # No scheduler had attached yet.
            if following:
                following.view = None
            if last:
                break
            hello = {"name": stage.setup.label, "triggers": []}
        for time, _, later in hellos:
            world.call_at(math.nextafter(time, math.inf), Reconnections(world), later)
        replayer = Replayer(
            (
                e
                for e in run.entries(offset)
                if isinstance(e, DecisionRecord) and stage.start <= e.time < stage.until
            ),
            hello=hello,
            shadow=following,
            live=stage.setup.params.scheduler.sync == "live",
            last_round=last_round if last else math.inf,
        )
        _drive(state, replayer, limit if last else math.nextafter(stage.until, -math.inf))
        if replayer.ahead is not None and replayer.ahead.round <= last_round:
            time, number = replayer.ahead.time, replayer.ahead.round
            raise Divergence(f"round {number}, which the journal has at {time!r} s, never came")
        if state.summary is not None:
            break
        if replayer.open_round and following and hear:
            following.hear(*replayer.open_round)
    assert state is not None
    state.world.records.journal.clear()
    return state


def _drive(state: Repeated, replayer: Replayer, limit: float) -> None:
    supervisor = Supervisor()
    hub = InlineHub(supervisor, [Timer(limit=limit), *state.components, replayer])
    hub.run()
    if hub.error is not None:
        raise hub.error
    state.summary = supervisor.summary
    state.progressor.drop_grant()


def _change_course(before: Repeated, after: Repeated, time: float) -> bool:
    """Carry the state over to a branch's params. Returns whether its scheduler must say hello."""
    before.progressor.idle_until(time)  # services take up new settings when they are restored
    for old, new in zip(before.components, after.components, strict=True):
        new.restore(detached(old.snapshot()))
    world, old_params = after.world, before.world.params
    new_policy = _policy_of(world.params) != _policy_of(old_params)
    round_open = after.progressor.change_course(time, new_policy)
    if world.params.cluster.size != old_params.cluster.size:
        for node in world.ledger.switched_by_resize(world.params.cluster.size):
            world.set_member(node, not world.nodes[node].member)
    other_cluster = world.params.cluster != old_params.cluster
    return (
        new_policy or round_open or other_cluster or _announced(world) != _announced(before.world)
    )


def _announced(world: World) -> list[Data]:
    return [said for service in world.services.values() if (said := service.announce())]


def _policy_of(params: Params) -> tuple[str, Data]:
    return params.scheduler.policy, params.scheduler.options


def _same_policy(stage: Stage, other: Stage) -> bool:
    return _policy_of(stage.setup.params) == _policy_of(other.setup.params)
