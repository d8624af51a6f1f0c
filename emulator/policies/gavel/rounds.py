"""Gavel's rounds, which bring the time that jobs get on each type close to their shares."""

import math
from abc import abstractmethod
from dataclasses import astuple, dataclass, replace
from typing import ClassVar

import numpy as np

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import UP
from emulator.cluster.placers import PLACERS
from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Plan, Policy, PolicyOptions, View
from emulator.policies.gavel.shares import Floats, Problem, SolverFailed
from emulator.policies.gpu_types import TypePlacer, gpus_by_type, present_type, put_on_type
from emulator.policies.rigid.base import RigidOptions
from emulator.support.data import Data

_LEAST_GPUS = 1e-3
"""What a job with no GPUs counts as, so that it has a share like any other."""


class GavelOptions(RigidOptions):
    agnostic: bool = setting(False, "Take all types of GPU to be alike, as Gavel's baselines do")
    round: float = setting(360.0, "How long the jobs of a round run", "s", ge=1)
    solve_interval: float = setting(
        1920.0, "The least time between two solves; a new job waits for the next", "s", ge=0
    )
    time_limit: float = setting(
        60.0, "The wall time for one linear programme, after which shares are equal", "s", gt=0
    )


@dataclass
class Account:
    """One job's dealings with each type, in the order of the cluster's types."""

    rates: list[float]
    """0 on a type that could not hold it."""
    shares: list[float]
    received: list[float]
    """Seconds run since the last solve."""
    deficits: list[float]
    """Seconds that earlier solves promised and it did not get."""
    solved: bool = False
    """Whether a solve has seen it."""
    time_alone: float = 0.0
    """What its progress up to the last solve would have taken on an equal share."""
    progress: float = 0.0
    equal_rate: float = 0.0
    """Its rate on an equal share. This and `progress` are as of the last solve."""


