"""Sampling the actor, with DL2's job-aware rules overriding it for some of a slot's jobs."""

import numpy as np

from emulator.policies.dl2.requests import ACTIONS, STOP
from emulator.policies.ps.slot_plan import PAIR, PS, WORKER
from emulator.support.archive import Array

NO_RULE = -1
_LONGEST_STRIDE = 8


class Explorer:
    """Chooses the actions of one slot."""

    def __init__(self, random: np.random.Generator, explored: Array, largest: int) -> None:
        """Half of the `explored` jobs follow the rules. `largest` is any job's most tasks."""
        self._random, self._explored, self._largest = random, explored, largest
        self._most_ps_per_worker = random.integers(3, 8)
        self._strides = {
            int(job): (int(random.integers(STOP)), int(random.integers(_LONGEST_STRIDE)) + 1, False)
            for job in np.flatnonzero(explored)
            if random.random() < 0.5
        }
        self._forced: list[Array] = []

    @property
    def forced(self) -> Array:
        """For each action so far, whether a rule chose it."""
        return np.concatenate(self._forced)

    def __call__(self, scores: Array, jobs: Array, ps: Array, workers: Array) -> Array:
        actions: Array = (scores + self._random.gumbel(size=(len(jobs), ACTIONS))).argmax(axis=1)
        forced = np.zeros(len(jobs), bool)
        for row in np.flatnonzero(self._explored[jobs]):
            if jobs[row] in self._strides:
                action = self._stride(jobs[row], actions[row])
            else:
                action = self.rule(ps[row], workers[row])
            if action != NO_RULE and scores[row, action] > -np.inf:
                actions[row], forced[row] = action, True
        self._forced.append(forced)
        return actions

    def _stride(self, job: int, chosen: int) -> int:
        """Where the job would stop, it first repeats one action, to cross a dip in its speed."""
        action, left, begun = self._strides[job]
        if not left or not (begun or chosen == STOP):
            return NO_RULE
        self._strides[job] = action, left - 1, True
        return action

    def rule(self, ps: int, workers: int) -> int:
        """What would mend a job whose size looks poor, half of the time."""
        fires, which, imbalance = self._random.random(3)
        if fires < 0.5:
            if ps > self._most_ps_per_worker * workers:
                return PAIR if which < 0.5 else WORKER
            if 2 * workers >= ps:
                return PS if which < 0.99 else PAIR
            if self._largest // (ps + workers) > 3 + int(3 * imbalance):
                return PAIR if which < 0.5 else WORKER
        return NO_RULE
