"""A round as a series of choices, the same in training and in a run."""

import math
from itertools import islice
from typing import ClassVar

import numpy as np

from emulator.cluster.placers import PLACERS
from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Policy, PolicyOptions, View
from emulator.policies.rigid.base import RigidOptions
from emulator.support.archive import Array

JOB_FEATURES = ("present", "fits", "share", "estimate", "waited")
CLUSTER_FEATURES = ("used", "backlog", "next_release")
_YEAR_IN_MINUTES = 365 * 24 * 60
_LONG_BACKLOG = 1000


class AgentOptions(RigidOptions):
    window: int = setting(10, "How many of the longest-waiting jobs are in view", ge=1, le=10_000)
    fill_estimates: bool = setting(
        True, "Whether a job's true duration stands in for a missing estimate, as for an oracle"
    )


def observation_size(window: int) -> int:
    return window * len(JOB_FEATURES) + len(CLUSTER_FEATURES)


class Round:
    """Action i starts the i-th waiting job, and the last action waits for the next round."""

    def __init__(self, view: View, options: AgentOptions) -> None:
        self._view, self._window, self._placer = view, options.window, PLACERS[options.placement]
        self._plan = view.plan()
        self._started: list[JobView] = []
        self._look()

    @property
    def waiting(self) -> int:
        return len(self._view.waiting) - len(self._started)

    def decision(self) -> Decision:
        return self._plan.decision()

    def mask(self) -> Array:
        mask = np.zeros(self._window + 1, bool)
        mask[: len(self._fits)] = self._fits
        mask[-1] = not self._idle
        return mask

    def observation(self) -> Array:
        """`JOB_FEATURES` for each place in the window, then `CLUSTER_FEATURES`, all in [0, 1]."""
        view, values = self._view, np.zeros(observation_size(self._window), np.float32)
        pools = {resource: pool for resource, pool in view.ledger.pools.items() if pool.total}
        cells: list[float] = []
        for job, fits in zip(self._jobs, self._fits, strict=True):
            totals = job.shape.totals
            share = max((totals.get(r, 0) / pool.total for r, pool in pools.items()), default=0)
            cells += 1, fits, share, _time(job.estimate or 0), _time(view.now - job.submitted)
        values[: len(cells)] = cells
        left = [job.estimate - job.progress for job in view.running if job.estimate]
        left += [job.estimate for job in self._started if job.estimate]
        values[-len(CLUSTER_FEATURES) :] = (
            max((1 - pool.spare / pool.total for pool in pools.values()), default=0),
            math.log1p(self.waiting - len(self._jobs)) / math.log1p(_LONG_BACKLOG),
            _time(min(left, default=0)),
        )
        return values.clip(0, 1)

    def take(self, action: int) -> None:
        """A masked action waits; if nothing runs, it starts the first job that fits instead."""
        if not (action < len(self._fits) and self._fits[action]):
            if not self._idle:
                self.open = False
                return
            action = self._fits.index(True)
        self._plan.place(self._jobs[action], self._placer)
        self._started.append(self._jobs[action])
        self._look()

    @property
    def _idle(self) -> bool:
        return self.waiting == len(self._view.jobs)

    def _look(self) -> None:
        plan = self._plan
        unplaced = (job for job in self._view.waiting if job not in plan.booked)
        self._jobs = list(islice(unplaced, self._window))
        self._fits = [
            plan.may_fit(job) and plan.find(job, self._placer) is not None for job in self._jobs
        ]
        self.open = any(self._fits)
        """Whether there is still something to choose."""


class AgentPolicy(Policy):
    """Runs an agent of `emulator/Rigid-v0`: override `choose`."""

    Options: ClassVar[type[PolicyOptions]] = AgentOptions
    kinds = {"rigid"}
    only_when_waiting = True
    stateless = True

    def start(self) -> None:
        self.fill_estimates = self.options.fill_estimates

    def choose(self, observation: Array, mask: Array) -> int:
        """By default, the first job that fits."""
        return int(mask.argmax())

    def decide(self, view: View) -> Decision:
        choices = Round(view, self.options)
        while choices.open:
            choices.take(self.choose(choices.observation(), choices.mask()))
        return choices.decision()


def _time(seconds: float) -> float:
    """On a log scale, on which a year is 1."""
    return math.log1p(max(0, seconds) / 60) / math.log1p(_YEAR_IN_MINUTES)
