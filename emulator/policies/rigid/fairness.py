"""Policies that order tenants rather than jobs."""

import math
import struct
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from operator import attrgetter

from emulator.cluster.placers import Placer
from emulator.config.fields import setting
from emulator.policies import Decision, Plan, View
from emulator.policies.candidates import Candidates
from emulator.policies.indexes import amounts
from emulator.policies.lane_index import Head, LaneIndex
from emulator.policies.ordering import by_submission
from emulator.policies.rigid.base import RigidOptions, RigidPolicy
from emulator.support.data import Data


class PlannedShares(dict[str, float]):
    """Each tenant's dominant share, with what this round has granted."""

    def __init__(self, view: View) -> None:
        self._use = view.tenant_use
        self.granted: dict[str, Counter[str]] = {}

    def __missing__(self, tenant: str) -> float:
        share = self[tenant] = self._use.dominant_share(self._use.held[tenant])
        return share

    def grant(self, tenant: str, granted: dict[str, int]) -> None:
        held = self.granted.setdefault(tenant, self._use.held[tenant].copy())
        held.update(granted)
        self[tenant] = self._use.dominant_share(held)


class TenantQueue:
    """The waiting jobs by a rank of their tenant, then by submission.

    A tenant's `floor` is a whole number that orders it as its rank does. Each lane keeps the
    latest that was worked out, which may since have risen, so that few tenants need looking at.
    """

    def __init__(self, view: View, floor: Callable[[str], int], basis: Hashable) -> None:
        """The floors that are kept hold for as long as `basis` stays the same."""
        self.walk = view.waiting_by(by_submission, per_tenant=True).walk()
        self.floors = self.walk.column(_unknown_floor, basis)
        self.lanes_of = self.walk.groups(_tenant).of
        self._floor = floor

    def forget(self, tenant: str) -> None:
        """Its floor may have fallen."""
        self.floors.change(self.lanes_of(tenant), 0)

    def first(self, among: int) -> Head | None:
        """The earliest job in these lanes of the tenants with the lowest floor."""
        among &= self.walk.all
        while among:
            kept, lanes = self.floors.least(among)
            head = self.walk.first(lanes)
            assert head is not None
            if (floor := self._floor(head[2].tenant)) == kept:
                return head
            self.floors.change(self.lanes_of(head[2].tenant), floor)
        return None


_tenant = attrgetter("tenant")


def _unknown_floor(lane: Hashable) -> int:
    return 0


def start_by_tenant(
    walk: LaneIndex,
    plan: Plan,
    placer: Placer,
    shares: PlannedShares,
    first: Callable[[int], Head | None],
) -> None:
    """Start the job that comes `first` in the lanes whose jobs may fit, until none does."""
    candidates = Candidates(walk, plan, placer)
    while head := first(candidates.lanes):
        _, _, job, lane = head
        if candidates.place(job):
            shares.grant(job.tenant, amounts(job.shape, plan.placement(job)))
            walk.step(lane, head)


class DominantResourceFairness(RigidPolicy):
    """The tenant with the smallest dominant share goes first (Ghodsi et al., NSDI 2011)."""

    observe = False

    def decide(self, view: View) -> Decision:
        plan, shares, lowered = view.plan(), PlannedShares(view), view.tenant_use.lowered
        totals = tuple([pool.total for pool in view.ledger.pools.values()])
        queue = TenantQueue(view, lambda tenant: _as_ordered_int(shares[tenant]), totals)
        while lowered:
            queue.forget(lowered.pop())
        start_by_tenant(queue.walk, plan, self.placer, shares, queue.first)
        lowered.update(shares.granted)  # in case the decision is refused
        return plan.decision()


def _as_ordered_int(share: float) -> int:
    """The bits of floats that are not negative are in the same order as the floats."""
    return int.from_bytes(struct.pack(">d", share))


class FairShareOptions(RigidOptions):
    half_life: float = setting(7 * 86400.0, "How soon past use counts half as much", "s", gt=0)


class FairShare(RigidPolicy):
    """The tenant with the least decayed past use goes first."""

    Options = FairShareOptions
    observe = False
    only_when_waiting = False  # it must hear of each change of use when it happens
    stateless = False

    def start(self) -> None:
        super().start()
        self._decay: float = math.log(2) / self.options.half_life
        self._history: dict[str, list[float]] = {}
        """Per tenant: its decayed use, when that was counted, and its dominant share since."""

    def decide(self, view: View) -> Decision:
        plan, shares, now = view.plan(), PlannedShares(view), view.now
        for tenant in view.tenant_use.changed:
            self._note(tenant, shares[tenant], now)
        view.tenant_use.changed.clear()
        queue = TenantQueue(view, lambda name: self._floor(self._past_use(name, now), now), self)
        start_by_tenant(queue.walk, plan, self.placer, shares, partial(self._first, queue, now))
        for tenant in shares.granted:
            self._note(tenant, shares[tenant], now)
        return plan.decision()

    def _floor(self, use: float, now: float) -> int:
        """The logarithm of what a use was worth at time 0, which time never lowers."""
        return int((math.log(use) + 750 + self._decay * now) * 2**20) if use > 0 else 0

    def _first(self, queue: TenantQueue, now: float, among: int) -> Head | None:
        """Floors are rounded, so the uses themselves decide between tenants that are close."""
        if (best := queue.first(among)) is None:
            return None
        least = self._past_use(best[2].tenant, now)
        rounding = 1e-12 * min(now, 1 / self._decay)
        close = among & ~queue.floors.above(self._floor(least + rounding, now) + 2)
        while (head := queue.walk.first(close)) and (least or head < best):
            tenant = head[2].tenant
            close &= ~queue.lanes_of(tenant)
            least, best = min((least, best), (self._past_use(tenant, now), head))
        return best

    def _past_use(self, tenant: str, now: float) -> float:
        """The integral of share(t) * exp(-decay * (now - t)) up to now."""
        use, at, share = self._history.get(tenant, (0.0, now, 0.0))
        faded = -math.expm1(-self._decay * (now - at))
        return use * (1 - faded) + share * faded / self._decay

    def _note(self, tenant: str, share: float, now: float) -> None:
        if share != self._history.get(tenant, (0.0, now, 0.0))[2]:
            self._history[tenant] = [self._past_use(tenant, now), now, share]

    def snapshot(self) -> Data:
        return {"history": self._history}

    def restore(self, state: Data) -> None:
        self._history = state["history"]
