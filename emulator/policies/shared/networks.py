"""MetaNet's networks, run with numpy. `emulator.learning.metanet.networks` trains their twins."""

from abc import ABC, abstractmethod

import numpy as np

from emulator.policies.shared.situation import (
    COST_INPUTS,
    SELECTOR_INPUTS,
    STATE_INPUTS,
    Situation,
    watt_range,
)
from emulator.support.archive import Array
from emulator.support.models import Model, relu, softmax

LEAK = 0.01
GRAPH_LEAK = 0.2
LEAST_DEVIATION = 1e-3
COST_UNIT, EFFORT_UNIT = 0.05, 200.0
"""What 1 stands for in the selector's two heads."""
_KINK_MARGIN = 0.1


def softplus(values: Array) -> Array:
    result: Array = np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
    return result


def sigmoid(values: Array) -> Array:
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * values)
    return result


def leaky_relu(values: Array, leak: float = LEAK) -> Array:
    result: Array = np.maximum(values, leak * values)
    return result


def cost_weights(situation: Situation) -> Array:
    """Per open host: the cost when empty, and that of a unit of each of a network's two means."""
    return np.array(
        [
            (h.per_watt * h.draw.empty, h.per_watt * watt_range(h), h.per_delay * h.cores)
            for h in situation.hosts
        ]
    )


class CostNetwork:
    """Predicts a host's next interval: its share of its range of draw, and its delay per core.

    A `cautious` one also predicts the deviation of their weighted sum, and adds it to the score.
    """

    def __init__(self, model: Model, name: str, *, cautious: bool) -> None:
        self.dense = model.dense(name, COST_INPUTS, 3 if cautious else 2, softplus)
        self.cautious = cautious

    def costs(self, outputs: Array, weights: Array) -> tuple[Array, Array]:
        """Each host's expected cost, and its deviation."""
        mean = weights[:, 0] + weights[:, 1] * outputs[..., 0] + weights[:, 2] * outputs[..., 1]
        if not self.cautious:
            return mean, np.zeros_like(mean)
        return mean, (weights[:, 1] + weights[:, 2]) * (softplus(outputs[..., 2]) + LEAST_DEVIATION)


class PredictedScore:
    """The score of one round's placements, by a cost network."""

    def __init__(self, network: CostNetwork, situation: Situation) -> None:
        self._network, self._situation = network, situation
        self._weights = cost_weights(situation)

    def __call__(self, placements: Array) -> Array:
        """A score for each row."""
        inputs = self._situation.cost_inputs(*self._situation.added(placements))
        mean, deviation = self._network.costs(self._network.dense(inputs), self._weights)
        scores: Array = ((mean + deviation) * np.maximum(1, inputs[..., 3])).sum(axis=-1)
        return scores

    def with_gradient(self, shares: Array) -> tuple[float, Array]:
        """The score of a tasks × hosts matrix of shares, and its gradient."""
        situation, network, weights = self._situation, self._network, self._weights
        inputs = values = situation.cost_inputs(shares.sum(axis=0), situation.task_work @ shares)
        *hidden, (last_weight, last_bias) = network.dense.layers
        sums = []
        for weight, bias in hidden:
            sums.append(values @ weight.T + bias)
            values = softplus(sums[-1])
        outputs = values @ last_weight.T + last_bias
        cost, load = np.add(*network.costs(outputs, weights)), inputs[:, 3]
        crowding = np.maximum(1, load)

        slopes = weights[:, 1:]
        if network.cautious:
            slopes = np.column_stack([slopes, slopes.sum(axis=1) * sigmoid(outputs[:, 2])])
        slopes = (slopes * crowding[:, None]) @ last_weight
        for (weight, _), total in zip(reversed(hidden), reversed(sums), strict=True):
            slopes = (slopes * sigmoid(total)) @ weight
        # Crowding has a kink at a full host. Probes for curvature must stay on one side of it.
        crowded = (load - 1) * situation.cores > _KINK_MARGIN
        per_task = (slopes[:, 3] + cost * crowded) / situation.cores
        per_task += slopes[:, 5] * (1 - inputs[:, 5] ** 2)
        per_work = slopes[:, 4] / situation.cores
        return float(cost @ crowding), per_task + situation.task_work[:, None] * per_work


class Forecaster(ABC):
    """Predicts the share of each host's tasks that are still there, over the next interval."""

    def __init__(self, model: Model, name: str) -> None:
        self._embed = model.dense(f"{name}.embed", STATE_INPUTS, None)
        self._width = width = len(self._embed.layers[-1][1])
        self._head = model.dense(f"{name}.head", 2 * width, 1)

    def __call__(self, states: Array) -> Array:
        """From intervals × hosts × inputs, under any leading axes, to a share for each host."""
        embedded = relu(self._embed(states))
        both = np.concatenate([embedded[..., -1, :, :], self._context(embedded)], axis=-1)
        return sigmoid(self._head(both)[..., 0])

    @abstractmethod
    def _context(self, embedded: Array) -> Array:
        """What the head reads for each host beside its present state."""


class SelfAttention(Forecaster):
    """Scaled dot-product attention among the hosts."""

    def __init__(self, model: Model, name: str) -> None:
        super().__init__(model, name)
        self._project = model.dense(f"{name}.project", self._width, 3 * self._width)

    def _context(self, embedded: Array) -> Array:
        query, key, value = np.split(self._project(embedded[..., -1, :, :]), 3, axis=-1)
        context: Array = softmax(query @ key.swapaxes(-1, -2) / self._width**0.5) @ value
        return context


class GraphAttention(Forecaster):
    """Additive attention over the complete graph of hosts."""

    def __init__(self, model: Model, name: str) -> None:
        super().__init__(model, name)
        self._project = model.dense(f"{name}.project", self._width, self._width)
        self._ends = model.dense(f"{name}.ends", self._width, 2)

    def _context(self, embedded: Array) -> Array:
        nodes = self._project(embedded[..., -1, :, :])
        ends = self._ends(nodes)
        edges = leaky_relu(ends[..., :, None, 0] + ends[..., None, :, 1], GRAPH_LEAK)
        context: Array = softmax(edges) @ nodes
        return context


class Lstm(Forecaster):
    """An LSTM over each host's recent intervals."""

    def __init__(self, model: Model, name: str) -> None:
        super().__init__(model, name)
        self._gates = model.dense(f"{name}.gates", 2 * self._width, 4 * self._width)

    def _context(self, embedded: Array) -> Array:
        hidden = cell = np.zeros_like(embedded[..., 0, :, :])
        for step in np.moveaxis(embedded, -3, 0):
            gates = self._gates(np.concatenate([step, hidden], axis=-1))
            admit, keep, fresh, show = np.split(gates, 4, axis=-1)
            cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(fresh)
            hidden = sigmoid(show) * np.tanh(cell)
        return hidden


class Selector:
    """Predicts each scheduler's cost above the mean of them all, and its effort."""

    def __init__(self, model: Model, schedulers: int) -> None:
        self._trunk = model.dense("selector.trunk", SELECTOR_INPUTS, None, leaky_relu)
        width = len(self._trunk.layers[-1][1])
        self._cost = model.dense("selector.cost", width, schedulers, leaky_relu)
        self._effort = model.dense("selector.effort", width, schedulers, leaky_relu)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        shared = leaky_relu(self._trunk(inputs))
        return self._cost(shared) * COST_UNIT, relu(self._effort(shared)) * EFFORT_UNIT
