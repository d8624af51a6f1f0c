"""How well a model's networks predict runs that they were not trained on."""

from collections.abc import Sequence

import numpy as np

from emulator.learning.metanet.samples import Samples
from emulator.policies.shared.networks import CostNetwork
from emulator.policies.shared.portfolio import FORECASTERS, cost_network
from emulator.support.archive import Array
from emulator.support.models import Model

_TINY = 1e-12


def accuracy(model: Model, network: str, runs: Sequence[Samples]) -> dict[str, float]:
    """Figures for one network. `error` is the one that a checkpoint is chosen by."""
    if network in FORECASTERS:
        forecaster = FORECASTERS[network](model, network)
        return _of_forecasts([forecaster(run.states) for run in runs], runs)
    return _of_costs(cost_network(model, network), runs)


def _of_costs(network: CostNetwork, runs: Sequence[Samples]) -> dict[str, float]:
    inputs, outcomes, weights = (np.concatenate([run[part] for run in runs]) for part in range(3))
    mean, deviation = network.costs(network.dense(inputs), weights)
    cost = weights[:, 0] + (weights[:, 1:] * outcomes).sum(axis=1)
    crowding = np.maximum(1, inputs[:, 3])

    def unexplained(factor: Array | float) -> float:
        spread = max(float(np.var(cost * factor)), _TINY)
        return float(np.mean(((mean - cost) * factor) ** 2)) / spread

    figures = {"error": unexplained(1.0), "r2": 1 - unexplained(crowding)}
    if network.cautious:
        figures["coverage"] = float(np.mean(np.abs(mean - cost) <= 2 * deviation))
    return figures


def _of_forecasts(forecasts: Sequence[Array], runs: Sequence[Samples]) -> dict[str, float]:
    def error(guesses: Sequence[Array]) -> float:
        """The root mean square, over the hosts that had tasks."""
        pairs = zip(guesses, runs, strict=True)
        errors = np.concatenate([(guess - run.surviving).ravel() for guess, run in pairs])
        known = errors[~np.isnan(errors)]
        return float(np.sqrt(np.mean(known**2))) if len(known) else 0.0

    # Persistence says either that every task stays, or that the last round's share repeats.
    all_stay = [np.ones_like(run.surviving) for run in runs]
    repeats = [
        np.nan_to_num(np.vstack([ones[:1], run.surviving[:-1]]), nan=1.0)
        for ones, run in zip(all_stay, runs, strict=True)
    ]
    persistence = max(min(error(all_stay), error(repeats)), _TINY)
    return {"error": error(forecasts), "error_over_persistence": error(forecasts) / persistence}
