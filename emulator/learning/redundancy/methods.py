"""The four ways to turn transitions into weights.

Rewards are discounted and have their mean taken off, so values stay bounded on an endless task.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from emulator.learning.networks import dense
from emulator.learning.redundancy.experience import Trajectory
from emulator.learning.redundancy.exploring import Exploration, Visits
from emulator.learning.redundancy.options import TrainingOptions
from emulator.support.data import Data

_ACTOR_STEP_EVERY = 8


class Transitions(NamedTuple):
    inputs: Tensor
    spare: Tensor
    actions: Tensor
    chances: Tensor
    rewards: Tensor
    next_inputs: Tensor
    next_spare: Tensor

    @classmethod
    def of(cls, trajectories: Sequence[Trajectory], power: float) -> "Transitions":
        parts = [
            (
                *(t.inputs[:-1], t.spare[:-1], t.actions, t.chances),
                *(-(t.slowdowns**power), t.inputs[1:], t.spare[1:]),
            )
            for t in trajectories
        ]
        return cls(*(torch.from_numpy(np.concatenate(c)) for c in zip(*parts, strict=True)))


class Method(ABC):
    scores: nn.Module
    """The network that the policy runs: Q values, or the actor's logits."""

    def __init__(self, options: TrainingOptions, random: np.random.Generator) -> None:
        self.options, self.random = options, random

    def network(self, hidden_layers: int, outputs: int) -> nn.Sequential:
        return dense([self.options.state_size, *[self.options.width] * hidden_layers, outputs])

    def keep(self, **networks: nn.Module) -> None:
        """Name the networks that Adam trains and checkpoints hold."""
        self._networks = nn.ModuleDict(networks)
        trained = [weight for weight in self._networks.parameters() if weight.requires_grad]
        self.optimiser = torch.optim.Adam(trained, self.options.learning_rate)

    def descend(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self.optimiser.step()

    @abstractmethod
    def exploration(self, number: int, visits: Visits) -> Exploration:
        """How to act in a round."""

    @abstractmethod
    def update(self, trajectories: Sequence[Trajectory], number: int) -> float:
        """Take a round's gradient steps. Returns the last loss."""

    def state_dict(self) -> Data:
        return {"networks": self._networks.state_dict(), "adam": self.optimiser.state_dict()}

    def load_state_dict(self, state: Data) -> None:
        self._networks.load_state_dict(state["networks"])
        self.optimiser.load_state_dict(state["adam"])


def centred(rewards: Tensor, power: float) -> Tensor:
    """Less their mean, and in units of slowdown, for which the Huber loss and the UCB are set."""
    mean = rewards.mean()
    return (rewards - mean) / (power * math.pow(-mean.item(), 1 - 1 / power))


def masked(scores: Tensor, spare: Tensor) -> Tensor:
    return scores.masked_fill(torch.arange(scores.shape[1]) > spare[:, None], -torch.inf)


def taken(scores: Tensor, actions: Tensor) -> Tensor:
    return scores.gather(1, actions[:, None])[:, 0]


class Q(Method):
    """Squared error to reward + discount × max Q(next state)."""

    def __init__(self, options: TrainingOptions, random: np.random.Generator) -> None:
        super().__init__(options, random)
        self.scores = self.target = self.network(2, options.max_extra + 1)
        self.keep(scores=self.scores)

    def exploration(self, number: int, visits: Visits) -> Exploration:
        options = self.options
        epsilon = options.epsilon * 0.99**number if options.exploration == "epsilon" else 0.0
        return Exploration(options.exploration, epsilon, options.ucb_weight, visits)

    def update(self, trajectories: Sequence[Trajectory], number: int) -> float:
        options = self.options
        pool = self.remember(Transitions.of(trajectories, options.power))
        pool = pool._replace(rewards=centred(pool.rewards, options.power))
        for step in range(number * options.steps, (number + 1) * options.steps):
            self.before_step(step)
            batch = self.sample(pool)
            with torch.no_grad():
                following = masked(self.target(batch.next_inputs), batch.next_spare).amax(1)
            values = taken(self.scores(batch.inputs), batch.actions)
            loss = self.error(values, batch.rewards + options.discount * following)
            self.descend(loss)
        return loss.item()

    def remember(self, new: Transitions) -> Transitions:
        return new

    def sample(self, pool: Transitions) -> Transitions:
        return pool

    def before_step(self, step: int) -> None:
        pass

    def error(self, values: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(values, targets)


class TargetQ(Q):
    """Huber loss, against a copy of the network that is refreshed now and then."""

    def __init__(self, options: TrainingOptions, random: np.random.Generator) -> None:
        Method.__init__(self, options, random)
        self.scores = self.network(3, options.max_extra + 1)
        self.target = copy.deepcopy(self.scores).requires_grad_(False)
        self.keep(scores=self.scores, target=self.target)

    def before_step(self, step: int) -> None:
        if step % self.options.target_every == 0:
            self.target.load_state_dict(self.scores.state_dict())

    def error(self, values: Tensor, targets: Tensor) -> Tensor:
        return functional.huber_loss(values, targets, delta=1.0)


class ReplayQ(TargetQ):
    """The same on samples of the latest transitions, from many rounds."""

    _memory: Transitions | None = None

    def remember(self, new: Transitions) -> Transitions:
        if self._memory is not None:
            new = Transitions(*map(torch.cat, zip(self._memory, new, strict=True)))
        self._memory = Transitions(*(column[-self.options.replay_size :] for column in new))
        return self._memory

    def sample(self, pool: Transitions) -> Transitions:
        if len(pool.actions) <= self.options.batch:
            return pool
        rows = torch.from_numpy(self.random.integers(len(pool.actions), size=self.options.batch))
        return Transitions(*(column.index_select(0, rows) for column in pool))

    def state_dict(self) -> Data:
        return super().state_dict() | {"memory": list(self._memory or ())}

    def load_state_dict(self, state: Data) -> None:
        super().load_state_dict(state)
        self._memory = Transitions(*state["memory"]) if state["memory"] else None


class ActorCritic(Method):
    """The critic fits reward + discount × V(next state), and the actor follows its error."""

    def __init__(self, options: TrainingOptions, random: np.random.Generator) -> None:
        super().__init__(options, random)
        self.scores, self._critic = self.network(2, options.max_extra + 1), self.network(1, 1)
        self.keep(scores=self.scores, critic=self._critic)

    def exploration(self, number: int, visits: Visits) -> Exploration:
        return Exploration("softmax", self.options.epsilon)

    def update(self, trajectories: Sequence[Trajectory], number: int) -> float:
        options = self.options
        batch = Transitions.of(trajectories, options.power)
        rewards = centred(batch.rewards, options.power)
        if options.critic:
            advantages = self._fit_critic(batch, rewards, len(trajectories))
        else:
            advantages = self._above_mean_return(rewards, [len(t.actions) for t in trajectories])
        # Many steps on one round's noise would make the actor certain too soon.
        for _ in range(max(1, options.steps // _ACTOR_STEP_EVERY)):
            logs = taken(
                masked(self.scores(batch.inputs), batch.spare).log_softmax(1), batch.actions
            )
            # The actions came from earlier weights and uniform draws, which this weight undoes.
            likelier = (logs.exp() / batch.chances).detach()
            loss = -(likelier * logs * advantages).sum() / len(trajectories)
            self.descend(loss + self._penalty(self.scores))
        return loss.item()

    def _fit_critic(self, batch: Transitions, rewards: Tensor, episodes: int) -> Tensor:
        """Returns the errors that remain."""
        for _ in range(self.options.steps):
            errors = self._errors(batch, rewards)
            self.descend(errors.square().sum() / episodes + self._penalty(self._critic))
        return self._errors(batch, rewards).detach()

    def _errors(self, batch: Transitions, rewards: Tensor) -> Tensor:
        following = self._critic(batch.next_inputs)[:, 0].detach()
        errors: Tensor = rewards + self.options.discount * following
        values: Tensor = self._critic(batch.inputs)[:, 0]
        return errors - values

    def _above_mean_return(self, rewards: Tensor, lengths: list[int]) -> Tensor:
        """Each return, less the mean of all episodes' at that position, or of all with only one."""
        returns, discount = np.full((len(lengths), max(lengths)), np.nan), self.options.discount
        parts = np.split(rewards.numpy(), np.cumsum(lengths)[:-1])
        for row, part in zip(returns, parts, strict=True):
            backwards = accumulate(part[::-1], lambda later, reward: reward + discount * later)
            row[: len(part)] = list(backwards)[::-1]
        returns -= np.nanmean(returns, axis=0 if len(lengths) > 1 else None)
        return torch.from_numpy(returns[~np.isnan(returns)]).float()

    def _penalty(self, network: nn.Module) -> Tensor:
        squares = [weight.square().sum() for weight in network.parameters() if weight.ndim > 1]
        return self.options.l2 / 2 * torch.stack(squares).sum()


METHODS: dict[str, type[Method]] = {
    "q": Q,
    "q-target": TargetQ,
    "q-replay": ReplayQ,
    "actor-critic": ActorCritic,
}
