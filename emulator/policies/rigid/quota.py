"""Quotas as guarantees: what a tenant has lent, it gets back."""

import math
from collections import Counter

from emulator.cluster.shape import units
from emulator.policies import Decision, JobView, Plan, View
from emulator.policies.indexes import amounts
from emulator.policies.ordering import by_submission, start_skipping
from emulator.policies.rigid.base import RigidPolicy


class Claims:
    """How each tenant stands to its quota, with what this round has changed."""

    def __init__(self, view: View) -> None:
        self._held = view.tenant_use.held
        self._changes: Counter[str] = Counter()

    @staticmethod
    def size(job: JobView) -> int:
        asked = tuple((0, name, role.requested) for name, role in job.roles.items())
        return sum(amounts(job.shape, asked).get(r, 0) for r in job.fields.get("quota", ()))

    def headroom(self, job: JobView) -> float:
        """What is left of the quota of the job's tenant; NaN, which fails any test, with none."""
        for resource, quota in job.fields.get("quota", {}).items():
            return units(quota) - self._held[job.tenant][resource] - self._changes[job.tenant]
        return math.nan

    def entitles(self, job: JobView) -> bool:
        """A tenant that began the round above its quota gains nothing by losing a job in it."""
        change = self._changes[job.tenant]
        return 0 < self.size(job) <= self.headroom(job) + min(change, 0)

    def count(self, job: JobView, sign: int) -> None:
        self._changes[job.tenant] += sign * self.size(job)


def _has_quota(job: JobView) -> bool:
    return "quota" in job.fields


class Quota(RigidPolicy):
    """Jobs within their tenant's quota go first, and preempt those that borrow."""

    kinds = {"rigid"}
    observe = False

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        self._start_entitled(view, plan)
        for job in [job for job, placement in plan.booked.items() if not placement]:
            plan.place(job, self.placer)  # there may be room for it elsewhere
        start_skipping(view, plan, by_submission, self.placer)
        return plan.decision()

    def _start_entitled(self, view: View, plan: Plan) -> None:
        claims, walk = Claims(view), view.waiting_by(by_submission, per_tenant=True).walk()
        lanes = walk.all & walk.groups(_has_quota).of(True)
        while head := walk.peek(lanes):
            _, _, job, lane = head
            walk.next(lanes)
            if not claims.entitles(job):
                lanes ^= 1 << lane
            elif plan.place(job, self.placer) or self._reclaim(view, plan, claims, job):
                claims.count(job, 1)
            else:
                lanes ^= walk.shapes.no_smaller(lanes, job.shape)

    def _reclaim(self, view: View, plan: Plan, claims: Claims, job: JobView) -> bool:
        """Stop borrowers, the latest first, until the job fits. Leave them be if it never does."""
        stopped, placed = [], False
        for other in reversed(view.running):
            if plan.placement(other) and claims.headroom(other) < 0 < claims.size(other):
                plan.release(other)
                claims.count(other, -1)
                stopped.append(other)
                if placed := plan.place(job, self.placer):
                    break
        for other in reversed(stopped):
            if plan.keep(other):
                claims.count(other, 1)
        return placed
