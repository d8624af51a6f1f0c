"""The six schedulers that MetaNet chooses among: each is a network and a search."""

from collections.abc import Callable

from numpy.random import Generator

from emulator.policies.shared import searches
from emulator.policies.shared.base import Choice
from emulator.policies.shared.networks import (
    CostNetwork,
    Forecaster,
    GraphAttention,
    Lstm,
    PredictedScore,
    SelfAttention,
)
from emulator.policies.shared.situation import Situation
from emulator.support.models import Model

ENVIRONMENT = "emulator/MetaNet-v0"

NETWORK_OF = {
    "gobi": "cost",
    "gosh": "cautious",
    "ga": "cost",
    "graf": "graph",
    "decision-nn": "attention",
    "aco-lstm": "lstm",
}
SCHEDULERS = tuple(NETWORK_OF)
"""In the order of the selector's outputs, and of the environment's actions."""
FORECASTERS: dict[str, Callable[[Model, str], Forecaster]] = {
    "graph": GraphAttention,
    "attention": SelfAttention,
    "lstm": Lstm,
}

Scheduler = Callable[[Situation, Generator], Choice]


def cost_network(model: Model, name: str) -> CostNetwork:
    return CostNetwork(model, name, cautious=name == "cautious")


def load_scheduler(model: Model, name: str) -> Scheduler:
    network = NETWORK_OF[name]
    if network in FORECASTERS:
        forecaster = FORECASTERS[network](model, network)
        search = searches.forage if name == "aco-lstm" else searches.climb
        return lambda situation, random: search(
            situation, searches.forecast_score(situation, forecaster(situation.states())), random
        )
    costs = cost_network(model, network)

    def schedule(situation: Situation, random: Generator) -> Choice:
        score = PredictedScore(costs, situation)
        if name == "ga":
            return searches.evolve(situation, score, random)
        return searches.descend(situation, score, random, curvature=name == "gosh")

    return schedule
