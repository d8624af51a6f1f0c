"""What the selector learns from: the same state, forked for each of the six schedulers."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from emulator.config.schema import Params
from emulator.jobs.shared.kind import Shared
from emulator.learning.metanet.samples import Explorer, exploring
from emulator.policies import Decision, View
from emulator.policies.shared.base import as_decision
from emulator.policies.shared.hosts import open_hosts
from emulator.policies.shared.portfolio import SCHEDULERS, load_scheduler
from emulator.policies.shared.simple import greedy
from emulator.policies.shared.situation import SELECTOR_INPUTS
from emulator.runtime.emulation import Emulation
from emulator.support.archive import Array
from emulator.support.models import Model


class ForkTask(NamedTuple):
    params: Params
    model: Model
    lookahead: int
    """For how many intervals the real arrivals go on before the drain."""
    part: int = 0
    parts: int = 1
    """The run is forked at every `parts`-th batch, starting with number `part`."""


class Trials(NamedTuple):
    """A row for each state. The last two have a column for each scheduler."""

    inputs: Array
    costs: Array
    """Less the row's mean."""
    efforts: Array


def cost_so_far(emulation: Emulation) -> float:
    kind = emulation.world.kinds[Shared.name]
    assert isinstance(kind, Shared)
    return kind.total_cost()


def try_schedulers(task: ForkTask) -> Trials:
    """Follow a run in which a random one of the schedulers places each batch."""
    schedulers = [load_scheduler(task.model, name) for name in SCHEDULERS]
    emulation, batches = exploring(task.params), itertools.count()
    explorer = emulation.policy
    assert isinstance(explorer, Explorer)
    inputs, costs, efforts = [], [], []
    while (view := emulation.next_decision()) is not None:
        situation = explorer.history.situation(view)
        if not situation.tasks or not situation.hosts:
            emulation.decide(Decision())
            continue
        random = explorer.generator()
        followed = schedulers[random.integers(len(schedulers))](situation, random)
        if next(batches) % task.parts == task.part:
            choices = [schedule(situation, random) for schedule in schedulers]
            decisions = [as_decision(situation.tasks, situation.hosts, c) for c in choices]
            outcomes = compare(emulation, decisions, view.now + (task.lookahead + 0.5) * view.slot)
            inputs.append(situation.selector_inputs())
            costs.append(outcomes - outcomes.mean())
            efforts.append([choice.effort for choice in choices])
        emulation.decide(as_decision(situation.tasks, situation.hosts, followed))
    return Trials(
        np.reshape(inputs, (-1, SELECTOR_INPUTS)),
        np.reshape(costs, (-1, len(SCHEDULERS))),
        np.reshape(efforts, (-1, len(SCHEDULERS))),
    )


def compare(emulation: Emulation, decisions: Sequence[Decision], horizon: float) -> Array:
    """The cost after each answer to the open round, up to a term that is the same for all.

    Tasks that arrive before `horizon` are placed greedily, and run to their end. Later ones are
    left waiting, which costs every fork the same because all stop at the same time.
    """
    snapshot = emulation.snapshot()
    forks: dict[str, Emulation] = {}
    for decision in decisions:
        if (key := repr(decision.allocate)) not in forks:
            forks[key] = Emulation.restored(emulation.setup, snapshot)
            forks[key].decide(decision)
    end = max([_drain(fork, horizon, horizon) for fork in forks.values()])
    for fork in forks.values():
        _drain(fork, horizon, end)
    return np.array([cost_so_far(forks[repr(decision.allocate)]) for decision in decisions])


def _drain(fork: Emulation, horizon: float, earliest: float) -> float:
    """Run to a slot boundary from `earliest` on with no task left from before `horizon`."""
    while (view := fork.next_decision()) is not None:
        drained = next(iter(view.jobs)).submitted >= horizon
        if drained and view.now >= earliest and view.at_slot_boundary:
            return view.now
        fork.decide(_greedily(view, horizon))
    return math.inf


def _greedily(view: View, horizon: float) -> Decision:
    tasks = list(itertools.takewhile(lambda task: task.submitted < horizon, view.waiting))
    if not tasks or not (hosts := open_hosts(view)):
        return Decision()
    return as_decision(tasks, hosts, greedy(len(tasks), hosts))
