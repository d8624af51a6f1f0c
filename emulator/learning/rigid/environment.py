"""An environment for rigid jobs, from a generator or any trace."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from emulator.config.fields import Origin, setting
from emulator.config.loading import Overrides, ParamsSource
from emulator.config.schema import Params
from emulator.config.validation import validate
from emulator.engine.workload import Workload
from emulator.learning.environment import EmulatorEnv
from emulator.learning.rigid.agent import AgentOptions, AgentPolicy, Round, observation_size
from emulator.protocol import JobSpec
from emulator.runtime.setup import Setup
from emulator.support.archive import Array
from emulator.support.data import Data
from emulator.support.streams import stream

_HOUR = 3600
_TIMES = ("submit", "eligible", "cancel", "recorded_start")
"""The fields of a job that are on the run's clock."""


class RigidSettings(AgentOptions):
    episode_jobs: int | None = setting(
        None, "An episode replays so many consecutive jobs of a trace, from a seeded start", ge=1
    )


class RigidEnv(EmulatorEnv):
    """An episode's rewards add up to minus the hours that its jobs wait."""

    def __init__(
        self,
        params: ParamsSource | Params = "demo",
        overrides: Overrides = None,
        *,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.settings = given = validate(RigidSettings, settings, Origin("emulator/Rigid-v0"))
        policy = f"{AgentPolicy.__module__}:{AgentPolicy.__name__}"
        super().__init__(
            params, overrides, policy, given.model_dump(exclude={"episode_jobs"}), render_mode
        )
        self._listed: tuple[Workload | None, list[JobSpec]] = None, []
        """The latest workload and its jobs, since most episodes come from one and the same."""
        self.action_space = spaces.Discrete(given.window + 1)
        self.observation_space = spaces.Box(0, 1, (observation_size(given.window),), np.float32)

    def episode(self, params: Params) -> Setup:
        setup, count = super().episode(params), self.settings.episode_jobs
        if count is None or count >= setup.workload.count or not setup.workload.trace_hash:
            return setup
        if self._listed[0] is not setup.workload:
            self._listed = setup.workload, list(setup.workload.jobs())
        trace = self._listed[1]
        first = stream(params.seed, "episode").randrange(len(trace) - count + 1)
        return replace(setup, workload=_stretch(trace[first : first + count]))

    def begin(self) -> None:
        self._round = Round(self.view, self.settings)
        self._waited = 0.0
        self._reach_a_choice()

    def observe(self) -> Array:
        return self._round.observation()

    def observe_cut_short(self) -> Array:
        return Round(self.view, self.settings).observation()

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


def _stretch(jobs: list[JobSpec]) -> Workload:
    """The jobs with the first at time 0. None waits for a job that is not among them."""
    start, ids, moved = jobs[0]["submit"], {job["id"] for job in jobs}, []
    for job in jobs:
        spec: Data = dict(job)
        spec |= {field: spec[field] - start for field in _TIMES if field in spec}
        if after := [name for name in spec.pop("after", ()) if name in ids]:
            spec["after"] = after
        moved.append(cast(JobSpec, spec))
    return Workload.of(moved)