class Gavel(Policy):
    """A subclass says what the shares are."""

    Options: ClassVar[type[PolicyOptions]] = GavelOptions
    kinds = {"rigid"}
    fixed_sizes = True
    resizes = False
    fills_spare_gpus: ClassVar[bool] = True
    """Whether a job may run on a type of which it has no share."""

    @abstractmethod
    def shares(self, problem: Problem, jobs: list[JobView], now: float) -> Floats:
        """By job and type. It may raise `SolverFailed`."""

    def start(self) -> None:
        self.types: list[str] = []
        self.accounts: dict[str, Account] = {}
        self._placer = TypePlacer(PLACERS[self.options.placement])
        self._empty: Ledger | None = None
        self._running: dict[str, int] = {}
        """The jobs of this round, each with the index of its type."""
        self._round_start = 0.0
        self._solved_at: float | None = None
        self._capacity: list[int] = []
        self._stale = False
        """Whether jobs or nodes have come or gone since the last solve."""

    def decide(self, view: View) -> Decision:
        plan, counters = view.plan(), dict[str, float]()
        jobs = self._admit(view, plan)
        round_end = self._round_start + self.options.round
        if view.now < round_end and any(job.placement for job in jobs if job.id in self._running):
            return plan.decision(round_end)
        for name, index in self._running.items():
            if name in self.accounts:
                self.accounts[name].received[index] += view.now - self._round_start
        self._round_start = view.now
        present = {job: present_type(view.ledger, job) for job in jobs if job.placement}
        up = gpus_by_type(node for node in view.nodes if node.up)
        if "gpu" not in view.ledger.resources:  # the cluster does not limit them
            up = {"": math.ceil(sum(job.gpus for job in jobs))}
        capacity = [up.get(name, 0) for name in self.types]
        self._stale |= capacity != self._capacity
        self._capacity = capacity
        # As in Gavel, a solve at time 0 does not hold up the next.
        waited = not self._solved_at or view.now - self._solved_at >= self.options.solve_interval
        if self._stale and waited:
            self._solve(jobs, view.now, counters)
        self._running = self._choose(plan, jobs, present)
        if self._stale and not self._running:  # no use in waiting with the whole cluster idle
            self._solve(jobs, view.now, counters)
            self._running = self._choose(plan, jobs, present)
        decision = plan.decision(view.now + self.options.round if self._running else None)
        decision.counters = counters or None
        return decision

    def _admit(self, view: View, plan: Plan) -> list[JobView]:
        """Open accounts for new jobs, and end those that no one type could hold."""
        if self._empty is None:
            self.types = list(gpus_by_type(view.nodes)) or [""]
            self._empty = Ledger([replace(node, health=UP) for node in view.nodes])
        for job in view.finished:
            self.accounts.pop(job.id, None)
            self._stale = True
        for job in view.jobs:
            if job.id in self.accounts:
                continue
            declared = job.fields.get("rates", {})
            rates = [
                float(declared.get(name, 1)) if self._placer.find(self._empty, job, name) else 0.0
                for name in self.types
            ]
            if any(rates):
                nothing = [0.0] * len(rates)
                self.accounts[job.id] = Account(rates, nothing[:], nothing[:], nothing[:])
                self._stale = True
            elif job.placed_at is None and not job.attained and not job.progress:
                plan.reject(job)
            else:
                plan.kill(job)  # an earlier scheduler spread it over several types
        return [job for job in view.jobs if job.id in self.accounts]

    def _solve(self, jobs: list[JobView], now: float, counters: dict[str, float]) -> None:
        elapsed = now - (now if self._solved_at is None else self._solved_at)
        capacity, able = np.array(self._capacity, float), []
        for job in jobs:
            own = self.accounts[job.id]
            for index, share in enumerate(own.shares):
                own.deficits[index] += share * elapsed - own.received[index]
            if own.equal_rate:
                own.time_alone += (job.progress - own.progress) / own.equal_rate
            own.progress, own.solved = job.progress, True
            own.received = [0.0] * len(capacity)
            if (rates := np.where(capacity >= job.gpus, own.rates, 0.0)).any():
                able.append((job, rates))
            else:
                own.shares = [0.0] * len(capacity)
        self._solved_at, self._stale = now, False
        if not able:
            return
        jobs, rates = [job for job, _ in able], np.array([rates for _, rates in able])
        if self.options.agnostic:
            rates = (rates > 0) * rates.max(axis=1, keepdims=True)
        gpus = np.array([max(job.gpus, _LEAST_GPUS) for job in jobs])
        problem = Problem(rates, gpus, np.maximum(capacity, _LEAST_GPUS), self.options.time_limit)
        try:
            shares = self.shares(problem, jobs, now)
        except SolverFailed:
            shares = problem.equal_shares() * (rates > 0)
            counters["solver_fallbacks"] = 1
        if self.options.agnostic and self.fills_spare_gpus:
            # Between types that look alike the solver's pick is arbitrary, yet the same each time.
            usable = problem.capacity * (rates > 0)
            shares = usable * (shares.sum(axis=1) / usable.sum(axis=1))[:, None]
        equal_rates = problem.mean_rates(problem.equal_shares()).tolist()
        for job, own_shares, rate in zip(jobs, shares.tolist(), equal_rates, strict=True):
            self.accounts[job.id].shares, self.accounts[job.id].equal_rate = own_shares, rate

    def _choose(
        self, plan: Plan, jobs: list[JobView], present: dict[JobView, str | None]
    ) -> dict[str, int]:
        """Fill the types one after another, and place the jobs."""
        for job in jobs:
            plan.release(job)
        chosen: dict[str, int] = {}
        for index in self._filling_order(jobs):
            name, free, picked = self.types[index], float(self._capacity[index]), []
            for job in self._by_priority(jobs, index):
                if job.id not in chosen and job.gpus <= free + 1e-9:
                    picked.append(job)
                    free -= job.gpus
            moving = []
            for job in picked:
                if present.get(job) == name and plan.keep(job):
                    chosen[job.id] = index
                else:
                    moving.append(job)
            for job in sorted(moving, key=lambda job: -job.gpus):
                if placement := self._placer.find(plan.ledger, job, name):
                    put_on_type(plan, job, placement, name)
                    chosen[job.id] = index
        return chosen

    def _filling_order(self, jobs: list[JobView]) -> list[int]:
        """The fastest type first, or any order if types are taken to be alike."""
        order = list(range(len(self.types)))
        if self.options.agnostic:
            self.random.shuffle(order)
            return order
        rates = [self.accounts[job.id].rates for job in jobs]
        return sorted(order, key=lambda index: -sum(own[index] / max(own) for own in rates))

    def _by_priority(self, jobs: list[JobView], index: int) -> list[JobView]:
        """Share over time received, where each job starts with half a round."""

        def rank(job: JobView) -> tuple[float, float, float]:
            own = self.accounts[job.id]
            share = own.shares[index]
            priority = share / (own.received[index] + self.options.round / 2)
            return -priority, -own.deficits[index], -share

        def wanted(own: Account) -> bool:
            entitled = own.shares[index] > 0 or self.fills_spare_gpus
            return own.solved and own.rates[index] > 0 and entitled

        return sorted((job for job in jobs if wanted(self.accounts[job.id])), key=rank)

    def snapshot(self) -> Data:
        return {
            "accounts": {name: astuple(own) for name, own in self.accounts.items()},
            "running": self._running,
            "times": [self._round_start, self._solved_at],
            "capacity": self._capacity,
            "stale": self._stale,
        }

    def restore(self, state: Data) -> None:
        self.accounts = {name: Account(*own) for name, own in state["accounts"].items()}
        self._round_start, self._solved_at = state["times"]
        self._running, self._capacity = state["running"], state["capacity"]
        self._stale = state["stale"]
