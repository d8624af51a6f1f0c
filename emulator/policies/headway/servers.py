"""Sharing the cluster among parameter-server jobs."""

import math
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from emulator.cluster.shape import UNIT
from emulator.policies import JobView, Plan, View
from emulator.policies.headway.marginal_value import Outlook, after_restart, marginal_values
from emulator.policies.headway.options import HeadwayOptions
from emulator.policies.headway.size_frontier import SizeFrontier, SizeFrontiers
from emulator.policies.ps.budget import Budget
from emulator.policies.ps.epochs import EpochEstimates
from emulator.policies.ps.measurements import Size, family, measured_by, size_of
from emulator.support.data import Data

_NOTHING = (0, 0)
_INERTIA = 0.002
"""The gain below which a job stays as it is, even when a restart is free."""


class Offer(NamedTuple):
    share: float
    value: float
    size: Size


class ServerSharing:
    def __init__(self, options: HeadwayOptions) -> None:
        self._options = options
        self._frontiers = SizeFrontiers(options.optimism)
        self._epochs = EpochEstimates()

    def read(self, view: View) -> None:
        self._frontiers.read(view)
        self._epochs.read(view)

    def snapshot(self) -> Data:
        return {"menus": self._frontiers.snapshot(), "epochs": self._epochs.snapshot()}

    def restore(self, state: Data) -> None:
        self._frontiers.restore(state["menus"])
        self._epochs.restore(state["epochs"])

    def allocate(
        self, view: View, plan: Plan, jobs: list[JobView], others: list[JobView], log: list[Data]
    ) -> None:
        """`others` are the elastic jobs: they keep their share of GPUs, but may have to move."""
        budget = Budget(view)
        if others:
            with_gpus = sum(bool(job.roles["worker"].gpu) for job in jobs)
            gpus = budget.totals["gpu"] // UNIT
            budget.left["gpu"] = -(-gpus * with_gpus // (with_gpus + len(others))) * UNIT
        offers = self._offers(view, jobs, budget, log)
        chosen = _auction(offers, budget)
        for job in jobs:
            on_up_nodes = all(view.nodes[node].up for node, _, _ in job.placement)
            if job not in chosen or chosen[job].size != size_of(job) or not on_up_nodes:
                plan.release(job)
            elif job.observed["probe"]:
                # After a takeover, a job may still be a probe that the earlier scheduler started.
                plan.set(job, probe=False)
        for job in sorted(chosen, key=lambda job: -chosen[job].value / (chosen[job].share or 1)):
            if chosen[job].size == _NOTHING or plan.placement(job):
                continue
            if _place(plan, job, chosen[job].size):
                continue
            for other in others:
                plan.release(other)
            smaller = [each for each in offers[job][1:] if each.share <= chosen[job].share]
            for offer in sorted(smaller, key=lambda each: -each.value):
                if (offer.size == size_of(job) and plan.keep(job)) or _place(plan, job, offer.size):
                    break

    def next_measurement(self, view: View, plan: Plan, jobs: list[JobView]) -> float | None:
        """When the first size that is being tried out will have been measured."""
        times = []
        for job in jobs:
            placement = plan.placement(job)
            ps = sum(count for _, role, count in placement if role == "ps")
            size = ps, sum(count for _, _, count in placement) - ps
            if placement and size not in self._frontiers.book.points.get(family(job), ()):
                times.append(measured_by(job, view, placement != job.placement))
        return min((time for time in times if time > view.now), default=None)

    def _offers(
        self, view: View, jobs: list[JobView], budget: Budget, log: list[Data]
    ) -> dict[JobView, list[Offer]]:
        """For each job, nothing and then its sizes, by rising share."""
        left = {job: self._epochs.left(job, log) for job in jobs}
        # One job of a family tries out sizes for all: the one that has longest to profit.
        scouts = {family(job): job for job in sorted(jobs, key=left.__getitem__)}
        frontiers: dict[JobView, SizeFrontier] = {}
        outlooks = []
        for job in jobs:
            frontier = frontiers[job] = self._frontiers.of(job, budget, scouts[family(job)] is job)
            likely = self._frontiers.of(job, budget, False)
            if frontier.sizes and likely.sizes:
                total = left[job] + max(job.progress, 0.0)
                outlooks.append(Outlook(job, likely.speeds, likely.shares, left[job], total))

        offers, horizon = {}, self._options.horizon
        unit_values = marginal_values(outlooks, view.now, self._options)
        for (job, *_), unit_value in zip(outlooks, unit_values, strict=True):
            frontier, present = frontiers[job], size_of(job)
            delay = job.restart_delay if job.placement else 0.0
            values = unit_value * after_restart(frontier.speeds, left[job], delay, horizon)
            own = list(map(Offer, frontier.shares.tolist(), values.tolist(), frontier.sizes))
            if speed := frontier.everywhere.get(present):
                own = [offer for offer in own if offer.size != present]
                stay = unit_value * speed * (1 + _INERTIA)
                own.append(Offer(budget.dominant_share(job, present), stay, present))
            offers[job] = [Offer(0.0, 0.0, _NOTHING), *sorted(own)]
        return offers


def _auction(offers: dict[JobView, list[Offer]], budget: Budget) -> dict[JobView, Offer]:
    """Again and again, the affordable upgrade with the most gain for its share, however large."""
    chosen = {job: own[0] for job, own in offers.items()}

    def bid(job: JobView, check: bool) -> tuple[float, int, Offer, JobView]:
        now, best, steepest = chosen[job], chosen[job], 0.0
        for offer in offers[job]:
            if offer.value > now.value:
                extra = offer.share - now.share
                slope = (offer.value - now.value) / extra if extra > 0 else math.inf
                if slope > steepest and (not check or budget.affords(job, _step(now, offer))):
                    best, steepest = offer, slope
        return -steepest, job.order, best, job

    bids = [bid(job, False) for job in offers]
    heapify(bids)
    while bids and bids[0][0] < 0:
        _, _, offer, job = heappop(bids)
        if afforded := budget.spend(job, _step(chosen[job], offer)):
            chosen[job] = offer
        heappush(bids, bid(job, not afforded))
    return chosen


def _step(before: Offer, after: Offer) -> Size:
    return after.size[0] - before.size[0], after.size[1] - before.size[1]


def _place(plan: Plan, job: JobView, size: Size) -> bool:
    return plan.place(job, counts={"ps": size[0], "worker": size[1]})
