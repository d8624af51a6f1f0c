"""Training `learned-redundancy`: each round gathers jobs under fixed weights, then updates."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from emulator.config.schema import Params
from emulator.learning.evaluation import with_model
from emulator.learning.learner import Learner, Stage
from emulator.learning.networks import weights
from emulator.learning.redundancy.experience import EndlessRun, Trajectory, episode, mean_slowdown
from emulator.learning.redundancy.exploring import Visits, add_visits
from emulator.learning.redundancy.methods import METHODS
from emulator.learning.redundancy.options import TrainingOptions
from emulator.learning.redundancy.scales import input_scaling, workload_scales
from emulator.learning.seeds import reseeded
from emulator.policies.redundant.states import ENVIRONMENT
from emulator.runtime.setup import Setup, load_params
from emulator.support.models import Model

_ENDLESS = 10**12


class RedundancyLearner(Learner):
    Options = TrainingOptions
    options: TrainingOptions

    def start(self) -> None:
        options = self.options
        if options.loads and self.params.workload.trace is not None:
            raise self.params.error("train.options.loads", "has no effect on a trace")
        self._scales = workload_scales(Setup.of(self.params))
        self.method = METHODS[options.learner](options, self.random)
        self.visits: Visits = {}
        self.saved += ["method", "visits"]
        if options.mode == "online":
            limits = {"workload.jobs": _ENDLESS, "admission.max_waiting": options.max_waiting}
            self.run = EndlessRun(load_params(self.new_episode(), limits), options.warm_up)
            self.saved.append("run")

    def stages(self) -> Sequence[Stage]:
        options = self.options
        return [Stage(options.learner, options.rounds, options.validate_every, "avg_slowdown")]

    def learn(self, stage: Stage, number: int) -> Mapping[str, float]:
        trajectories = self._gather(number)
        for trajectory in trajectories:
            add_visits(self.visits, trajectory.visits)
        for group in self.method.optimiser.param_groups:
            group["lr"] = self.options.learning_rate * (1 - 0.9 * number / stage.rounds)
        return {
            "loss": self.method.update(trajectories, number),
            "slowdown": fmean(float(each.slowdowns.mean()) for each in trajectories),
            "extra_tasks": fmean(float(each.actions.mean()) for each in trajectories),
            "discarded": sum(each.discarded for each in trajectories),
        }

    def _gather(self, number: int) -> list[Trajectory]:
        options, model, method = self.options, self.model(), self.method
        if options.mode == "online":
            return [self.run.window(model, method.exploration(number, self.visits), options.jobs)]
        tasks = []
        for _ in range(options.episodes):
            load = options.loads[self.episodes % len(options.loads)] if options.loads else None
            params = _sized(self.new_episode(), options.jobs + 1, load)
            tasks.append((params, model, method.exploration(number, self.visits), options.jobs))
        return self.workers.map(episode, tasks)

    def model(self) -> Model:
        options = self.options
        centres, spreads = np.array(input_scaling(options.state_size, self._scales)).T
        return Model(
            {
                "environment": ENVIRONMENT,
                "state_size": options.state_size,
                "max_extra": options.max_extra,
            },
            {"centres": centres, "spreads": spreads, **weights(scores=self.method.scores)},
            {"scales": self._scales},
        )

    def score(self, stage: Stage, model: Path, seeds: Sequence[int]) -> float:
        """The mean slowdown, with each seed at each load."""
        params = with_model(self.params, model)
        loads: Sequence[float | None] = self.options.loads or (None,)
        sized = [_sized(params, self.options.validation_jobs, load) for load in loads]
        runs = [reseeded(each, seed) for each in sized for seed in seeds]
        return fmean(self.workers.map(mean_slowdown, runs))


def _sized(params: Params, jobs: int, load: float | None) -> Params:
    changes = {"jobs": jobs} if load is None else {"jobs": jobs, "load": load}
    return params.model_copy(update={"workload": params.workload.model_copy(update=changes)})
