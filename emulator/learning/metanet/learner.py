"""Training the networks of MetaNet's schedulers, one stage each, and then its selector."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from emulator.config.fields import Section, setting
from emulator.learning.evaluation import summary_of, with_model
from emulator.learning.learner import Learner, Stage
from emulator.learning.metanet import networks
from emulator.learning.metanet.accuracy import accuracy
from emulator.learning.metanet.forks import ForkTask, try_schedulers
from emulator.learning.metanet.samples import Samples, collect, on_varied_cluster
from emulator.learning.networks import weights
from emulator.learning.seeds import reseeded
from emulator.policies.shared.portfolio import ENVIRONMENT, FORECASTERS, NETWORK_OF
from emulator.runtime.setup import Setup
from emulator.support.archive import Array
from emulator.support.data import Data
from emulator.support.models import Model

SELECTOR = "selector"
ROUNDS = 10
"""Each network's steps are spread over so many rounds."""
FORK_ROUNDS = 4
"""The selector's stage starts with these, each forking its share of the batches."""
_COST_BATCH, _FORECAST_BATCH, _SELECTOR_BATCH = 256, 16, 64


class MetaNetTraining(Section):
    runs: int = setting(5, "Runs that the schedulers' networks learn from", ge=1, le=1000)
    varied_runs: int = setting(
        15, "Further ones on random clusters, so that the networks suit other hosts", ge=0, le=1000
    )
    cost_steps: int = setting(4000, "Adam steps for a cost network", ge=ROUNDS)
    forecast_steps: int = setting(600, "Adam steps for a forecaster", ge=ROUNDS)
    selector_runs: int = setting(3, "Runs in which every batch is forked", ge=1, le=1000)
    lookahead: int = setting(3, "How long a fork takes arrivals before it drains", "slots", ge=0)
    selector_steps: int = setting(600, "Adam steps for the selector", ge=ROUNDS)
    selector_decay: float = setting(
        0.5, "The penalty on the selector's squared weights, spread over its states", ge=0
    )
    learning_rate: float = setting(0.01, "Adam's first step size; it falls as a cosine", gt=0)


