"""Torch's side of `emulator.support.models`."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import nn

from emulator.support.archive import Array


def dense(widths: Sequence[int], activation: Callable[[], nn.Module] = nn.ReLU) -> nn.Sequential:
    """Linear layers from `widths[0]` inputs to `widths[-1]` outputs, as `Model.dense` runs them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def weights(**networks: nn.Module) -> dict[str, Array]:
    """Copies of the networks' weights, each under its name: the arrays of a `Model`."""
    return {
        f"{name}.{key}": tensor.detach().numpy().copy()
        for name, network in networks.items()
        for key, tensor in network.state_dict().items()
    }
