import json
import shutil
from pathlib import Path

import pytest

import emulator
from emulator.analysis.explain.diagnosis import Diagnosis
from emulator.analysis.explain.render import as_text
from tests.helpers import FAULTS, run, run_attached


def causes(result, job):
    """Those that are not zero. The table for all jobs must agree with the diagnosis of the one."""
    seconds = Diagnosis(result, job).seconds
    assert result.waits.set_index("id").loc[job].to_dict() == pytest.approx(seconds, abs=1e-5)
    return {cause: round(value, 3) for cause, value in seconds.items() if value}


def test_no_capacity_names_who_held_the_gpus(replay):
    result = replay([("big", 0, 3, 100), ("small", 0, 1, 40), ("late", 10, 2, 5)])
    assert causes(result, "late") == {"no_capacity": 90}
    holders = [(h.job, h.amount, h.seconds, h.share) for h in Diagnosis(result, "late").holders]
    assert holders == [("big", 3, 90, 0.9), ("small", 1, 30, 0.1)]


def test_fragmentation_is_enough_free_on_the_wrong_nodes(replay):
    rows = [("a", 0, 3, 100, ""), ("b", 0, 3, 200, ""), ("pair", 10, 2, 5, 1)]
    assert causes(replay(rows, columns=["max_nodes"], nodes=2), "pair") == {"fragmentation": 90}


def test_the_scarcest_resource_is_the_one_whose_holders_are_named(replay):
    rows = [("cores", 0, 1, 100, 7), ("other", 0, 1, 100, 1), ("late", 10, 1, 5, 4)]
    diagnosis = Diagnosis(replay(rows, {"cluster.cpu": 8}, columns=["cpus"]), "late")
    assert (diagnosis.resource, diagnosis.holders[0].job, diagnosis.holders[0].amount) == (
        "cpu",
        "cores",
        7,
    )


def test_leftovers_of_shared_gpus_are_fragmentation(replay):
    rows = [*((f"part{n}", 0, 0.6, 100) for n in range(4)), ("whole", 10, 1, 5)]
    assert causes(replay(rows), "whole") == {"fragmentation": 90}


def test_free_gpus_of_another_type_are_no_capacity(replay):
    groups = [{"nodes": 1, "gpu_type": "a100"}, {"nodes": 1, "gpu_type": "t4"}]
    rows = [("a", 0, 4, 100, "a100"), ("other", 0, 1, 100, "t4"), ("b", 10, 1, 5, "a100")]
    result = replay(rows, {"cluster.nodes": None, "cluster.groups": groups}, columns=["gpu_types"])
    assert causes(result, "b") == {"no_capacity": 90}
    assert [holder.job for holder in Diagnosis(result, "b").holders] == ["a"]


def test_passed_over_names_the_job_that_blocked_the_queue(replay):
    result = replay([("a", 0, 3, 100), ("head", 5, 4, 50), ("small", 10, 1, 5)])
    assert causes(result, "small") == {"passed_over": 90, "no_capacity": 50}
    assert Diagnosis(result, "small").blocker == "head"


def test_quota_names_the_tenants_own_jobs(replay):
    rows = [("mine", 0, 2, 100, "x"), ("theirs", 0, 1, 100, "y"), ("next", 10, 1, 5, "x")]
    result = replay(rows, {"quotas": {"tenants": {"x": 2}, "borrow": False}}, columns=["tenant"])
    assert causes(result, "next") == {"quota": 90}
    assert [holder.job for holder in Diagnosis(result, "next").quota_holders] == ["mine"]


def test_waiting_for_a_dependency_is_not_the_schedulers_doing(replay):
    result = replay([("first", 0, 1, 100, ""), ("second", 10, 1, 5, "first")], columns=["after"])
    assert causes(result, "second") == {"not_eligible": 90}
    assert "It depended on first." in as_text(Diagnosis(result, "second"))


def test_restarting_after_a_preemption(replay):
    overrides = {"scheduler.policy": "srtf", "cluster.restart_delay": 30}
    result = replay([("long", 0, 4, 1000), ("short", 100, 4, 50)], overrides)
    assert causes(result, "long") == {"no_capacity": 50, "restarting": 30}
    diagnosis = Diagnosis(result, "long")
    assert diagnosis.overtakers == ["short"]
    assert [line.strip() for line in as_text(diagnosis).split("\n\n")[1].splitlines()[1:]] == [
        "00:00:00  submitted",
        "00:00:00  started with 4 × worker on node 0",
        "00:01:40  preempted by the scheduler",
        "00:01:40  waited 50.0 s: no capacity",
        "00:02:30  restarted with 4 × worker on node 0",
        "00:18:00  completed",
    ]


