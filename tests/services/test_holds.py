"""Dependencies, eligible times and quotas, which hold under any policy."""

from random import Random

import pytest

from emulator import Emulation
from tests.helpers import (
    FAULTS,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    emulate,
    finished_jobs,
    rigid,
)
from tests.traces.samples import write

NEW_POLICIES = ("priority", "priority-backfill", "quota", "recorded")
QUOTAS = {"quotas.tenants": {"x": 2, "y": 2}}


def starts(specs, overrides=None):
    return {name: job["started"] for name, job in finished_jobs(emulate(specs, overrides)).items()}


def test_a_job_waits_for_all_that_it_comes_after_and_blocks_nobody():
    specs = [
        rigid("last", 0, 1, 5, after=["a", "later"]),
        rigid("a", 0, 1, 10),
        rigid("free", 1, 1, 5),
        rigid("later", 20, 1, 10, after=["a"]),
    ]
    jobs = finished_jobs(emulate(specs))
    assert {name: job["started"] for name, job in jobs.items()} == {
        "a": 0,
        "free": 1,
        "later": 20,
        "last": 30,
    }
    assert (jobs["last"]["eligible"], jobs["last"]["wait"]) == (30, 30)
    assert jobs["last"]["after"] == "a|later"


def test_a_rejection_passes_down_a_long_chain():
    chain = [rigid(f"j{n}", 0, 1, 1, after=[f"j{n - 1}"]) for n in range(1, 2000)]
    jobs = finished_jobs(emulate([*chain, rigid("j0", 1, 9, 1), rigid("k", 2, 1, 1, after=["j5"])]))
    assert {job["status"] for job in jobs.values()} == {"rejected"}
    assert jobs["k"]["reason"] == "it comes after j5, which did not complete"


def test_no_job_starts_before_it_is_eligible_however_long_that_takes():
    specs = [rigid("held", 0, 4, 5, eligible=1e5), rigid("free", 1, 4, 5)]
    assert starts(specs) == {"held": 1e5, "free": 1}


def test_without_borrowing_a_quota_is_a_cap():
    specs = [rigid(name, 0, 2, 10, tenant="x") for name in "ab"] + [rigid("c", 0, 3, 1, tenant="x")]
    run = emulate(specs, {**QUOTAS, "quotas.borrow": False})
    jobs = finished_jobs(run)
    assert (jobs["b"]["started"], jobs["b"]["quota_wait"], jobs["a"]["quota_wait"]) == (10, 10, 0)
    assert jobs["c"]["reason"] == "needs 3 gpu; its tenant's quota allows 2"
    assert run.summary["quotas"] == {"held": 1, "borrowed": 0}


def test_a_tenant_borrows_what_is_idle_but_not_ahead_of_its_owner():
    specs = [rigid(name, 0, 2, 10 + n, tenant="x") for n, name in enumerate("abcd")]
    found = starts([*specs, rigid("own", 5, 2, 100, tenant="y")], QUOTAS)
    assert found == {"a": 0, "b": 0, "own": 10, "c": 11, "d": 23}


def test_borrowing_may_be_limited_and_others_may_have_a_default():
    specs = [rigid(name, 0, 1, 10, tenant="z") for name in "abc"]
    assert starts(specs, {"quotas.default": 1, "quotas.borrow_limit": 1})["c"] == 10
    assert starts(specs, {**QUOTAS, "quotas.borrow": False})["c"] == 0


def test_the_quota_policy_takes_back_from_the_latest_borrower():
    specs = [rigid(name, 0, 1, 100, tenant="x") for name in "abcd"]
    specs += [rigid("own", 5, 1, 10, tenant="y"), rigid("over", 6, 2, 10, tenant="y")]
    jobs = finished_jobs(emulate(specs, {**QUOTAS, "scheduler.policy": "quota"}))
    assert [jobs[name]["finished"] for name in ("own", "over", *"abcd")] == [
        *(15, 25),
        *(100, 100, 110, 120),
    ]


def busy_trace(seed, count=60):
    """Every feature at once, on four nodes."""
    random, rows, time = Random(seed), [], 0
    for number in range(count):
        time += random.randrange(400)
        after = f"j{random.randrange(number)}" if number and random.random() < 0.3 else ""
        rows.append(
            f"j{number},{time},{random.choice((0, 0.3, 0.6, 1, 2, 6))},{random.randint(1, 8)},"
            f"{random.randint(1, 3000)},{random.choice('xyz')},{random.randrange(3)},{after},"
            f"{random.choice(('', time + 200))},{time + random.randrange(900)},"
            f"{random.choice(('', '', 'fast'))},{random.choice(('', '', '2'))}\n"
        )
    header = "id,submit,gpus,cpus,duration,tenant,priority,after,eligible,recorded_start,gpu_types"
    groups = [{"nodes": 2, "gpu": 4, "gpu_type": "Fast"}, {"nodes": 2, "gpu": 1}]
    return {
        "workload": {"trace": str(write(f"{header},max_nodes\n{''.join(rows)}").resolve())},
        "cluster": {"cpu": 16, "groups": groups, "gpu_speeds": {"fast": 2}},
        "quotas": {"tenants": {"x": 3, "y": 4}, "borrow_limit": 3},
    }


@pytest.mark.parametrize("policy", [*NEW_POLICIES, "backfill", "srtf"])
def test_holds_are_kept_through_faults_and_restores(policy):
    params, overrides = busy_trace(policy), {**FAULTS, "scheduler.policy": policy}
    run = Emulation(params, overrides)
    assert assert_sound(run)["completed"] == 60
    jobs = {job["id"]: job for job in run.records.jobs}
    for spec in run.setup.workload.jobs():
        earliest = [spec.get("eligible", 0), *(jobs[n]["finished"] for n in spec.get("after", ()))]
        assert jobs[spec["id"]]["started"] >= jobs[spec["id"]]["eligible"] >= max(earliest)
    for job in jobs.values():
        claims = [other for other in jobs.values() if other["tenant"] == job["tenant"] == "x"]
        assert (
            sum(c["gpus"] for c in claims if c["eligible"] <= job["eligible"] < c["finished"])
            < 6.01
        )
    assert_restores(Emulation(params, overrides))


@pytest.mark.parametrize("policy", NEW_POLICIES)
def test_results_are_the_same_everywhere(policy):
    assert_same_everywhere(busy_trace(1, 25), {}, policy)
