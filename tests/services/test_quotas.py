"""Quotas together with jobs that grow, with admission, and with fairness."""

from collections import Counter

import pytest

from emulator import Decision, Emulation, Policy
from tests.helpers import assert_restores, assert_same_everywhere, emulate, finished_jobs, rigid

STRICT = {"quotas.default": 16, "quotas.borrow": False}
GROWING = {"scheduler.policy": "optimus-oracle", "workload.jobs": 3, "clock.until": 6000}


def most_gpus_held(allocations):
    held, most = Counter(), 0
    for record, following in zip(allocations, [*allocations[1:], None], strict=True):
        held[record.job] = record.gpus
        if following is None or following.time > record.time:
            most = max(most, held.total())
    return most


def elastic(name, submit, gpus, tenant=""):
    fields = {"application": "imagenet", "gpus": gpus, "batch_size": "auto", "tenant": tenant}
    return {"id": name, "kind": "elastic", "submit": submit, **fields}


class Greedy(Policy):
    """Asks for `sizes` in every round, on the nodes of the job's number and the next."""

    triggers = {"slot", "arrival"}

    def __init__(self, **sizes):
        self.sizes = sizes

    def decide(self, view):
        return Decision(
            {
                job.id: {"placement": [(job.order, "worker", self.sizes[job.id])]}
                for job in view.jobs
            }
        )


@pytest.mark.parametrize(
    ("quotas", "most"), [(STRICT, 16), ({"quotas.default": 16, "quotas.borrow_limit": 4}, 20)]
)
def test_a_tenant_whose_jobs_grow_stays_within_its_quota(quotas, most):
    free, bound = Emulation("pollux", GROWING), Emulation("pollux", GROWING | quotas)
    free.finish()
    assert bound.finish()["quotas"]["capped"] > 0
    assert (
        most_gpus_held(bound.records.allocations) == most < most_gpus_held(free.records.allocations)
    )


def test_a_grown_job_makes_room_for_its_tenants_next_and_is_not_restarted_otherwise():
    specs = [elastic("a", 0, 2), elastic("b", 650, 5), elastic("other", 650, 1, tenant="x")]
    overrides = {"quotas.default": 8, "quotas.borrow": False, "clock.until": 3000}
    cluster = {"cluster": {"nodes": 3, "gpu": 16}}
    run = emulate(specs, overrides, params=cluster, policy=Greedy(a=16, b=5, other=8))
    run.finish()
    sizes = [(record.time, record.job, record.gpus) for record in run.records.allocations]
    assert sizes == [(0, "a", 8), (650, "a", 3), (650, "b", 5), (650, "other", 8)]


@pytest.mark.parametrize(
    ("params", "overrides", "quota"),
    [
        ("optimus", {"workload.jobs": 4}, {"quotas.default": 3}),
        ("pollux", {"workload.jobs": 4, "scheduler.policy": "afs"}, {"quotas.default": 9}),
    ],
)
def test_cuts_survive_snapshots(params, overrides, quota):
    given = {**overrides, **quota, "quotas.borrow": False, "clock.until": 9000}
    run = Emulation(params, given)
    assert_restores(run)
    assert most_gpus_held(run.records.allocations) == quota["quotas.default"]


def test_an_attached_policy_is_bound_alike():
    assert_same_everywhere("pollux", GROWING | STRICT, "optimus-oracle")


@pytest.mark.parametrize(
    ("overrides", "fields"), [({}, {}), ({"quotas.default": 1e6}, {}), ({}, {"after": []})]
)
def test_admission_counts_simultaneous_arrivals_whatever_they_pass_through(overrides, fields):
    specs = [rigid(name, 0, 4, 10, **fields) for name in "abcde"]
    jobs = finished_jobs(emulate(specs, {"admission.max_waiting": 2, **overrides}))
    assert sorted(name for name, job in jobs.items() if job["status"] == "rejected") == list("cde")


def test_admission_does_not_count_a_job_that_its_quota_really_holds():
    specs = [rigid(name, 0, 4, 10) for name in "abcde"]
    overrides = {"admission.max_waiting": 2, "quotas.default": 4, "quotas.borrow": False}
    assert emulate(specs, overrides).finish()["completed"] == 5


def test_a_quota_that_never_binds_leaves_finish_time_fairness_alone():
    given = {"scheduler.policy": "tiresias", "workload.jobs": 40, "cluster.nodes": 4}
    plain, lenient = (
        Emulation("pollux", given | more).finish() for more in ({}, {"quotas.default": 1e6})
    )
    assert lenient["avg_finish_time_fairness"] == plain["avg_finish_time_fairness"]
