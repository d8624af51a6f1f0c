"""The learned policies for shared tasks, after MetaNet (Tuli, Casale and Jennings, 2022)."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

import numpy as np

from emulator.config.fields import FilePath, setting
from emulator.policies import Decision, Policy, PolicyOptions, View
from emulator.policies.shared.base import HostPolicy, as_decision
from emulator.policies.shared.networks import Selector
from emulator.policies.shared.portfolio import ENVIRONMENT, SCHEDULERS, load_scheduler
from emulator.policies.shared.situation import RecentSlots, Situation
from emulator.support.data import Data
from emulator.support.models import Model

SHIPPED_MODEL = Path(__file__).with_name("metanet.npz")


class ModelOptions(PolicyOptions):
    model: FilePath | None = setting(None, "A file from `emulator train`, in place of the shipped")


class MetaNetOptions(ModelOptions):
    price: float | None = setting(
        None, "The cost of scoring one placement; left out, shared.effort_price", ge=0, le=1e6
    )


class WatchfulPolicy(Policy):
    """Looks at the hosts in every interval, and places all waiting tasks at once."""

    kinds = HostPolicy.kinds
    triggers = {"slot", *HostPolicy.triggers}

    def start(self) -> None:
        self.history = RecentSlots()

    def decide(self, view: View) -> Decision:
        situation = self.history.situation(view)
        return self.place(situation) if situation.tasks and situation.hosts else Decision()

    @abstractmethod
    def place(self, situation: Situation) -> Decision:
        """Called with at least one waiting task and one open host."""

    def generator(self) -> np.random.Generator:
        """A new one for each round, so that `random` holds all the state."""
        return np.random.default_rng(self.random.getrandbits(64))

    def snapshot(self) -> Data:
        return self.history.snapshot()

    def restore(self, state: Data) -> None:
        self.history.restore(state)


class LearnedPolicy(WatchfulPolicy):
    Options: ClassVar[type[PolicyOptions]] = ModelOptions
    schedulers: ClassVar[tuple[str, ...]]

    def start(self) -> None:
        super().start()
        self.model = Model.load(self.options.model or SHIPPED_MODEL, environment=ENVIRONMENT)
        self._schedulers = {name: load_scheduler(self.model, name) for name in self.schedulers}

    def place(self, situation: Situation) -> Decision:
        return self.place_with(self.schedulers[0], situation)

    def place_with(self, scheduler: str, situation: Situation) -> Decision:
        choice = self._schedulers[scheduler](situation, self.generator())
        return as_decision(situation.tasks, situation.hosts, choice)


class Gobi(LearnedPolicy):
    """Place tasks by gradient descent through a learned cost."""

    schedulers = ("gobi",)


class Gosh(LearnedPolicy):
    """Place tasks by second-order descent through a learned cost plus its deviation."""

    schedulers = ("gosh",)


class Genetic(LearnedPolicy):
    """Place tasks by a genetic search on a learned cost."""

    schedulers = ("ga",)


class Graf(LearnedPolicy):
    """Place tasks by local search on a graph-attention forecast of the hosts' load."""

    schedulers = ("graf",)


class DecisionNN(LearnedPolicy):
    """Place tasks by local search on a self-attention forecast of the hosts' load."""

    schedulers = ("decision-nn",)


class AcoLstm(LearnedPolicy):
    """Place tasks by an ant colony on an LSTM's forecast of the hosts' load."""

    schedulers = ("aco-lstm",)


class MetaNet(LearnedPolicy):
    """Hand each batch to the learned scheduler with the least predicted cost plus priced effort."""

    Options = MetaNetOptions
    schedulers = SCHEDULERS

    def start(self) -> None:
        super().start()
        self._selector = Selector(self.model, len(SCHEDULERS))

    def place(self, situation: Situation) -> Decision:
        costs, efforts = self._selector(situation.selector_inputs())
        price = self.options.price
        if price is None:
            price = situation.hosts[0].effort_price
        priced = costs + price * efforts
        chosen = SCHEDULERS[priced.argmin()]
        decision = self.place_with(chosen, situation)
        assert decision.counters is not None
        entry = {
            "event": "scheduler chosen",
            "scheduler": chosen,
            "tasks": len(situation.tasks),
            "effort": decision.counters["effort"],
            "predicted": dict(zip(SCHEDULERS, priced.round(5).tolist(), strict=True)),
        }
        decision.log = [entry]
        decision.counters[f"chose_{chosen.replace('-', '_')}"] = 1
        return decision
