"""The indexes over a long and varied queue choose what a look at every job would."""

import heapq
import math
from random import Random

import pytest

from emulator import Policy, best_fit
from emulator.policies.indexes import amounts
from emulator.policies.ordering import (
    by_attained_service,
    by_duration,
    by_remaining_time,
    start_preempting,
    start_skipping,
    start_until_blocked,
)
from emulator.policies.rigid.backfill import Backfill
from emulator.policies.rigid.fairness import DominantResourceFairness, FairShare, PlannedShares
from emulator.policies.rigid.reservation import reserve
from tests.helpers import assert_restores, emulate, rigid

GROUPS = [{"nodes": 2, "gpu": 4, "gpu_type": "a"}, {"nodes": 1, "gpu": 8, "gpu_type": "b"}]
CLUSTER = {"cluster": {"cpu": 16, "mem": 80, "groups": GROUPS}}
FAULTS = {"faults.failure_interval": 20_000, "faults.slow_interval": 10_000}
CONSTRAINTS = [{}, {}, {}, {"max_nodes": 1}, {"gpu_types": "b"}, {"exclusive": True}]


def varied_jobs(seed, count=150, tenants=12):
    """They come several times as fast as the cluster serves them, and hardly two are alike."""
    random = Random(seed)
    for n in range(count):
        gpus = random.choice([1, 1, 2, 3, 4, 8, round(random.uniform(0.1, 0.9), 2)])
        duration = random.choice([300, random.randint(1, 2000)])
        yield rigid(
            *(f"j{n}", 20 * n, gpus, duration),
            cpus=math.ceil(gpus) * random.choice([1, 2, 4]),
            mem=math.ceil(gpus) * random.randint(1, 25),
            estimate=duration * random.choice([0.5, 1, 3]),
            tenant=f"t{random.randrange(tenants)}",
            **random.choice(CONSTRAINTS),
        )


def moves(specs, policy, overrides=None, params=CLUSTER):
    emulation = emulate(specs, overrides, params=params, policy=policy)
    emulation.finish()
    return sorted((move.time, move.job, move.placement) for move in emulation.records.allocations)


def serving(start_jobs, key, placer=best_fit):
    class Serving(Policy):
        oracle = fixed_sizes = True
        resizes = False

        def decide(self, view):
            plan = view.plan()
            start_jobs(view, plan, key, placer)
            return plan.decision()

    return Serving


def try_every_job(view, plan, key, placer):
    for job in sorted(view.waiting, key=key):
        plan.place(job, placer)


def only_even_memory(ledger, shape, role, count):
    """A user's placer may turn down a job and take a larger one, until the cluster is idle."""
    if role.demand["mem"] % 2 and ledger.pools["gpu"].used:
        return None
    return best_fit(ledger, shape, role, count)


@pytest.mark.parametrize("placer", [best_fit, only_even_memory])
def test_skipping_passes_over_no_job_that_fits(placer):
    indexed, plain = (serving(f, by_duration, placer) for f in (start_skipping, try_every_job))
    assert moves(varied_jobs(1), indexed, FAULTS) == moves(varied_jobs(1), plain, FAULTS)


def test_the_searches_for_each_job_grow_far_more_slowly_than_the_queue():
    def searches(jobs):
        calls = []

        def counting(*arguments):
            calls.append(1)
            return best_fit(*arguments)

        moves(varied_jobs(2, jobs), serving(start_skipping, by_duration, counting))
        return len(calls) / jobs

    assert searches(800) < 2.5 * searches(100)


@pytest.mark.parametrize("key", [by_remaining_time, by_attained_service, by_duration])
def test_on_one_node_preempting_runs_the_jobs_that_a_pass_in_order_admits(key):
    def start_afresh(view, plan, key, placer):
        for job in view.running:
            plan.release(job)
        for job in sorted(view.jobs, key=key):
            plan.place(job, placer)

    specs = [
        rigid(job["id"], job["submit"], math.ceil(job["gpus"]), job["duration"], mem=job["mem"])
        for job in varied_jobs(3, 80)
    ]
    node = {"cluster": {"nodes": 1, "gpu": 32, "mem": 400}}
    indexed, plain = (serving(start, key) for start in (start_preempting, start_afresh))
    assert moves(specs, indexed, params=node) == moves(specs, plain, params=node)


@pytest.mark.parametrize("key", [by_remaining_time, by_attained_service])
def test_a_trend_orders_running_jobs_as_the_key_itself_does(key):
    overrides = {**FAULTS, "cluster.restart_delay": 15}
    steady, plain = (serving(start_preempting, each) for each in (key, lambda job: key(job)))
    assert moves(varied_jobs(4, 60), steady, overrides) == moves(
        varied_jobs(4, 60), plain, overrides
    )


def start_by_rank(view, plan, shares, rank):
    while fitting := [job for job in view.waiting if not plan.placement(job) and plan.find(job)]:
        job = min(fitting, key=lambda job: rank(job.tenant))
        plan.place(job)
        shares.grant(job.tenant, amounts(job.shape, plan.placement(job)))


class PlainDrf(DominantResourceFairness):
    def decide(self, view):
        plan, shares = view.plan(), PlannedShares(view)
        start_by_rank(view, plan, shares, shares.__getitem__)
        return plan.decision()


class PlainFairShare(FairShare):
    def decide(self, view):
        plan, shares = view.plan(), PlannedShares(view)
        for tenant in view.tenant_use.held:
            self._note(tenant, shares[tenant], view.now)
        start_by_rank(view, plan, shares, lambda tenant: self._past_use(tenant, view.now))
        for tenant in shares.granted:
            self._note(tenant, shares[tenant], view.now)
        return plan.decision()


class PlainBackfill(Backfill):
    def decide(self, view):
        plan, now, self._start_delay = view.plan(), view.now, view.start_delay
        if blocked := start_until_blocked(plan, view.waiting, best_fit):
            starting = sorted((now + self._time_needed(j), j.order, j) for j in plan.booked)
            ends = heapq.merge(view.running_by(self._expected_end), starting)
            reservation = reserve(plan, blocked, now, ends)
            for job in [job for job in view.waiting if job.order > blocked.order]:
                if now + self._time_needed(job) <= reservation.time:
                    plan.place(job)
                else:
                    reservation.start_beside(job, best_fit)
        return plan.decision()


@pytest.mark.parametrize(
    ("policy", "plain", "options"),
    [
        (DominantResourceFairness, PlainDrf, {}),
        (FairShare, PlainFairShare, {}),
        # Past use then fades to exactly 0, which makes ties.
        (FairShare, PlainFairShare, {"half_life": 10}),
        (Backfill, PlainBackfill, {}),
    ],
)
@pytest.mark.parametrize("tenants", [3, 40])
def test_a_policy_chooses_as_it_would_by_trying_every_job(policy, plain, options, tenants):
    specs = list(varied_jobs(tenants, 100, tenants))
    overrides = {**FAULTS, "scheduler.options": options}
    assert moves(specs, policy, overrides) == moves(specs, plain, overrides)


@pytest.mark.parametrize("policy", ["drf", "fair-share", "tiresias"])
def test_a_restored_run_rebuilds_the_indexes_and_goes_on_alike(policy):
    options = {"threshold": 900} if policy == "tiresias" else {}
    overrides = {"scheduler.policy": policy, "scheduler.options": options, "clock.slot": 200}
    assert_restores(emulate(varied_jobs(5, 40), overrides, params=CLUSTER), every=23)
