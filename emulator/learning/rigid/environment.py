"""An environment for rigid jobs, from a generator or any trace."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from emulator.config.fields import Origin, setting
from emulator.config.loading import Overrides, ParamsSource
from emulator.config.schema import Params
from emulator.config.validation import validate
from emulator.engine.workload import Workload
from emulator.learning.environment import EmulatorEnv
from emulator.learning.rigid.agent import AgentOptions, AgentPolicy, Round, observation_size
from emulator.runtime.setup import Setup
from emulator.support.archive import Array
from emulator.support.streams import stream

_HOUR = 3600


class RigidSettings(AgentOptions):
    episode_jobs: int | None = setting(
        None, "An episode replays so many consecutive jobs of a trace, from a seeded start", ge=1
    )


class RigidEnv(EmulatorEnv):
    """An episode's rewards add up to minus the hours that its jobs wait."""

    def __init__(
        self, params: ParamsSource | Params = "demo", overrides: Overrides = None, **settings: Any
    ) -> None:
        self.settings = given = validate(RigidSettings, settings, Origin("emulator/Rigid-v0"))
        policy = f"{AgentPolicy.__module__}:{AgentPolicy.__name__}"
        super().__init__(params, overrides, policy, given.model_dump(exclude={"episode_jobs"}))
        in_stretches = given.episode_jobs and self.params.workload.trace is not None
        self._trace = list(self.setup.workload.jobs()) if in_stretches else []
        self.action_space = spaces.Discrete(given.window + 1)
        self.observation_space = spaces.Box(0, 1, (observation_size(given.window),), np.float32)

    def episode(self, params: Params) -> Setup:
        setup, count = super().episode(params), self.settings.episode_jobs
        if count is None or count >= len(self._trace):
            return setup
        first = stream(params.seed, "episode").randrange(len(self._trace) - count + 1)
        jobs, start = self._trace[first : first + count], self._trace[first]["submit"]
        stretch = Workload.of([{**job, "submit": job["submit"] - start} for job in jobs])
        return replace(setup, workload=stretch)

    def begin(self) -> None:
        self._round = Round(self.view, self.settings)
        self._waited = 0.0
        self._reach_a_choice()

    def observe(self) -> Array:
        return self._round.observation()

    def allowed(self) -> Array:
        return self._round.mask()

    def act(self, action: int) -> float:
        self._round.take(action)
        self._reach_a_choice()
        waited, self._waited = self._waited, 0.0
        return -waited / _HOUR

    def _reach_a_choice(self) -> None:
        while not self._round.open and not self.over:
            began, waiting = self.view.now, self._round.waiting
            self.emulation.records.slots.clear()
            self.advance(self._round.decision())
            self._waited += waiting * (self.emulation.world.now - began)
            if not self.over:
                self._round = Round(self.view, self.settings)
