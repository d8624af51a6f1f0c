"""What each of Gavel's policies wants the shares to achieve."""

import numpy as np

from emulator.policies import JobView
from emulator.policies.gavel import shares
from emulator.policies.gavel.rounds import Gavel
from emulator.policies.gavel.shares import Floats, Problem

_LEAST_LEFT = 1.0
"""The seconds that a job is taken to need once it has outrun its estimate."""


class GavelFifo(Gavel):
    """In order of arrival, each job gets the fastest type of GPU that has room."""

    fills_spare_gpus = False

    def shares(self, problem: Problem, jobs: list[JobView], now: float) -> Floats:
        if not self.options.agnostic:
            by_name = np.argsort(np.argsort([name.lower() for name in self.types]))
            return shares.fifo(problem, problem.rates * (1 - 1e-12 * by_name))
        # A job keeps the type that it has, and a new one draws a type. So the former go first.
        held = np.array([self.accounts[job.id].shares for job in jobs])
        order = np.argsort(~held.any(axis=1), kind="stable")
        drawn = np.array([[self.random.random() for _ in self.types] for _ in jobs])
        in_turn = problem._replace(rates=problem.rates[order], gpus=problem.gpus[order])
        found: Floats = shares.fifo(in_turn, (held + drawn)[order])[np.argsort(order)]
        return found


class GavelMaxMin(Gavel):
    """Max-min fairness in the jobs' rates, weighted by their priority where it is above 0."""

    def shares(self, problem: Problem, jobs: list[JobView], now: float) -> Floats:
        weights = np.array([job.priority if job.priority > 0 else 1.0 for job in jobs])
        return shares.max_min(problem, weights).shares


class GavelMakespan(Gavel):
    """Finishes the last of the active jobs as soon as can be."""

    fill_estimates = True

    def shares(self, problem: Problem, jobs: list[JobView], now: float) -> Floats:
        return shares.makespan(problem, _work_left(jobs)).shares


class GavelFinishTime(Gavel):
    """Keeps the worst ratio of a job's JCT to that on an equal share as low as can be."""

    fill_estimates = True

    def shares(self, problem: Problem, jobs: list[JobView], now: float) -> Floats:
        ages = np.array([now - job.submitted for job in jobs])
        alone = np.array([self.accounts[job.id].time_alone for job in jobs])
        return shares.finish_time(problem, _work_left(jobs), ages, alone).shares


def _work_left(jobs: list[JobView]) -> Floats:
    return np.array([max((job.estimate or 0) - job.progress, _LEAST_LEFT) for job in jobs])
