"""MetaNet's choice of scheduler as a Gymnasium environment."""

import numpy as np
from gymnasium import spaces

from emulator.config.loading import Overrides, ParamsSource
from emulator.config.schema import Params
from emulator.jobs.shared.params import SharedParams
from emulator.learning.environment import EmulatorEnv
from emulator.learning.metanet.forks import cost_so_far
from emulator.policies import Decision
from emulator.policies.shared.learned import MetaNet
from emulator.policies.shared.portfolio import SCHEDULERS
from emulator.policies.shared.situation import SELECTOR_INPUTS, SELECTOR_LIMIT, Situation
from emulator.support.archive import Array


class MetaNetEnv(EmulatorEnv):
    """A step hands the waiting tasks to one of `SCHEDULERS`.

    Its reward is minus the cost up to the next step, and minus the effort at
    `shared.effort_price`. So an episode's return is −`intervals` × `priced_cost`.
    """

    def __init__(
        self,
        params: ParamsSource | Params = "metanet",
        overrides: Overrides = None,
        model: str | None = None,
        *,
        render_mode: str | None = None,
    ) -> None:
        """`model` holds the schedulers' networks; by default it is the shipped one."""
        options = {"model": str(model)} if model else {}
        super().__init__(params, overrides, "metanet", options, render_mode)
        self.observation_space = spaces.Box(0, SELECTOR_LIMIT, (SELECTOR_INPUTS,), np.float32)
        self.action_space = spaces.Discrete(len(SCHEDULERS))
        self._price = self.params.section(SharedParams).effort_price

    def begin(self) -> None:
        policy = self.emulation.policy
        assert isinstance(policy, MetaNet)
        self._policy, self._charged = policy, 0.0
        self._skip_to_a_choice()

    def observe(self) -> Array:
        return self._situation.selector_inputs().astype(np.float32)

    def observe_cut_short(self) -> Array:
        if (final := Situation(self.view)).hosts:  # The inputs describe the hosts that are up.
            self._situation = final
            return self.observe()
        return np.zeros(SELECTOR_INPUTS, np.float32)

    def act(self, action: int) -> float:
        self.advance(self._policy.place_with(SCHEDULERS[action], self._situation))
        self._skip_to_a_choice()
        effort = self.emulation.world.counters["effort"]
        before, self._charged = self._charged, cost_so_far(self.emulation) + self._price * effort
        return before - self._charged

    def _skip_to_a_choice(self) -> None:
        while not self.over:
            self._situation = self._policy.history.situation(self.view)
            if self._situation.tasks and self._situation.hosts:
                return
            self.advance(Decision())
