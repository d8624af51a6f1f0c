"""The twins in torch of `emulator.policies.shared.networks`, and their losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from emulator.learning.networks import dense
from emulator.policies.shared.networks import (
    COST_UNIT,
    EFFORT_UNIT,
    GRAPH_LEAK,
    LEAK,
    LEAST_DEVIATION,
)
from emulator.policies.shared.portfolio import SCHEDULERS
from emulator.policies.shared.situation import COST_INPUTS, SELECTOR_INPUTS, STATE_INPUTS

COST_WIDTH, WIDTH = 32, 16
_LIKELIHOOD_WEIGHT = 0.002
"""Keeps the likelihood's large gradients from drowning those of the means."""


def cost_loss(outputs: Tensor, outcomes: Tensor, weights: Tensor) -> Tensor:
    """The means' squared error, and with a third output the Gaussian likelihood of the cost."""
    errors = outputs[:, :2] - outcomes
    loss = errors.square().mean()
    if outputs.shape[1] == 2:
        return loss
    shares = functional.normalize(weights[:, 1:], p=1)
    deviation = functional.softplus(outputs[:, 2]) + LEAST_DEVIATION
    surprise = (errors.detach() * shares).sum(dim=1) / deviation
    return loss + _LIKELIHOOD_WEIGHT * (surprise.square() / 2 + deviation.log()).mean()


class Forecaster(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = dense([STATE_INPUTS, WIDTH])
        self.head = dense([2 * WIDTH, WIDTH, 1])

    def forward(self, states: Tensor) -> Tensor:
        embedded = self.embed(states).relu()
        both = torch.cat([embedded[:, -1], self.context(embedded)], dim=-1)
        return torch.sigmoid(self.head(both)[..., 0])

    def context(self, embedded: Tensor) -> Tensor:
        raise NotImplementedError


class SelfAttention(Forecaster):
    def __init__(self) -> None:
        super().__init__()
        self.project = dense([WIDTH, 3 * WIDTH])

    def context(self, embedded: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(
            *self.project(embedded[:, -1]).chunk(3, dim=-1)
        )


class GraphAttention(Forecaster):
    def __init__(self) -> None:
        super().__init__()
        self.project = dense([WIDTH, WIDTH])
        self.ends = dense([WIDTH, 2])

    def context(self, embedded: Tensor) -> Tensor:
        nodes = self.project(embedded[:, -1])
        ends = self.ends(nodes)
        edges = functional.leaky_relu(ends[:, :, None, 0] + ends[:, None, :, 1], GRAPH_LEAK)
        return torch.matmul(edges.softmax(dim=-1), nodes)


class Lstm(Forecaster):
    def __init__(self) -> None:
        super().__init__()
        self.gates = dense([2 * WIDTH, 4 * WIDTH])

    def context(self, embedded: Tensor) -> Tensor:
        hidden = cell = torch.zeros_like(embedded[:, 0])
        for step in embedded.unbind(dim=1):
            admit, keep, fresh, show = self.gates(torch.cat([step, hidden], -1)).chunk(4, dim=-1)
            cell = keep.sigmoid() * cell + admit.sigmoid() * fresh.tanh()
            hidden = show.sigmoid() * cell.tanh()
        return hidden


def forecast_loss(predicted: Tensor, surviving: Tensor) -> Tensor:
    """The mean squared error over the hosts that had tasks."""
    known = ~surviving.isnan()
    return (predicted[known] - surviving[known]).square().sum() / known.sum().clamp(min=1)


class Selector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = dense([SELECTOR_INPUTS, WIDTH, WIDTH], _leaky)
        self.cost = dense([WIDTH, WIDTH, len(SCHEDULERS)], _leaky)
        self.effort = dense([WIDTH, WIDTH, len(SCHEDULERS)], _leaky)

    def forward(self, inputs: Tensor, costs: Tensor, efforts: Tensor) -> Tensor:
        """The squared error of both heads."""
        shared = functional.leaky_relu(self.trunk(inputs), LEAK)
        cost_error = functional.mse_loss(self.cost(shared), costs / COST_UNIT)
        return cost_error + functional.mse_loss(self.effort(shared), efforts / EFFORT_UNIT)


def _leaky() -> nn.Module:
    return nn.LeakyReLU(LEAK)


def build(name: str) -> nn.Module:
    if name in ("cost", "cautious"):
        outputs = 2 if name == "cost" else 3
        return dense([COST_INPUTS, COST_WIDTH, COST_WIDTH, outputs], nn.Softplus)
    others = {"graph": GraphAttention, "attention": SelfAttention, "lstm": Lstm}
    return Selector() if name == "selector" else others[name]()
