"""What is true of an application: how long its steps take, and how much each achieves."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from emulator.jobs.elastic.batches import Limits

Counts = tuple[int, ...]
"""The GPUs on each of a job's nodes, in placement order."""


class Timing(NamedTuple):
    step: float
    """Seconds for one synchronised pass, `sync` included."""
    sync: float
    extrapolated: bool = False

    def duration(self, passes: int) -> float:
        """Seconds for an optimiser step, of which only the last pass is synchronised."""
        return self.step + (self.step - self.sync) * (passes - 1)


class StepTimes(Protocol):
    def at(self, counts: Counts, local_batch: int) -> Timing: ...


class Curves(NamedTuple):
    """Training at one global batch, with a value for each epoch."""

    grad_sqr: Sequence[float]
    grad_var: Sequence[float]
    iterations: Sequence[float]
    """Optimiser steps from the start to the epoch's end."""


def gain(grad_sqr: float, grad_var: float, scale: float) -> float:
    """How many steps at the initial batch one step at `scale` times that batch is worth."""
    noise = grad_var / scale + grad_sqr
    return (grad_var + grad_sqr) / noise if noise > 0 else 1.0


def packed(gpus: int, node_gpus: int) -> Counts:
    """Full nodes, then the remainder."""
    full, rest = divmod(gpus, node_gpus)
    return (node_gpus,) * full + ((rest,) if rest else ())


@dataclass
class Application:
    name: str
    limits: Limits
    epoch_ends: Sequence[float]
    """The progress at the end of each epoch, in steps at the initial batch."""
    step_times: StepTimes
    known_curves: dict[int, Curves]
    """By global batch, ascending."""
    full_restart: float | None = None
    fast_restart: float | None = None
    _timings: dict[tuple[Counts, int], Timing] = field(default_factory=dict, init=False)
    _steps: dict[int, float] = field(default_factory=dict, init=False)

    def timing(self, counts: Counts, local_batch: int) -> Timing:
        timing = self._timings.get((counts, local_batch))
        if timing is None:
            timing = self._timings[counts, local_batch] = self.step_times.at(counts, local_batch)
        return timing

    def gradients(self, batch: int, epoch: int) -> tuple[float, float]:
        """The gradient's squared norm and its variance."""
        if curves := self.known_curves.get(batch):
            return curves.grad_sqr[epoch], curves.grad_var[epoch]
        return self._between(batch, 0, epoch), self._between(batch, 1, epoch)

    def iterations(self, batch: int) -> list[float]:
        """The optimiser steps up to the end of each epoch."""
        if curves := self.known_curves.get(batch):
            return list(curves.iterations)
        return [self._between(batch, 2, epoch) for epoch in range(len(self.epoch_ends))]

    def run_time(self, counts: Counts, batch: int) -> float:
        """Seconds of training from start to end, undisturbed and at a fixed batch."""
        gpus = sum(counts)
        local_batch, passes = self.limits.split(batch, gpus)
        duration = self.timing(counts, local_batch).duration(passes)
        return duration * self._steps_needed(gpus * local_batch * passes)

    def _steps_needed(self, batch: int) -> float:
        if batch not in self._steps:
            scale, ends = batch / self.limits.initial_batch, self.epoch_ends
            self._steps[batch] = sum(
                (end - (ends[epoch - 1] if epoch else 0))
                / gain(*self.gradients(batch, epoch), scale)
                for epoch, end in enumerate(ends)
            )
        return self._steps[batch]

    def _between(self, batch: int, column: int, epoch: int) -> float:
        known = self.known_curves
        sizes = list(known)
        above = bisect_left(sizes, batch)
        if not 0 < above < len(sizes):
            return known[sizes[min(above, len(sizes) - 1)]][column][epoch]
        lower, upper = sizes[above - 1], sizes[above]
        low, high = known[lower][column][epoch], known[upper][column][epoch]
        return ((batch - lower) * high + (upper - batch) * low) / (upper - lower)
