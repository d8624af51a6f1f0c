"""The redundancy decision as a Gymnasium environment."""

from itertools import count

import numpy as np
from gymnasium import spaces

from emulator.config.loading import Overrides, ParamsSource
from emulator.config.schema import Params
from emulator.learning.environment import EmulatorEnv
from emulator.learning.redundancy.experience import finished_slowdowns
from emulator.learning.redundancy.scales import workload_scales
from emulator.policies.redundant.mappers import Mapper
from emulator.policies.redundant.states import STATES, Head
from emulator.support.archive import Array
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt

_LARGEST = 1e30


class RedundancyEnv(EmulatorEnv):
    """A step launches the job at the head of the queue, with the action's number of extra tasks.

    Its reward is minus the slowdowns of the jobs that finish before the next step.
    `info["slowdowns"]` lists those as `(the step that launched the job, slowdown)`.
    """

    _head: Head

    def __init__(
        self,
        params: ParamsSource | Params = "redundancy",
        overrides: Overrides = None,
        state_size: int = 2,
        max_extra: int = 5,
        mapper: str = "spreading",
        *,
        render_mode: str | None = None,
    ) -> None:
        if state_size not in STATES:
            raise InputError(f"state_size should be from 1 to 6, not {excerpt(state_size)}")
        if not isinstance(max_extra, int) or max_extra < 0:
            raise InputError(f"max_extra should be a whole number from 0, not {excerpt(max_extra)}")
        super().__init__(params, overrides, "redundancy", {"mapper": mapper}, render_mode)
        self.setup.new_policy()  # checks the mapper's name
        self.state_size, self.max_extra, self._mapper_name = state_size, max_extra, mapper
        self.scales = workload_scales(self.setup)
        names = STATES[state_size]
        low = [-_LARGEST if name.startswith("z_") else 0 for name in names]
        high = [1 if name in ("mean", "std", "min", "max") else _LARGEST for name in names]
        self.observation_space = spaces.Box(np.array(low, np.float32), np.array(high, np.float32))
        self.action_space = spaces.Discrete(max_extra + 1)

    def begin(self) -> None:
        self._mapper = Mapper(self.view.ledger, self._mapper_name)
        self._steps = count()
        self._launched: dict[str, int] = {}
        """The step that launched each running job that is reported on."""
        self._slowdowns: list[tuple[int, float]] = []
        self._open_plan()
        self._find_head()

    def observe(self) -> Array:
        state = self._head.state(self.state_size, self.scales)
        return np.clip(state, -_LARGEST, _LARGEST).astype(np.float32)

    def observe_cut_short(self) -> Array:
        """With an empty queue, the latest job stands in for the next, on the nodes as they are."""
        view = self.view
        job = next(iter(view.waiting), self._head.job)
        mapper = Mapper(view.ledger, self._mapper_name)
        self._head = Head(view, view.plan(), job, mapper, self.max_extra)
        return self.observe()

    def allowed(self) -> Array:
        return np.arange(self.max_extra + 1) <= self._head.spare

    def act(self, action: int) -> float:
        """A masked action launches as many tasks as fit."""
        step, job = next(self._steps), self._head.job
        if job.order < self.emulation.setup.workload.count:
            self._launched[job.id] = step
        self._head.launch(action)
        self._slowdowns = []
        self._find_head()
        return -float(sum(slowdown for _, slowdown in self._slowdowns))

    def info(self) -> Data:
        return {"slowdowns": self._slowdowns}

    def _open_plan(self) -> None:
        self._plan, self._queue = self.view.plan(), iter(self.view.waiting)

    def _find_head(self) -> None:
        """Run until the job at the head of the queue fits, or to the end."""
        while True:
            if (job := next(self._queue, None)) is not None:
                self._head = Head(self.view, self._plan, job, self._mapper, self.max_extra)
                if self._head.spare >= 0:
                    return
            self.emulation.records.clear()
            self.advance(self._plan.decision())
            self._credit()
            if self.over:
                return
            self._open_plan()

    def _credit(self) -> None:
        for name, slowdown in finished_slowdowns(self.emulation, None if self.over else self.view):
            if name in self._launched:
                self._slowdowns.append((self._launched.pop(name), slowdown))
