"""Gavel (Narayanan et al., OSDI 2020) on elastic jobs, as Sia's evaluation has it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Policy, PolicyOptions, View
from emulator.policies.elastic.pieces import jobs_in_row_order
from emulator.policies.elastic.typed_pools import Holding, TypedPools
from emulator.policies.gavel.shares import Floats, Problem, SolverFailed, max_sum
from emulator.support.data import Data

Gpu = tuple[int, int]
"""A node, and a number among its GPUs of one type."""


class SiaGavel(Policy):
    """Requested sizes take turns on the types of GPU, for the greatest sum of steps a second."""

    class Options(PolicyOptions):
        round: float = setting(360.0, "Decisions come at the end of each such round", "s", ge=1)
        time_limit: float = setting(
            60.0, "The wall time for one linear programme, after which shares are equal", "s", gt=0
        )

    kinds = {"elastic"}
    resizes = False
    triggers = {"slot"}
    oracle = True
    fixed_sizes = True

    def start(self) -> None:
        self._received: dict[str, list[float]] = {}
        """By job and type: half a round, and each round that it was given."""
        self._totals: list[float] = []
        """The same, summed over every job that there has been."""
        self._gpus: dict[str, list[Gpu]] = {}

    def decide(self, view: View) -> Decision:
        for job in view.finished:
            self._received.pop(job.id, None)
        plan, length = view.plan(), self.options.round
        if not view.now or view.now // length == (view.now - view.slot) // length:
            return plan.decision()
        jobs, counters = jobs_in_row_order(view), None
        pools = TypedPools(plan, jobs)
        for job in jobs:
            if "by_gpu_type" in job.fields and not job.truth["rates"] and not job.attained:
                plan.reject(job)  # it would fit only across types
        capacity = np.array([pools.total(name) for name in pools.free], float)
        rates = {job: _rates(job, list(pools.free)) * (job.gpus <= capacity) for job in jobs}
        able = [job for job in jobs if rates[job].any()]
        chosen: dict[JobView, int] = {}
        if able:
            gpus = np.array([job.gpus for job in able])
            table = np.array([rates[job] for job in able])
            problem = Problem(table, gpus, capacity, self.options.time_limit)
            try:
                shares = max_sum(problem).shares.round(5)
            except SolverFailed:
                shares, counters = problem.equal_shares(), {"solver_fallbacks": 1.0}
            chosen = self._choose(able, shares, capacity)
        pools.give(jobs, self._place(pools, chosen))
        decision = plan.decision()
        decision.counters = counters
        return decision

    def _choose(self, jobs: list[JobView], shares: Floats, capacity: Floats) -> dict[JobView, int]:
        """Pairs of a job and a type go by share over the part of the type's time received."""
        length, types = self.options.round, len(capacity)
        self._totals = self._totals or [0.0] * types
        for job in jobs:
            if job.id not in self._received:
                self._received[job.id] = [length / 2] * types
                self._totals = [total + length / 2 for total in self._totals]
        received = np.array([self._received[job.id] for job in jobs])
        priorities = shares / (received / np.array(self._totals))
        chosen, free = dict[JobView, int](), capacity.tolist()
        for pair in np.lexsort((-shares.T.ravel(), -priorities.T.ravel())).tolist():
            gpu_type, job = pair // len(jobs), jobs[pair % len(jobs)]
            if job not in chosen and job.gpus <= free[gpu_type]:
                chosen[job] = gpu_type
                free[gpu_type] -= job.gpus
                self._received[job.id][gpu_type] += length
                self._totals[gpu_type] += length
        return chosen

    def _place(self, pools: TypedPools, chosen: dict[JobView, int]) -> dict[JobView, Holding]:
        """Larger jobs first. A job keeps its GPUs if all are free, or takes the lowest free."""
        before, self._gpus, holdings = self._gpus, {}, {}
        for index, (name, pool) in enumerate(pools.free.items()):
            free = dict.fromkeys((node, gpu) for node, gpus in pool.items() for gpu in range(gpus))
            jobs = [job for job, gpu_type in chosen.items() if gpu_type == index]
            for size in sorted({int(job.gpus) for job in jobs}, reverse=True):
                keeping = {
                    job: before[job.id]
                    for job in jobs
                    if job.gpus == size and job.id in before and job in pools.held
                    if pools.held[job].gpu_type == name and free.keys() >= set(before[job.id])
                }
                for job in [*keeping, *(j for j in jobs if j.gpus == size and j not in keeping)]:
                    gpus = self._gpus[job.id] = keeping.get(job) or list(free)[:size]
                    for gpu in gpus:
                        del free[gpu]
                    holdings[job] = Holding(name, dict(Counter(node for node, _ in gpus)))
        return holdings

    def snapshot(self) -> Data:
        return {"received": self._received, "totals": self._totals, "gpus": self._gpus}

    def restore(self, state: Data) -> None:
        self._received, self._totals = state["received"], state["totals"]
        self._gpus = {job: [(node, n) for node, n in gpus] for job, gpus in state["gpus"].items()}


def _rates(job: JobView, types: Sequence[str]) -> Floats:
    """Steps a second at its request, packed."""
    if "by_gpu_type" in job.fields:
        return np.array([job.truth["rates"].get(name, 0.0) for name in types])
    times = job.truth["step_times"]
    return np.array([1 / times[min(int(job.gpus), len(times)) - 1]])