def test_a_node_that_is_down_is_no_capacity(replay):
    failure = {"time": 0, "type": "fail", "node": 0, "duration": 60}
    result = replay([("a", 10, 1, 5)], {"faults.events": [failure]})
    assert causes(result, "a") == {"no_capacity": 50}
    assert Diagnosis(result, "a").nodes_out == [0]


def test_nodes_that_a_branch_adds_were_not_there_before(replay, command):
    source = replay([("a", 0, 4, 5000), ("b", 0, 4, 5)]).folder
    branch = ("--at", 1200, "--set", "cluster.nodes=2", "--out", "branch")
    assert command("resume", source, *branch).status == 0
    assert causes(emulator.load("branch"), "b") == {"no_capacity": 1200}


def test_nodes_that_are_closed_to_training_are_no_capacity(replay):
    result = replay([("a", 0, 4, 100), ("b", 10, 4, 5)], {"inference.lending": "none"}, nodes=2)
    assert causes(result, "b") == {"no_capacity": 90}
    assert Diagnosis(result, "b").nodes_held == [1]


def test_an_elastic_job_is_judged_at_the_size_that_its_scheduler_gives():
    overrides = {"scheduler.policy": "tiresias", "cluster.nodes": 4, "clock.until": 7200}
    result = run("pollux", overrides)
    waits = result.waits
    assert waits["no_capacity"].sum() > 3 * waits["passed_over"].sum() > 0


@pytest.mark.parametrize("policy", ["fifo", "las"])
def test_each_jobs_causes_add_up_in_a_contended_run_with_faults(policy):
    overrides = {"workload.jobs": 60, "cluster.nodes": 4, "cluster.restart_delay": 20, **FAULTS}
    result = run("demo", {**overrides, "scheduler.policy": policy})
    assert result.summary["avg_wait"] > 600
    for job in result.jobs.itertuples():
        total = sum(Diagnosis(result, job.id).seconds.values())
        assert total == pytest.approx(job.wait + job.stall_time, abs=1e-3)


def test_causes_add_up_for_every_kind(shipped, command):
    result = emulator.load(shipped)
    expected = (result.jobs["wait"] + result.jobs["stall_time"]).tolist()
    assert result.waits.drop(columns="id").sum(axis=1).tolist() == pytest.approx(expected, abs=1e-3)
    worst = result.jobs["id"][expected.index(max(expected))]
    assert command("explain", shipped, worst).out.startswith(f"Job {worst} (")
    exact = json.loads(command("explain", shipped, worst, "--json").out)
    assert sum(exact["causes"].values()) == pytest.approx(max(expected), abs=1e-3)


def test_an_attached_scheduler_gets_the_same_answers():
    overrides = {"workload.jobs": 60}
    attached = emulator.load(run_attached("demo", overrides, "fifo")).waits
    assert attached.equals(run("demo", overrides).waits)
    assert attached["passed_over"].sum() > 0


def test_a_job_that_has_no_row_yet_is_found_in_the_workload(replay, command):
    folder = replay([("a", 0, 4, 5000), ("b", 100, 2, 5)], {"clock.until": 1200}).folder
    shutil.copytree(folder, "cut")
    Path("cut/summary.json").unlink()
    Path("cut/jobs.csv").write_text((folder / "jobs.csv").read_text().splitlines(True)[0])
    assert json.loads(command("explain", "cut", "b", "--json").out)["causes"]["no_capacity"] == 1100
    assert "it is waiting at 00:20:00" in command("explain", "cut", "b").out
    assert "it is running at 00:20:00" in command("explain", "cut", "a").out


def test_a_rejected_job_gets_its_reason_and_an_unknown_one_a_hint(replay, command):
    folder = replay([("huge", 0, 99, 5), ("fine", 0, 1, 5)]).folder
    assert "rejected: needs 99 gpu" in command("explain", folder, "huge").out.replace("\n", " ")
    done = command("explain", folder, "fin")
    assert (done.status, done.out) == (2, "")
    assert "no job 'fin' has been submitted; there is 'fine'" in done.err


def test_names_cannot_steer_the_terminal(nasty_run, nasty_names, command):
    for name in nasty_names[2:4]:
        out = command("explain", nasty_run.folder, name).out
        assert "\x1b" not in out
        assert "\\x1b[31m[bold]red" in out
