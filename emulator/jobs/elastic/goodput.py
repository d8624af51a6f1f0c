"""Pollux's goodput model: samples a second, weighted by their statistical efficiency.

    compute = α_c + β_c · local batch
    network = α + β · (GPUs − 2), with the pair α_n, β_n across nodes and α_r, β_r within one
    step    = (compute^γ + network^γ)^(1/γ)
    goodput = initial batch · gain / ((passes − 1) · compute + step)

A fit is the tuple (α_c, β_c, α_n, β_n, α_r, β_r, γ).
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emulator.jobs.elastic.application import gain
from emulator.jobs.elastic.batches import Limits
from emulator.support.kernels import kernel

Floats = NDArray[np.float64]

TINY = 1e-8
_CANDIDATES = 50


class GoodputModel:
    """One job's model at one moment. The number of nodes matters only as one or more."""

    __slots__ = ("_best", "_terms", "fit", "limits")

    def __init__(self, limits: Limits, fit: Sequence[float], gradients: Sequence[float]) -> None:
        self.limits, self.fit = limits, fit
        self._terms = np.array([*fit, *gradients, *limits[:4]], dtype=np.float64)
        self._best: dict[tuple[bool, int], tuple[float, int, int]] = {}

    def goodput(self, nodes: int, gpus: int) -> float:
        """Samples a second at the best batch size, counted as samples at the initial one."""
        return self._search(nodes, gpus)[0] if gpus else 0.0

    def at(self, nodes: int, gpus: int, batch: int) -> float:
        """The same at a fixed global batch."""
        local, passes = self.limits.split(batch, gpus)
        fit, initial, pair = self.fit, self.limits.initial_batch, 2 if nodes > 1 else 4
        compute = fit[0] + fit[1] * local
        network = fit[pair] + fit[pair + 1] * max(gpus - 2, TINY) if gpus > 1 else TINY
        step = float((compute ** fit[6] + network ** fit[6]) ** (1 / fit[6]))
        grad_sqr, grad_var = self._terms[7:9].tolist()
        useful = initial * gain(grad_sqr, grad_var, gpus * local * passes / initial)
        return useful / ((passes - 1) * compute + step)

    def speedup(self, nodes: int, gpus: int, baseline: int = 1) -> float:
        """Goodput over that of `baseline` GPUs on one node."""
        base = self.goodput(1, baseline)
        return self.goodput(nodes, gpus) / base if base else gpus / baseline

    def batch(self, nodes: int, gpus: int) -> tuple[int, int] | None:
        """The best local batch and passes a step; None if no batch size is within the limits."""
        goodput, local_batch, passes = self._search(nodes, gpus)
        return (self.limits.capped(local_batch, passes, gpus), passes) if goodput else None

    def table(self, most_gpus: int, node_gpus: int) -> Floats:
        """Goodput by GPU count from 0: in row 0 on one node of `node_gpus`, in row 1 on more.

        A size that cannot be placed so has 0.
        """
        table: Floats = _table(self._terms, most_gpus, node_gpus)
        return table

    def _search(self, nodes: int, gpus: int) -> tuple[float, int, int]:
        key = nodes > 1, gpus
        if key not in self._best:
            self._best[key] = _best_batch(self._terms, *key)
        return self._best[key]


@kernel()
def _best_batch(terms: Floats, spread: bool, gpus: int) -> tuple[float, int, int]:
    gamma, grad_sqr, grad_var = terms[6], terms[7], terms[8]
    initial, largest, min_local, max_local = terms[9], terms[10], terms[11], terms[12]
    pair = 2 if spread else 4
    network = terms[pair] + terms[pair + 1] * max(gpus - 2, TINY) if gpus > 1 else TINY
    network_power = network**gamma
    batch = max(initial, min_local * gpus)
    ratio = (largest / batch) ** (1 / (_CANDIDATES - 1))
    best, best_local, best_passes = 0.0, 0, 0
    last_local = last_passes = 0
    for candidate in range(_CANDIDATES):
        share = (largest if candidate == _CANDIDATES - 1 else batch) / gpus
        batch *= ratio
        passes = math.ceil(share / max_local - TINY)
        if gpus == 1 and share > initial + TINY:
            passes = max(passes, 2)
        local = math.ceil(share / max(passes, 1) - TINY)
        if not min_local <= local <= max_local or (local == last_local and passes == last_passes):
            continue
        last_local, last_passes = local, passes
        compute = terms[0] + terms[1] * local
        noise = grad_var * initial / (gpus * passes * local) + grad_sqr
        useful = initial * ((grad_var + grad_sqr) / noise if noise > 0 else 1.0)
        accumulation = (passes - 1) * compute
        # Powers are slow to compute, so first bound a step by the longer of its two parts.
        if useful > best * (accumulation + max(compute, network)):
            goodput = useful / (accumulation + (compute**gamma + network_power) ** (1 / gamma))
            if goodput > best:
                best, best_local, best_passes = goodput, local, passes
    return best, best_local, best_passes


@kernel()
def _table(terms: Floats, most_gpus: int, node_gpus: int) -> Floats:
    table = np.zeros((2, most_gpus + 1))
    for gpus in range(1, most_gpus + 1):
        for row in range(2):
            if gpus > 1 if row else gpus <= node_gpus:
                table[row, gpus] = _best_batch(terms, row == 1, gpus)[0]
    return table
