"""Jobs that end early: cancelled by their owner or a scheduler, or stopped at their limit."""

import json
from pathlib import Path

import pytest

from emulator import Emulation
from emulator.policies import Decision, Policy
from emulator.support.errors import InputError
from tests.helpers import (
    assert_restores,
    assert_same_everywhere,
    cli,
    emulate,
    finished_jobs,
    rigid,
    run,
    stats_lines,
    validating,
)

ONE_NODE = {"cluster": {"nodes": 1, "gpu": 4}}


def ends(specs, overrides=None, policy=None):
    with validating():
        jobs = finished_jobs(emulate(specs, overrides, policy=policy))
    return {name: (job["status"], job["started"], job["finished"]) for name, job in jobs.items()}


def trace(text):
    Path("jobs.csv").write_text(text)
    return {**ONE_NODE, "workload": {"trace": "jobs.csv"}}


def test_a_limit_stops_a_job_and_frees_its_gpus():
    specs = [rigid("a", 0, 4, 100, limit=30), rigid("b", 0, 4, 50, limit=50)]
    assert ends(specs) == {"a": ("timeout", 0, 30), "b": ("completed", 30, 80)}


def test_a_limit_counts_run_time_across_preemptions_and_not_delays():
    specs = [rigid("long", 0, 4, 1000, limit=100), rigid("short", 40, 4, 10)]
    delays = {"cluster.start_delay": 5, "cluster.restart_delay": 7, "scheduler.policy": "srtf"}
    # It runs from 5 to 40, and its other 65 s from 55 + 7.
    assert ends(specs, delays)["long"] == ("timeout", 0, 127)


def test_a_cancelled_head_of_the_queue_blocks_others_until_it_is_cancelled():
    specs = [rigid("a", 0, 2, 100, cancel=90), rigid("b", 1, 4, 9, cancel=50), rigid("c", 2, 1, 5)]
    assert ends(specs) == {
        "a": ("cancelled", 0, 90),
        "b": ("cancelled", None, 50),
        "c": ("completed", 50, 55),
    }


def test_a_job_that_completes_as_it_is_cancelled_has_completed():
    assert ends([rigid("a", 0, 1, 10, cancel=10, limit=10)]) == {"a": ("completed", 0, 10)}


def test_held_jobs_can_be_cancelled():
    specs = [
        rigid("first", 0, 2, 100),
        rigid("over quota", 1, 2, 10, cancel=20),
        rigid("behind it", 2, 2, 10),
        rigid("not eligible", 3, 1, 10, eligible=50, cancel=30, tenant="other"),
        rigid("child", 4, 1, 10, after=["first"], cancel=40),
        rigid("grandchild", 5, 1, 10, after=["child"]),
    ]
    assert ends(specs, {"quotas": {"default": 2, "borrow": False}}) == {
        "first": ("completed", 0, 100),
        "over quota": ("cancelled", None, 20),
        "behind it": ("completed", 100, 110),
        "not eligible": ("cancelled", None, 30),
        "child": ("cancelled", None, 40),
        "grandchild": ("rejected", None, None),
    }


class Ruthless(Policy):
    """Rejects jobs of three GPUs, and kills whatever is in a newcomer's way."""

    stateless = True

    def start(self):
        self.seen = {}

    def decide(self, view):
        self.seen |= view.stopped
        plan = view.plan()
        for job in view.waiting:
            if job.gpus == 3:
                plan.reject(job)
            elif not plan.place(job):
                for victim in view.running:
                    plan.kill(victim)
                plan.place(job)
        return plan.decision()


def test_a_scheduler_kills_and_rejects_and_reuses_what_that_frees():
    specs = [rigid("a", 0, 4, 100), rigid("b", 10, 4, 20), rigid("c", 15, 3, 20)]
    policy = Ruthless()
    assert ends(specs, policy=policy) == {
        "a": ("cancelled", 0, 10),
        "b": ("completed", 10, 30),
        "c": ("rejected", None, None),
    }
    assert policy.seen == {"a": "cancelled", "c": "rejected"}


def test_a_job_that_a_rejection_lets_through_its_quota_starts_at_once():
    specs = [rigid("a", 5, 3, 100), rigid("b", 5, 2, 20)]
    assert ends(specs, {"quotas": {"default": 4, "borrow": False}}, Ruthless())["b"] == (
        "completed",
        5,
        25,
    )


@pytest.mark.parametrize(
    ("decision", "code"),
    [
        (Decision(kill=["nobody"]), "unknown_job"),
        (Decision(reject=["a"]), "started"),
        (Decision(kill=["b"], reject=["b"]), "named_twice"),
        (Decision({"b": {"placement": ((0, "worker", 4),)}}, kill=["c"]), "over_capacity"),
    ],
)
def test_a_refused_decision_ends_no_job(decision, code):
    specs = [rigid("a", 0, 2, 900), rigid("c", 0, 1, 900), rigid("b", 1, 4, 10)]
    emulation = emulate(specs)
    emulation.next_decision()
    emulation.decide()
    emulation.next_decision()
    emulation.decide(decision)
    assert [reason["code"] for reason in emulation.next_decision().refusals] == [code]
    emulation.world.validate()
    assert list(emulation.world.jobs) == ["a", "c", "b"]


CSV = """id,submit,gpus,duration,cancel,limit
a,0,4,100,,30
b,10,4,100,20,
c,20,4,50,,0
"""


def test_the_columns_and_the_counts():
    result = run(trace(CSV))
    summary, last = result.summary, stats_lines(result.folder)[-1]
    assert [summary[key] for key in ("completed", "cancelled", "timeout")] == [1, 1, 1]
    assert summary["avg_jct"] == 60
    counts = ("submit", "cancelled", "timeout", "uncompleted")
    assert [last[f"num_{name}_jobs"] for name in counts] == [3, 1, 1, 0]
    assert any("cancel, limit take effect" in note for note in summary["notes"])
    explained = json.loads(cli("explain", result.folder, "b", "--json").stdout)
    assert sum(explained["causes"].values()) == 10
    assert "reached its limit of 30 s" in cli("explain", result.folder, "a").stdout


def test_a_column_that_means_something_else_can_be_ignored():
    params = trace("id,submit,gpus,duration,limit,features\na,0,1,100,none yet,resnet\n")
    assert run(params, {"trace.ignore": "limit,features"}).summary["completed"] == 1


def test_cancel_keeps_its_distance_from_submit_under_another_load():
    jobs = finished_jobs(Emulation(trace(CSV), {"trace.load": 2}))
    assert (jobs["b"]["submitted"], jobs["b"]["finished"]) == (5, 15)


def test_a_cancel_before_the_submission_is_refused():
    with pytest.raises(InputError, match=r"line 2.*before its submission"):
        run(trace("id,submit,gpus,duration,cancel\na,50,1,100,20\n"))


def test_the_same_everywhere_and_after_a_restore():
    rows = [f"j{n},{n * 7},{n % 4 + 1},{30 + n % 11 * 9},{n * 7 + 150},80\n" for n in range(40)]
    params = trace(CSV.splitlines(True)[0] + "".join(rows))
    assert_same_everywhere(params, {}, "srtf")
    assert_restores(Emulation(params, {"scheduler.policy": "srtf", "cluster.restart_delay": 3}), 3)
