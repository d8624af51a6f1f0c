from pathlib import Path

import pytest

from emulator import Emulation, Policy
from tests import helpers
from tests.helpers import assert_sound, cli, csv_rows, emulate, finished_jobs, rigid, validating


class Resizer(Policy):
    """Takes the cluster to each size at its time, and places what fits."""

    triggers = {"slot", "arrival", "completion", "node"}

    def __init__(self, sizes):
        self.sizes = sizes

    def decide(self, view):
        plan = view.plan()
        if view.now in self.sizes:
            plan.resize(self.sizes.pop(view.now))
        for job in view.waiting:
            plan.place(job)
        return plan.decision()


@pytest.mark.parametrize("fails_at", [50, 150], ids=["in the cluster", "while it is off"])
def test_a_failed_node_stays_down_through_a_shrink_and_a_regrowth(fails_at):
    outage = {"time": fails_at, "type": "fail", "node": 1, "duration": 1000 - fails_at}
    overrides = {"cluster.nodes": 2, "clock.slot": 100, "faults.events": [outage]}
    specs = [rigid("long", 0, 4, 2000), rigid("second", 60, 4, 10, eligible=160)]
    with validating():
        run = emulate(specs, overrides, policy=Resizer({100: 1, 200: 2}))
    assert finished_jobs(run)["second"]["started"] == 1000
    assert run.summary["refused"] == 0


def test_a_node_that_is_repaired_while_it_is_off_comes_back_up():
    outage = {"time": 50, "type": "fail", "node": 1, "duration": 100}
    overrides = {"cluster.nodes": 2, "clock.slot": 100, "faults.events": [outage]}
    specs = [rigid("long", 0, 4, 2000), rigid("second", 60, 4, 10)]
    run = emulate(specs, overrides, policy=Resizer({100: 1, 200: 2}))
    assert finished_jobs(run)["second"]["started"] == 200


@pytest.mark.parametrize("policy", ["fifo", "backfill", "tiresias"])
def test_spare_nodes_change_nothing_under_a_policy_that_never_resizes(policy):
    small = {"cluster.nodes": 2, "workload.jobs": 120, "scheduler.policy": policy}
    jobs = finished_jobs(Emulation("demo", {**small, "cluster.max_nodes": 8}))
    assert jobs == finished_jobs(Emulation("demo", small))
    for job in jobs.values():
        assert job["status"] == ("rejected" if job["gpus"] > 8 else "completed")
    assert any(job["gpus"] > 8 for job in jobs.values())


def test_a_scheduler_that_may_resize_keeps_the_job_that_needs_it():
    overrides = {"cluster.max_nodes": 2, "clock.slot": 100}
    run = emulate([rigid("large", 0, 8, 10)], overrides, policy=Resizer({300: 2}))
    assert finished_jobs(run)["large"]["finished"] == 310


def test_a_search_for_the_size_gets_past_clusters_that_are_too_small():
    given = [
        "--set",
        "cluster.nodes=2",
        "--set",
        "cluster.max_nodes=8",
        "--set",
        "workload.jobs=60",
    ]
    ended = cli("sweep", "demo", *given, "--find", "p95_wait<=3h", "--out", "sizes")
    assert ended.returncode == 0, ended.stderr


def test_a_large_job_is_kept_for_a_caller_who_decides_and_rejected_once_the_policy_does():
    specs = [rigid("large", 0, 8, 10), rigid("small", 0, 1, 10), rigid("later", 5, 8, 10)]
    run = emulate(specs, {"cluster.max_nodes": 2})
    assert [job.id for job in run.next_decision().waiting] == ["large", "small"]
    assert_sound(run)
    jobs = {job["id"]: (job["status"], job["finished"]) for job in run.records.jobs}
    assert jobs == {
        "large": ("rejected", None),
        "small": ("completed", 10),
        "later": ("rejected", None),
    }


def test_a_branch_that_shrinks_the_cluster_rejects_the_queued_job_that_no_longer_fits():
    Path("jobs.csv").write_text("id,submit,gpus,duration\na,0,4,100\nlarge,1,8,10\nc,2,4,10\n")
    folder = helpers.run(
        {"cluster": {"nodes": 2, "gpu": 4}, "workload": {"trace": "jobs.csv"}}
    ).folder
    ended = cli("resume", folder, "--at", "50", "--set", "cluster.nodes=1", "--out", "branch")
    assert ended.returncode == 0, ended.stderr
    statuses = {job["id"]: job["status"] for job in csv_rows("branch/jobs.csv")}
    assert statuses == {"a": "completed", "large": "rejected", "c": "completed"}
    assert "is identical" in cli("replay", "branch").stdout
