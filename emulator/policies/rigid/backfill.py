"""EASY backfilling (Lifka, 1995)."""

import heapq
import math
from collections.abc import Iterable

from emulator.cluster.ledger import Ledger
from emulator.cluster.placers import find_placement
from emulator.cluster.shape import UNIT, Placement
from emulator.policies import Decision, JobView, Plan, View
from emulator.policies.indexes import Key
from emulator.policies.ordering import by_priority, by_submission, start_until_blocked
from emulator.policies.rigid.base import RigidPolicy


class Backfill(RigidPolicy):
    """Submission order; later jobs may start if they do not delay the first blocked one (EASY)."""

    kinds = {"rigid"}
    fill_estimates = True
    order: Key = staticmethod(by_submission)

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        self._start_delay = view.start_delay
        blocked = start_until_blocked(plan, self._queue(view), self.placer)
        if blocked is not None:
            self._backfill(view, plan, blocked)
        return plan.decision()

    def _queue(self, view: View) -> Iterable[JobView]:
        return view.waiting

    def _backfill(self, view: View, plan: Plan, blocked: JobView) -> None:
        waiting, shortest = view.waiting_by(self.order), view.waiting_by(self._time_needed)
        if not any(plan.may_fit(lane[0][2]) for lane in waiting.lanes.values()):
            return
        starting = sorted(
            (view.now + self._time_needed(job), job.order, job) for job in plan.booked
        )
        reservation = Reservation(
            plan, blocked, view.now, heapq.merge(view.running_by(self._expected_end), starting)
        )

        def hopeful(job: JobView) -> bool:
            soonest_end = view.now + shortest.first_in_lane(job)[0]
            return plan.may_fit(job) and (
                soonest_end <= reservation.time or reservation.spares(job)
            )

        for job in waiting.scan(hopeful):
            if job is blocked or job in plan.booked:
                continue
            if view.now + self._time_needed(job) <= reservation.time:
                plan.place(job, self.placer)
            elif reservation.spares(job):
                placement = plan.find(job, self.placer)
                if placement and reservation.make_way(job, placement):
                    plan.assign(job, placement)

    def _delay(self, job: JobView) -> float:
        started_before = job.restarts if job.placement else job.restarts or job.attained
        return job.restart_delay if started_before else self._start_delay

    def _time_needed(self, job: JobView) -> float:
        """From placing a waiting job until its estimate runs out."""
        return self._delay(job) + max(0.0, (job.estimate or 0.0) - job.observed["progress"][0])

    def _expected_end(self, job: JobView) -> float:
        done, at, rate = job.observed["progress"]
        left = (job.estimate or 0.0) - done
        return float(at + left / rate if rate else (job.placed_at or 0.0) + self._delay(job) + left)


class PriorityBackfill(Backfill):
    """Highest priority first, with EASY backfilling: the nearest to Slurm's default scheduler."""

    order = staticmethod(by_priority)

    def _queue(self, view: View) -> Iterable[JobView]:
        return (job for _, _, job in view.waiting_by(by_priority))


class Reservation:
    """The earliest time at which the blocked job fits by the estimates, and what is spare then."""

    def __init__(
        self, plan: Plan, job: JobView, now: float, ends: Iterable[tuple[float, int, JobView]]
    ) -> None:
        self._job = job
        self.time = math.inf
        pools, needed = plan.ledger.pools, job.shape.totals
        self._spare = {r: pool.spare - needed.get(r, 0) for r, pool in pools.items()}
        # When any free unit will do for the job, totals say all; otherwise nodes matter.
        needs = [need for role in job.roles.values() for need in role.needs]
        any_unit = job.shape.plain and [amount for _, amount in needs] == [UNIT]
        by_totals = any_unit and needs[0][0] == "gpu" and not plan.ledger.devices
        self._future: Ledger | None = None
        if not by_totals or not all(plan.ledger.up):
            self._future = plan.ledger.copy()
        for end, _, ending in ends:
            if end > self.time:
                break
            for resource, amount in ending.shape.totals.items():
                self._spare[resource] += amount
            if self._future:
                self._future.give(ending.id, ending.shape, plan.placement(ending))
            if self.time == math.inf and self._fits():
                self.time = max(end, now)

    def spares(self, job: JobView) -> bool:
        """A quick test, false only when the job would certainly delay the reservation."""
        if self._future is None:
            return all(self._spare[r] >= amount for r, amount in job.shape.totals.items())
        shapes, pools = (self._job.shape, job.shape), self._future.pools
        if self.time == math.inf:
            return False
        for resource, amount in job.shape.totals.items():
            if resource == "gpu" and (shapes[0].shares_gpus or shapes[1].shares_gpus):
                continue  # what is spare leaves out the gaps on shared devices
            if pools[resource].spare < amount + shapes[0].totals.get(resource, 0):
                return False
        return True

    def make_way(self, job: JobView, placement: Placement) -> bool:
        """Let a job hold a placement beyond the reserved time, unless that would delay it."""
        if self._future is None:
            for resource, amount in job.shape.totals.items():
                self._spare[resource] -= -(-amount // UNIT) * UNIT if resource == "gpu" else amount
            return True
        self._future.take(job.id, job.shape, placement)
        if not (fits := self._fits()):
            self._future.give(job.id, job.shape, placement)
        return fits

    def _fits(self) -> bool:
        if self._future:
            return find_placement(self._future, self._job.shape) is not None
        return self._spare["gpu"] >= 0
