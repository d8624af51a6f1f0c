"""What every Gymnasium environment shares: seeded runs of the engine, stepped by actions."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from emulator.config.loading import Overrides, ParamsSource
from emulator.config.schema import Params
from emulator.learning.evaluation import with_policy
from emulator.learning.rendering import nodes_image
from emulator.learning.seeds import TRAINING, reseeded
from emulator.policies import Decision, View
from emulator.protocol import ClusterState
from emulator.runtime.emulation import Emulation
from emulator.runtime.setup import Setup, load_params
from emulator.support.archive import Array
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError, excerpt


class EmulatorEnv(gymnasium.Env[Array, Any], ABC):
    """An episode is a run, and `reset(seed=N)` starts the run that has `seed = N`.

    A subclass sets `observation_space` and a discrete `action_space`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}
    emulation: Emulation
    view: View
    """The view of the open round. After the run, that of its last round, or of its truncation."""

    def __init__(
        self,
        params: ParamsSource | Params,
        overrides: Overrides,
        policy: str,
        options: Data | None = None,
        render_mode: str | None = None,
    ) -> None:
        """`policy` and its `options` say when a decision is due and what the view holds.

        It takes the place of the params' policy, and decides only on `advance(None)`.
        """
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(
                f'render_mode should be None or "rgb_array", not {excerpt(render_mode)}'
            )
        self.render_mode = render_mode
        self.params = with_policy(load_params(params, overrides), policy, options or {})
        self.setup = Setup.of(self.params)
        self.over = True
        self._observation: Array | None = None

    @abstractmethod
    def begin(self) -> None:
        """Set up for a new episode. Its first round is open."""

    @abstractmethod
    def observe(self) -> Array:
        """A new array. Like `allowed`, it is not called once the run is over."""

    @abstractmethod
    def act(self, action: int) -> float:
        """Carry out any action, masked or not, and return its reward."""

    def observe_cut_short(self) -> Array:
        """The observation at the time when the run was truncated, which `view` then shows.

        A learner estimates from it what the rest of the run would have been worth.
        """
        return self.observe()

    def allowed(self) -> Array:
        return np.ones(self._actions, dtype=bool)

    def info(self) -> Data:
        """What `step` reports besides the summary."""
        return {}

    def episode(self, params: Params) -> Setup:
        """The inputs of an episode. A trace is read again only if the seed draws from it."""
        if params.workload.trace is None or params.workload.traces or self.setup.workload.window:
            return Setup.of(params)
        return replace(self.setup, params=reseeded(self.setup.params, params.seed))

    def action_masks(self) -> Array:
        """True for each action that makes sense now."""
        return np.ones(self._actions, dtype=bool) if self.over else self.allowed()

    def advance(self, decision: Decision | None) -> None:
        """Answer the open round, and run until the next one or the end."""
        self.emulation.decide(decision)
        self._open_round()

    def reset(self, *, seed: int | None = None, options: Data | None = None) -> tuple[Array, Data]:
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(TRAINING.start, TRAINING.stop))
        self.emulation = Emulation(self.episode(reseeded(self.params, seed)))
        self._open_round()
        if not self.over:
            self.begin()
        if self.over:
            raise InputError(f"{self.params.origin.name}: the run ends before any decision is due")
        self._observation = self.observe()
        return self._observation, {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self.over or self._observation is None:
            raise RunError("no episode is under way; call reset first")
        if not 0 <= action < self._actions:
            raise InputError(f"action {excerpt(action)} is not in {self.action_space}")
        reward = self.act(int(action))
        if not self.over:
            self._observation = self.observe()
            return self._observation, reward, False, False, self.info()
        summary = self.emulation.summary
        assert summary is not None
        cut_short = bool(summary["unfinished"] or summary["not_submitted"])
        info = {**self.info(), "summary": summary}
        if not cut_short:
            return self._observation.copy(), reward, True, False, info
        self.view = self._final_view()
        return self.observe_cut_short(), reward, False, True, info

    def render(self) -> Any:
        """With `render_mode="rgb_array"`, a bar for each node: the use of its scarcest resource."""
        return nodes_image(self.emulation.world.ledger) if self.render_mode else None

    @cached_property
    def _actions(self) -> int:
        assert isinstance(self.action_space, gymnasium.spaces.Discrete)
        return int(self.action_space.n)

    def _final_view(self) -> View:
        """What a scheduler would be told if it attached as the run ends."""
        world, last = self.emulation.world, self.view
        state: ClusterState = {
            "slot": last.slot,
            "start_delay": last.start_delay,
            "max_nodes": last.max_nodes,
            "services": dict(last.services),
            "nodes": world.changes.describe_nodes(range(len(world.nodes))),
            "jobs": world.changes.describe_jobs(job for job in world.jobs.values() if job.visible),
        }
        return View(world.now, state)

    def _open_round(self) -> None:
        view = self.emulation.next_decision()
        self.over = view is None
        if view is not None:
            self.view = view
