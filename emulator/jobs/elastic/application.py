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


class ScaledStepTimes(NamedTuple):
    """The same step times on GPUs that are `speed` times as fast."""

    usual: StepTimes
    speed: float

    def at(self, counts: Counts, local_batch: int) -> Timing:
        step, sync, extrapolated = self.usual.at(counts, local_batch)
        return Timing(step / self.speed, sync / self.speed, extrapolated)


class MeasuredBatches(Protocol):
    """The largest local batches that were measured, or None where none was."""

    def largest_at(self, counts: Counts) -> int | None: ...

    def largest_on(self, gpus: int) -> int | None: ...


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
    restart_penalty: float | None = None
    slowdown: float = 1.0
    """How much longer steps really take than a job observes."""
    measured: MeasuredBatches | None = None
    """If set, the local batch stays within what was measured at the job's placement."""
    measured_nodes: int | None = None
    """The most nodes on which its step times were measured."""
    one_gpu_batches: Sequence[int] = ()
    """The local batches at which one GPU was measured."""
    by_type: dict[str, "Application"] = field(default_factory=dict)
    """Itself on each of the cluster's types of GPU, if they differ."""
    profiled: bool = False
    """Whether each of those has step times of its own, and not just a speed."""
    _timings: dict[tuple[Counts, int], Timing] = field(default_factory=dict, init=False)
    _steps: dict[int, float] = field(default_factory=dict, init=False)

    def on(self, gpu_type: str) -> "Application":
        return self.by_type.get(gpu_type, self)

    def limits_at(self, counts: Counts) -> Limits:
        largest = self.measured and self.measured.largest_at(counts)
        return self.limits._replace(max_local_batch=largest) if largest else self.limits

    def within_measured(self, local_batch: int, gpus: int) -> int:
        return min(local_batch, (self.measured and self.measured.largest_on(gpus)) or local_batch)

    def split(self, batch: int, counts: Counts, least_passes: int = 1) -> tuple[int, int]:
        """The local batch and the passes a step."""
        local_batch, passes = self.limits_at(counts).split(batch, sum(counts), least_passes)
        return self.within_measured(local_batch, sum(counts)), passes

    def step_time(self, counts: Counts, batch: int) -> float:
        """Seconds for an optimiser step, as Pollux's Optimus predicts: one GPU takes two passes."""
        local_batch, passes = self.split(batch, counts, 2 if sum(counts) == 1 else 1)
        return self.timing(counts, local_batch).duration(passes) * self.slowdown

    def one_gpu_speed(self) -> float:
        """The largest local batch over the longest step, which Sia profiles before a job starts."""
        batches = self.one_gpu_batches or [self.limits.max_local_batch]
        return max(batches) / max(self.timing((1,), batch).step for batch in batches)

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
        local_batch, passes = self.split(batch, counts)
        duration = self.timing(counts, local_batch).duration(passes) * self.slowdown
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
