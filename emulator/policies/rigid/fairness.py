"""Policies that order tenants rather than jobs."""

import math
from collections import Counter
from collections.abc import Callable

from emulator.cluster.placers import Placer
from emulator.config.fields import setting
from emulator.policies import Decision, Plan, View
from emulator.policies.fit_filter import FilteredPlacer
from emulator.policies.indexes import amounts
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


def start_by_tenant(
    view: View, plan: Plan, placer: Placer, shares: PlannedShares, rank: Callable[[str], float]
) -> None:
    """Start the earliest job that fits of the tenant that ranks lowest, until none fits."""
    waiting = view.waiting_by(by_submission, per_tenant=True)
    filtered = FilteredPlacer(plan, placer)
    for job in waiting.scan(filtered.may_fit, lambda job: rank(job.tenant)):
        if filtered.place(job):
            shares.grant(job.tenant, amounts(job.shape, plan.placement(job)))


class DominantResourceFairness(RigidPolicy):
    """The tenant with the smallest dominant share goes first (Ghodsi et al., NSDI 2011)."""

    observe = False

    def decide(self, view: View) -> Decision:
        plan, shares = view.plan(), PlannedShares(view)
        start_by_tenant(view, plan, self.placer, shares, shares.__getitem__)
        return plan.decision()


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
        start_by_tenant(view, plan, self.placer, shares, lambda tenant: self._past_use(tenant, now))
        for tenant in shares.granted:
            self._note(tenant, shares[tenant], now)
        return plan.decision()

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
