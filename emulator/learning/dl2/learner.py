"""Training `dl2`: imitation of a baseline, then actor-critic."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import cast

import numpy as np
import torch

from emulator.config.schema import Params
from emulator.jobs.ps.fields import PsSpec
from emulator.jobs.ps.params import PsParams
from emulator.learning.dl2.episodes import Columns, Episode, demonstrate, joined, play
from emulator.learning.dl2.options import Dl2Training
from emulator.learning.dl2.replay import Replay
from emulator.learning.evaluation import summary_of, with_policy
from emulator.learning.learner import Learner, Stage
from emulator.learning.networks import dense, weights
from emulator.learning.seeds import reseeded
from emulator.policies.dl2.policy import MADE_FOR, Dl2Options
from emulator.policies.dl2.requests import ACTIONS, feature_count
from emulator.runtime.setup import Setup
from emulator.support.archive import Array
from emulator.support.data import Data
from emulator.support.models import Model

_SMOOTHING = 0.1
"""Imitation leaves this much probability to the other actions, for actor-critic to try them."""
_TRUST = 0.3
"""A sample stops pushing once its action's log-probability has moved this far."""
_MASKED = -1e9


class Dl2Learner(Learner):
    Options = Dl2Training
    options: Dl2Training

    def start(self) -> None:
        options = self.options
        self.models = _models_of(self.params)
        self.most_tasks = self.params.section(PsParams).max_tasks
        widths = [feature_count(self.models), *options.hidden]
        self.actor, self.critic = dense([*widths, ACTIONS]), dense([*widths, 1])
        self.imitator = torch.optim.Adam(self.actor.parameters(), options.imitation_learning_rate)
        both = [*self.actor.parameters(), *self.critic.parameters()]
        self.optimiser = torch.optim.Adam(both, options.learning_rate)
        self.replay = Replay(options.replay, options.priority_exponent)
        self.shown = Replay(options.replay, 0)
        self.best_speeds = np.full(len(self.models) + 1, 1e-12)
        """The most epochs a second that each model has been seen to make."""
        self.saved += ["actor", "critic", "imitator", "optimiser", "replay", "shown", "best_speeds"]

    def stages(self) -> Sequence[Stage]:
        options = self.options
        return [
            Stage("imitation", options.imitation_rounds, options.validate_every),
            Stage("actor-critic", options.rounds, options.validate_every, validate_start=True),
        ]

    def learn(self, stage: Stage, number: int) -> Mapping[str, float]:
        if stage.name == "imitation":
            return self._imitate()
        self.shown.columns = {}
        return self._reinforce(number / stage.rounds)

    def model(self) -> Model:
        settings = {"models": self.models, "tasks": self.most_tasks}
        return Model(MADE_FOR, weights(actor=self.actor), settings)

    def report(self, seeds: Sequence[int]) -> Data:
        params = with_policy(self.params, self.options.teacher, {})
        summaries = self.workers.map(summary_of, [reseeded(params, seed) for seed in seeds])
        return {"teacher_avg_jct": fmean(summary["avg_jct"] for summary in summaries)}

    def _episodes(self, explored_share: float = 0.0) -> list[Episode]:
        options, episodes = self.options, []
        actor = self.model().dense("actor", feature_count(self.models), ACTIONS)
        window = Dl2Options.model_validate(self.params.scheduler.options).window
        for _ in range(options.episodes):
            scale = options.cluster_scales[self.episodes % len(options.cluster_scales)]
            params = with_policy(_scaled(self.new_episode(), scale), options.teacher, {})
            known = (self.models, self.most_tasks, options.unknown_models)
            episodes.append(Episode(params, *known, actor, window, explored_share))
        return episodes

    def _imitate(self) -> Mapping[str, float]:
        samples = joined(self.workers.map(demonstrate, self._episodes()))
        self._remember(self.shown, samples, np.zeros(len(samples["action"])))
        losses = []
        for _ in range(self.options.updates):
            rows, _ = self.shown.draw(self.random, self.options.batch, 0)
            batch = _tensors(self.shown.columns, rows)
            logs, allowed = self._log_probabilities(batch), batch["allowed"]
            taught = logs.gather(1, batch["action"][:, None])[:, 0]
            anything = (logs * allowed).sum(1) / allowed.sum(1)
            loss = -((1 - _SMOOTHING) * taught + _SMOOTHING * anything).mean()
            losses.append(_descend(self.imitator, loss))
        return {"imitation_loss": fmean(losses)}

    def _reinforce(self, done: float) -> Mapping[str, float]:
        """`done` is the share of the stage that lies behind."""
        options, fading = self.options, 1 - 0.9 * done
        played = self.workers.map(play, self._episodes(options.exploration * fading))
        for actions, outcomes, _ in played:
            actions["reward"] = self._rewards(outcomes)[actions.pop("outcome")].astype(np.float32)
        samples = joined([actions for actions, _, _ in played])
        with torch.no_grad():
            values = self.critic(torch.from_numpy(samples["features"]))[:, 0].numpy()
        errors = samples["reward"] - values
        spread = float(errors.std()) + 1e-6
        self._remember(self.replay, samples, errors / spread)
        self.optimiser.param_groups[0]["lr"] = options.learning_rate * fading
        beta, entropy = 0.1 + 0.9 * done, options.entropy * fading
        figures = [self._update(spread, beta, entropy) for _ in range(options.updates)]
        actor_loss, critic_loss, entropy = map(fmean, zip(*figures, strict=True))
        return {
            "episode_jct": fmean(jct for _, _, jct in played),
            "actor_loss": actor_loss,
            "critic_loss": critic_loss,
            "entropy": entropy,
        }

    def _update(self, spread: float, beta: float, entropy_weight: float) -> tuple[float, ...]:
        rows, importance = self.replay.draw(self.random, self.options.batch, beta)
        batch, weight = _tensors(self.replay.columns, rows), torch.from_numpy(importance)
        errors = batch["reward"] - self.critic(batch["features"])[:, 0]
        # The critic values the actor, so it does not learn from what a rule chose.
        critic_loss = (weight * ~batch["forced"] * errors.square()).mean()
        advantage = errors.detach() / spread
        logs = self._log_probabilities(batch)
        taken = logs.gather(1, batch["action"][:, None])[:, 0]
        moved = (taken.detach() - batch["probability"].clamp(min=1e-30).log()) * advantage.sign()
        actor_loss = -(weight * (moved < _TRUST) * advantage * taken).mean()
        entropy = -(weight * (logs.exp() * logs).sum(1)).mean()
        _descend(self.optimiser, actor_loss - entropy_weight * entropy + critic_loss)
        self.replay.update(rows, advantage.numpy())
        return actor_loss.item(), critic_loss.item(), entropy.item()

    def _rewards(self, outcomes: Columns) -> Array:
        """For each slot of each job."""
        slots, seconds, epochs = outcomes["slot"], outcomes["seconds"], outcomes["epochs"]
        if self.options.reward == "delay":
            # Over a job's life, these add up to its least possible JCT less its real one.
            speeds = np.divide(epochs, seconds, out=np.zeros(len(epochs)), where=seconds > 0)
            np.maximum.at(self.best_speeds, outcomes["model"], speeds)
            gained = epochs / self.best_speeds[outcomes["model"]] / self.params.clock.slot
            rewards = gained - seconds / self.params.clock.slot
        else:
            rewards = gained = epochs / outcomes["declared"]
        by_all: Array = np.bincount(slots, gained)[slots]
        if self.options.reward == "slot":
            return by_all
        priced: Array = rewards - self.options.price * outcomes["scarce_share"] * by_all
        return priced

    def _remember(self, replay: Replay, samples: Columns, errors: Array) -> None:
        """A replay that cannot hold a whole round keeps a fair sample of it, not its end."""
        order = self.random.permutation(len(errors))
        replay.add({name: column[order] for name, column in samples.items()}, errors[order])

    def _log_probabilities(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        scores: torch.Tensor = self.actor(batch["features"])
        return scores.masked_fill(~batch["allowed"], _MASKED).log_softmax(1)


def _tensors(columns: Columns, rows: Array) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(column[rows]) for name, column in columns.items()}


def _descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> float:
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()
    return loss.item()


def _models_of(params: Params) -> list[str]:
    if params.workload.trace is None and (listed := getattr(params.workload, "models", None)):
        return list(dict.fromkeys(listed))
    return sorted({cast(PsSpec, spec)["model"] for spec in Setup.of(params).workload.jobs()})


def _scaled(params: Params, scale: float) -> Params:
    cluster = params.cluster
    if not cluster.nodes:
        return params
    nodes = max(1, round(cluster.nodes * scale))
    return params.model_copy(update={"cluster": cluster.model_copy(update={"nodes": nodes})})