class MetaNetLearner(Learner):
    """Trains the one network of a scheduler, or for `metanet` all five and the selector."""

    Options = MetaNetTraining
    options: MetaNetTraining

    def start(self) -> None:
        Setup.of(self.params).new_world()  # refuses a cluster that cannot run shared tasks
        policy, options = self.params.scheduler.policy, self.options
        names = [NETWORK_OF[policy]] if policy in NETWORK_OF else [*NETWORK_OF.values(), SELECTOR]
        self.networks = nn.ModuleDict({name: networks.build(name) for name in dict.fromkeys(names)})
        # One optimiser serves all: it leaves alone the weights that have no gradient.
        self.optimiser = torch.optim.Adam(self.networks.parameters(), options.learning_rate)
        self.trials: list[Array] = []
        self.saved += ["networks", "optimiser", "trials"]
        self._runs = [self.new_episode() for _ in range(options.runs)]
        self._runs += [on_varied_cluster(self.new_episode()) for _ in range(options.varied_runs)]
        forked = options.selector_runs if SELECTOR in names else 0
        self._forked_runs = [self.new_episode() for _ in range(forked)]
        self._held_out: dict[tuple[int, ...], list[Samples]] = {}

    def stages(self) -> Sequence[Stage]:
        # At a price of 0, an earlier selector could win before it has learned the efforts.
        return [
            Stage(name, FORK_ROUNDS + ROUNDS, FORK_ROUNDS + ROUNDS // 2, "priced_cost")
            if name == SELECTOR
            else Stage(name, ROUNDS, 2, "error")
            for name in self.networks
        ]

    def learn(self, stage: Stage, number: int) -> Mapping[str, float]:
        name, options = stage.name, self.options
        if name in FORECASTERS:
            return self._fit(lambda: self._forecast_loss(name), options.forecast_steps, number)
        if name != SELECTOR:
            return self._fit(lambda: self._cost_loss(name), options.cost_steps, number)
        if number < FORK_ROUNDS:
            return self._fork(number)
        return self._fit(self._selector_loss, options.selector_steps, number - FORK_ROUNDS)

    def model(self) -> Model:
        served = [name for name, network in NETWORK_OF.items() if network in self.networks]
        served += ["metanet"] * (SELECTOR in self.networks)
        made_for = {"environment": ENVIRONMENT, "policies": " ".join(served)}
        return Model(made_for, weights(**dict(self.networks.items())))

    def score(self, stage: Stage, model: Path, seeds: Sequence[int]) -> float:
        if stage.name != SELECTOR:
            return accuracy(self.model(), stage.name, self._samples_of(seeds))["error"]
        params = with_model(self.params, model)
        summaries = self.workers.map(summary_of, [reseeded(params, seed) for seed in seeds])
        return fmean(summary["by_kind"]["shared"]["priced_cost"] for summary in summaries)

    def report(self, seeds: Sequence[int]) -> Data:
        model, runs = self.model(), self._samples_of(seeds)
        return {
            f"{name}_{figure}": value
            for name in self.networks
            if name != SELECTOR
            for figure, value in accuracy(model, name, runs).items()
        }

    def _samples_of(self, seeds: Sequence[int]) -> list[Samples]:
        if (key := tuple(seeds)) not in self._held_out:
            self._held_out[key] = self.workers.map(collect, [reseeded(self.params, s) for s in key])
        return self._held_out[key]

    @cached_property
    def _samples(self) -> list[Samples]:
        """No checkpoint holds them, since they are quick to draw again."""
        return self.workers.map(collect, self._runs)

    @cached_property
    def _hosts(self) -> list[Array]:
        """Inputs, outcomes and weights of all runs, and bounds that make each run as likely."""
        columns = [np.concatenate([run[part] for run in self._samples]) for part in range(3)]
        return [*columns, np.cumsum([0, *(len(run.inputs) for run in self._samples)])]

    def _fork(self, part: int) -> dict[str, float]:
        model, lookahead = self.model(), self.options.lookahead
        tasks = [ForkTask(run, model, lookahead, part, FORK_ROUNDS) for run in self._forked_runs]
        found = [*([self.trials] if self.trials else []), *self.workers.map(try_schedulers, tasks)]
        self.trials = [np.concatenate(column) for column in zip(*found, strict=True)]
        return {"states": len(self.trials[0])}

    def _fit(self, loss_of: Callable[[], Tensor], steps: int, number: int) -> dict[str, float]:
        losses = []
        for step in range(steps * number // ROUNDS, steps * (number + 1) // ROUNDS):
            for group in self.optimiser.param_groups:
                group["lr"] = self.options.learning_rate * math.cos(math.pi / 2 * step / steps) ** 2
            loss = loss_of()
            self.optimiser.zero_grad()
            torch.autograd.backward(loss)
            self.optimiser.step()
            losses.append(loss.item())
        return {"loss": sum(losses) / len(losses)}

    def _cost_loss(self, name: str) -> Tensor:
        *columns, bounds = self._hosts
        runs = self.random.integers(len(bounds) - 1, size=_COST_BATCH)
        inputs, *targets = _rows(columns, self.random.integers(bounds[runs], bounds[runs + 1]))
        return networks.cost_loss(self.networks[name](inputs), *targets)

    def _forecast_loss(self, name: str) -> Tensor:
        run = self._samples[self.random.integers(len(self._samples))]
        rounds = self.random.integers(len(run.states), size=_FORECAST_BATCH)
        states, surviving = _rows([run.states, run.surviving], rounds)
        return networks.forecast_loss(self.networks[name](states), surviving)

    def _selector_loss(self) -> Tensor:
        states = self.random.integers(len(self.trials[0]), size=_SELECTOR_BATCH)
        selector = self.networks[SELECTOR]
        error: Tensor = selector(*_rows(self.trials, states))
        squares = sum(weight.square().sum() for weight in selector.parameters() if weight.ndim > 1)
        return error + self.options.selector_decay * squares / len(self.trials[0])


def _rows(arrays: Sequence[Array], rows: Array) -> list[Tensor]:
    return [torch.from_numpy(array[rows]).float() for array in arrays]
