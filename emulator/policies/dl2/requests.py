"""What each job asks for in a slot, as one network that all jobs share decides it.

A job starts with one pair and takes DL2's actions (a worker, a server, a pair) until it stops.
Its choices depend on no other job's, so all jobs take their n-th action in one batch.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from emulator.policies.ps.slot_plan import PAIR, PS, WORKER, SlotPlan, remaining_fraction
from emulator.support.archive import Array

STOP = 3
ACTIONS = 4
ADDED_PS = np.array([0, 1, 1, 0])
ADDED_WORKERS = np.array([1, 0, 1, 0])
_OF_SIZE, _OF_JOB = 5, 4
_TYPICAL_TASKS = 8
_LEAST = -1e30
"""Even a score that overflows must beat a masked one."""

Chooser = Callable[[Array, Array, Array, Array], Array]
"""From masked scores, and each row's job, servers and workers, to an action for each row."""


def feature_count(models: Sequence[str]) -> int:
    return _OF_SIZE + _OF_JOB + len(models)


class Steps(NamedTuple):
    """A row an action. Each job's rows are in the order in which it took them."""

    jobs: Array
    features: Array
    scores: Array
    """Minus infinity where an action is masked."""
    actions: Array


class JobFeatures:
    """The network's inputs for the jobs of a plan, at any size."""

    def __init__(self, plan: SlotPlan, models: Sequence[str], most_tasks: int) -> None:
        count = len(plan.jobs)
        self.limits = np.minimum(plan.limits, most_tasks)
        amounts = np.array([[demand.amounts for demand in each] for each in plan.demands], float)
        self.shares = amounts / np.array(plan.totals, float)
        """For each job and sort of grant, its share of each of the cluster's resources."""
        crowding = self.shares[:, PAIR].sum(axis=0).max(initial=1e-9) * _TYPICAL_TASKS
        self._fixed = fixed = np.zeros((count, feature_count(models)), np.float32)
        fixed[:, _OF_SIZE] = min(3.0, max(-2.0, math.log(crowding)))
        fixed[:, _OF_SIZE + 1] = np.arange(count) / count
        self._stuck: list[tuple[int, int, int]] = []
        for index, job in enumerate(plan.jobs):
            row = fixed[index]
            row[_OF_SIZE + 2] = remaining_fraction(job)
            row[_OF_SIZE + 3] = job.roles["worker"].demand.get("gpu", 0) > 0
            if job.fields["model"] in models:
                row[_OF_SIZE + _OF_JOB + models.index(job.fields["model"])] = 1
            if job.observed["speed"] == 0:
                self._stuck.append((index, job.count("ps"), job.count("worker")))

    def hide_models(self, jobs: Array) -> None:
        """Show these jobs as the network will meet a model that it was not trained on."""
        self._fixed[jobs, _OF_SIZE + _OF_JOB :] = 0

    def held(self, jobs: Array, ps: Array, workers: Array) -> Array:
        """Each row's share of each resource."""
        shares = self.shares[jobs]
        held: Array = shares[:, PS] * ps[:, None] + shares[:, WORKER] * workers[:, None]
        return held

    def at(self, jobs: Array, ps: Array, workers: Array) -> Array:
        rows: Array = self._fixed[jobs]
        rows[:, 0], rows[:, 1] = ps / _TYPICAL_TASKS - 1, workers / _TYPICAL_TASKS - 1
        rows[:, 2], rows[:, 3] = 1 / ps, 1 / workers
        dominant = self.held(jobs, ps, workers).max(axis=1, initial=0)
        rows[:, 4] = np.log1p(dominant * len(self._fixed))  # against an equal share
        return rows

    def allowed(self, jobs: Array, ps: Array, workers: Array) -> Array:
        """No role passes its limit, and no job returns to a size at which it stands still."""
        limits = self.limits[jobs, None]
        next_ps, next_workers = ps[:, None] + ADDED_PS, workers[:, None] + ADDED_WORKERS
        allowed: Array = (next_ps <= limits) & (next_workers <= limits)
        for job, stuck_ps, stuck_workers in self._stuck:
            allowed &= (
                (jobs[:, None] != job) | (next_ps != stuck_ps) | (next_workers != stuck_workers)
            )
            allowed[:, STOP] |= ~allowed.any(axis=1)
        return allowed


def best_actions(scores: Array, jobs: Array, ps: Array, workers: Array) -> Array:
    best: Array = scores.argmax(axis=1)
    return best


def request(
    features: JobFeatures, jobs: Array, actor: Callable[[Array], Array], choose: Chooser
) -> Steps:
    """Let each of these jobs act until it stops."""
    ps, workers = np.ones(len(jobs), int), np.ones(len(jobs), int)
    batches = []
    while True:
        rows = features.at(jobs, ps, workers)
        scores = np.where(
            features.allowed(jobs, ps, workers), np.fmax(actor(rows), _LEAST), -np.inf
        )
        actions = choose(scores, jobs, ps, workers)
        batches.append((jobs, rows, scores, actions))
        going = actions != STOP
        if not going.any():
            return Steps(*map(np.concatenate, zip(*batches, strict=True)))
        jobs = jobs[going]
        ps, workers = (ps + ADDED_PS[actions])[going], (workers + ADDED_WORKERS[actions])[going]
