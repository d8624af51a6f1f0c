"""The built-in applications: compact models, whose coefficients are in `catalogue.toml`."""

import math
import tomllib
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from emulator.jobs.elastic.application import Application, Counts, Curves, Timing, gain
from emulator.jobs.elastic.batches import Limits
from emulator.support.data import Data

PATH = Path(__file__).with_name("catalogue.toml")
_FITTED_GPUS, _FITTED_NODES, _FITTED_NODE_GPUS = 64, 16, 4


class ModelledStepTimes(NamedTuple):
    """step = (compute^overlap + network^overlap)^(1/overlap), each linear in its terms."""

    compute: Sequence[float]
    """A constant, and seconds a sample."""
    one_node: Sequence[float]
    """Network time: a constant, and seconds for each GPU beyond two."""
    two_nodes: Sequence[float]
    """A constant, and a factor on ln(GPUs a node)."""
    more_nodes: Sequence[float]
    """The same, and a factor on ln(nodes / 3)."""
    overlap: float

    def at(self, counts: Counts, local_batch: int) -> Timing:
        nodes, gpus = len(counts), sum(counts)
        compute = self.compute[0] + self.compute[1] * local_batch
        crowding = math.log(gpus / nodes)
        if nodes == 1:
            network = self.one_node[0] + self.one_node[1] * (gpus - 2) if gpus > 1 else 0.0
        elif nodes == 2:
            network = self.two_nodes[0] + self.two_nodes[1] * crowding
        else:
            constant, per_crowding, per_span = self.more_nodes
            network = constant + per_crowding * crowding + per_span * math.log(nodes / 3)
        step = (compute**self.overlap + network**self.overlap) ** (1 / self.overlap)
        beyond = gpus > _FITTED_GPUS or nodes > _FITTED_NODES or max(counts) > _FITTED_NODE_GPUS
        return Timing(step, max(0.0, step - compute), beyond)


@cache
def entries() -> dict[str, Data]:
    applications: dict[str, Data] = tomllib.loads(PATH.read_text("utf-8"))["applications"]
    return applications


@cache
def built_in(name: str) -> Application:
    return modelled(name, entries()[name])


def modelled(name: str, entry: Data) -> Application:
    limits, steps = Limits(**entry["limits"]), entry["epoch_steps"]
    doublings = round(math.log2(limits.max_batch / limits.initial_batch))
    curves = {}
    for doubling in range(doublings + 1):
        noise = [
            noise_scale(entry["noise"], epoch, doubling / doublings)
            for epoch in range(entry["epochs"])
        ]
        iterations = accumulate(steps / gain(1.0, scale, 2**doubling) for scale in noise)
        curves[limits.initial_batch << doubling] = Curves([1.0] * len(noise), noise, [*iterations])
    ends = [steps * (epoch + 1) for epoch in range(entry["epochs"])]
    return Application(name, limits, ends, ModelledStepTimes(**entry["step_time"]), curves)


def noise_scale(noise: Data, epoch: int, largeness: float) -> float:
    """The gradient's variance over its squared norm.

    Its logarithm is linear between the listed epochs, and in `largeness`, which runs with the
    logarithm of the batch from 0 at the initial one to 1 at the largest.
    """
    epochs = noise["epochs"]
    after = min(bisect_right(epochs, epoch), len(epochs) - 1)
    share = (epoch - epochs[after - 1]) / (epochs[after] - epochs[after - 1])
    small, large = (
        knots[after - 1] + (knots[after] - knots[after - 1]) * share
        for knots in (noise["initial_batch"], noise["max_batch"])
    )
    return math.exp(small + (large - small) * largeness)
