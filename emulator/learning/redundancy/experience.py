"""Gathering transitions, from episodes or from the windows of one endless run."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import numpy as np

from emulator.config.schema import Params
from emulator.learning.evaluation import summary_of
from emulator.learning.redundancy.exploring import Exploration, Visits
from emulator.policies import View
from emulator.policies.redundant.learned import LearnedRedundancy, Scorer
from emulator.policies.redundant.states import Head
from emulator.runtime.emulation import Emulation
from emulator.support.archive import Array
from emulator.support.data import Data, pack, unpack
from emulator.support.errors import RunError
from emulator.support.models import Model
from emulator.support.streams import derive_seed


@dataclass
class Trajectory:
    """Consecutive decisions. Each one's successor is the next, so there is one more state."""

    inputs: Array
    spare: Array
    """The highest action that was allowed in each state."""
    actions: Array
    chances: Array
    """The probability with which each action was taken."""
    slowdowns: Array
    visits: Visits
    discarded: int = 0


def finished_slowdowns(emulation: Emulation, view: View | None) -> Iterator[tuple[str, float]]:
    """The jobs that finished before this round or, with no view, in the run's last records."""
    if view is None:
        for record in emulation.records.jobs:
            if record["slowdown"] is not None:
                yield record["id"], record["slowdown"]
    else:
        for job, time in zip(view.finished, view.finished_at, strict=True):
            if job.id not in view.stopped:
                yield job.id, (time - job.submitted) / job.fields["base_duration"]


class Explorer(LearnedRedundancy):
    """The learned policy, trying other actions too, and noting its decisions in a window."""

    exploration: Exploration

    def __init__(self, params: Params) -> None:
        self.options = self.Options.model_validate(params.scheduler.options)
        self.random = Random(derive_seed(params.seed, "exploration"))
        self.window = range(0)
        """The positions among all submissions of the jobs that it notes."""
        self.decisions: dict[str, tuple[list[float], int, int, float]] = {}

    def choose(self, head: Head, state: list[float]) -> int:
        inputs = self.scorer.inputs(state)
        scores = self.scorer.scores(inputs, head.spare)
        action, chance = self.exploration.choose(self.scorer, state, scores, self.random)
        if head.job.order in self.window:
            self.decisions[head.job.id] = inputs, head.spare, action, chance
        return action


def gather(
    emulation: Emulation, model: Model, exploration: Exploration, first: int, jobs: int
) -> Trajectory:
    """Run until so many jobs, from the `first` submission on, have finished, or to the end."""
    explorer = emulation.policy
    assert isinstance(explorer, Explorer)
    explorer.scorer, explorer.exploration = Scorer(model), exploration
    explorer.window = range(first, 1 << 62)
    decisions, slowdowns = explorer.decisions, dict[str, float]()
    decisions.clear()
    discarded = 0
    while True:
        view = emulation.next_decision()
        for name, slowdown in finished_slowdowns(emulation, view):
            if name in decisions:
                slowdowns[name] = slowdown
        if emulation.records.jobs:
            discarded += sum(job["status"] == "rejected" for job in emulation.records.jobs)
            emulation.records.clear()
        if view is None:
            break
        emulation.decide()
        # Take one job more than the window, whose state follows that of the window's last job.
        if len(decisions) > jobs:
            explorer.window = range(0)
            if len(slowdowns) == len(decisions):
                break
    names = [name for name in decisions if name in slowdowns][: jobs + 1]
    if len(names) < 2:
        raise RunError("fewer than two jobs finished in a run, so there is nothing to learn from")
    inputs, spare, actions, chances = zip(*[decisions[name] for name in names], strict=True)
    return Trajectory(
        np.array(inputs, np.float32),
        np.array(spare),
        np.array(actions[:-1]),
        np.array(chances[:-1], np.float32),
        np.array([slowdowns[name] for name in names[:-1]], np.float32),
        exploration.new_visits,
        discarded,
    )


def episode(task: tuple[Params, Model, Exploration, int]) -> Trajectory:
    params, model, exploration, jobs = task
    return gather(Emulation(params, policy=Explorer(params)), model, exploration, 0, jobs)


class EndlessRun:
    """One run that goes on through all rounds. A trace starts again when it is over."""

    def __init__(self, params: Params, warm_up: int) -> None:
        self._params, self._warm_up = params, warm_up
        self._emulation: Emulation | None = None

    def window(self, model: Model, exploration: Exploration, jobs: int) -> Trajectory:
        """The next window begins after the newest arrival."""
        emulation = self._emulation
        if emulation is None or emulation.world.submitted + 2 > emulation.world.reported:
            emulation = Emulation(self._params, policy=Explorer(self._params))
        world = emulation.world
        first = world.submitted or min(self._warm_up, world.reported // 2)
        trajectory = gather(emulation, model, exploration, first, jobs)
        self._emulation = emulation if emulation.summary is None else None
        return trajectory

    def state_dict(self) -> Data:
        if self._emulation is None:
            return {}
        return {"snapshot": np.frombuffer(pack(self._emulation.snapshot()), np.uint8)}

    def load_state_dict(self, state: Data) -> None:
        self._emulation = None
        if state:
            snapshot = unpack(np.asarray(state["snapshot"]).tobytes())
            self._emulation = Emulation.restored(self._params, snapshot, Explorer(self._params))


def mean_slowdown(params: Params) -> float:
    slowdown: float | None = summary_of(params)["by_kind"]["redundant"]["avg_slowdown"]
    if slowdown is None:
        raise RunError("no job finished in a run of validation or test")
    return slowdown
