"""The built-in applications: compact models, whose coefficients are in `catalogue.toml`."""

import math
import tomllib
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from emulator.jobs.elastic.application import Application, Counts, Curves, Timing, gain
from emulator.jobs.elastic.batches import Limits
from emulator.support.data import Data

PATH = Path(__file__).with_name("catalogue.toml")
TYPES_PATH = Path(__file__).with_name("catalogue_types.toml")
POLLUX_TYPE = "aws"
"""Sia's name for the GPUs on which Pollux's applications were measured."""


class ModelledStepTimes(NamedTuple):
    """step = (compute^overlap + network^overlap)^(1/overlap), by the nodes spanned."""

    local_batches: Sequence[int]
    compute: Sequence[float]
    """Seconds at each of those batches, and linear between them."""
    one_node: Sequence[float]
    """Network time: a constant, and seconds for each GPU beyond two."""
    two_nodes: Sequence[float]
    """A constant, and a factor on ln(GPUs a node)."""
    more_nodes: Sequence[float]
    """The same, and a factor on ln(nodes / 3)."""
    overlap: Sequence[float]
    """On one node, on two and on more."""
    fitted_on: Sequence[int] = (16, 4)
    """The most nodes that were measured, and their GPUs."""

    def at(self, counts: Counts, local_batch: int) -> Timing:
        nodes, gpus = len(counts), sum(counts)
        compute = self._compute(local_batch)
        crowding = math.log(gpus / nodes)
        if nodes == 1:
            network = self.one_node[0] + self.one_node[1] * (gpus - 2) if gpus > 1 else 0.0
        elif nodes == 2:
            network = self.two_nodes[0] + self.two_nodes[1] * crowding
        else:
            constant, per_crowding, per_span = self.more_nodes
            network = constant + per_crowding * crowding + per_span * math.log(nodes / 3)
        overlap = self.overlap[min(nodes, 3) - 1]
        step = (compute**overlap + network**overlap) ** (1 / overlap)
        beyond = nodes > self.fitted_on[0] or max(counts) > self.fitted_on[1]
        beyond |= not self.local_batches[0] <= local_batch <= self.local_batches[-1]
        return Timing(step, max(0.0, step - compute), beyond)

    def _compute(self, local_batch: int) -> float:
        if local_batch > self.local_batches[-1]:
            return self.compute[-1] * local_batch / self.local_batches[-1]
        return _interpolate(self.local_batches, self.compute, local_batch)


@cache
def entries() -> dict[str, Data]:
    applications: dict[str, Data] = tomllib.loads(PATH.read_text("utf-8"))["applications"]
    return applications


@cache
def built_in(name: str) -> Application:
    return modelled(name, entries()[name])


@cache
def _typed_entries() -> dict[str, Data]:
    applications: dict[str, Data] = tomllib.loads(TYPES_PATH.read_text("utf-8"))["applications"]
    return applications


def types(name: str) -> list[str]:
    return [POLLUX_TYPE, *_typed_entries()[name]]


@cache
def on_type(name: str, gpu_type: str) -> Application:
    usual, by_type = built_in(name), {POLLUX_TYPE: entries()[name]["step_time"]}
    step_times = ModelledStepTimes(**(by_type | _typed_entries()[name])[gpu_type])
    limits = usual.limits._replace(max_local_batch=step_times.local_batches[-1])
    nodes = step_times.fitted_on[0]
    return replace(usual, limits=limits, step_times=step_times, measured_nodes=nodes)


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
    small, large = (
        _interpolate(noise["epochs"], noise[end], epoch) for end in ("initial_batch", "max_batch")
    )
    return math.exp(small + (large - small) * largeness)


def _interpolate(knots: Sequence[int], values: Sequence[float], at: int) -> float:
    after = min(max(bisect_right(knots, at), 1), len(knots) - 1)
    share = max(0.0, (at - knots[after - 1]) / (knots[after] - knots[after - 1]))
    return values[after - 1] + (values[after] - values[after - 1]) * share
