"""Commands in a stepped run, where every time can be worked out by hand."""

from pathlib import Path

import pytest

from emulator import Emulation, InputError, Policy
from tests.helpers import assert_restores, emulate, finished_jobs, rigid, validating

OPEN = {"cluster": {"nodes": 2, "gpu": 4}, "workload": {"open": True}}


@pytest.fixture(autouse=True)
def _check_invariants():
    with validating():
        yield


def settle(run):
    """Go on until the run can only wait for a command."""
    while run.next_decision() is not None:
        run.decide()


def advance_to(run, time):
    while (view := run.next_decision()) is not None and view.now < time:
        run.decide()


def outcomes(run):
    jobs = finished_jobs(run)
    return {name: (job["status"], job["started"], job["finished"]) for name, job in jobs.items()}


def test_an_open_run_waits_for_jobs_and_ends_when_it_is_closed():
    run = Emulation(OPEN)
    assert (run.next_decision(), run.summary, run.world.now) == (None, None, 0)
    assert [run.submit(gpus=8, duration="10min"), run.submit(id="b", gpus=1, duration=5)] == [
        "s1",
        "b",
    ]
    settle(run)
    assert (run.summary, run.world.now) == (None, 605)
    run.submit(id="c", gpus=1, duration=10)
    run.close()
    with pytest.raises(InputError, match="has been closed"):
        run.submit(gpus=1, duration=1)
    assert outcomes(run) == {
        "s1": ("completed", 0, 600),
        "b": ("completed", 600, 605),
        "c": ("completed", 605, 615),
    }
    assert (run.summary["status"], run.summary["not_submitted"]) == ("finished", 0)
    with pytest.raises(InputError, match="has ended"):
        run.queue()


def test_a_submitted_jobs_times_count_from_its_submission():
    run = Emulation(OPEN)
    run.submit(id="first", gpus=1, duration=100)
    settle(run)
    run.submit(id="late", gpus=1, duration=10, submit=50)
    run.submit(id="barred", gpus=1, duration=10, eligible="1min")
    run.submit(id="given-up", gpus=1, duration=99, cancel=20)
    run.submit(id="limited", gpus=1, duration=99, limit=30)
    run.submit(id="child", gpus=1, duration=10, after=["first", "late"])
    run.submit(id="orphan", gpus=1, duration=10, after="given-up")
    assert outcomes(run) == {
        "first": ("completed", 0, 100),
        "late": ("completed", 150, 160),
        "barred": ("completed", 160, 170),
        "given-up": ("cancelled", 100, 120),
        "limited": ("timeout", 100, 130),
        "child": ("completed", 160, 170),
        "orphan": ("rejected", None, None),
    }


def test_a_submitted_file_runs_as_it_does_as_a_trace():
    rows = [f"j{n},{n // 2 * 40},{1 + n * 5 % 8},{20 * (1 + n % 7)}" for n in range(40)]
    Path("jobs.csv").write_text("\n".join(["id,submit,gpus,duration", *rows]))
    run = Emulation(OPEN, {"scheduler.policy": "backfill"})
    run.submit_file("jobs.csv")
    replayed = Emulation(OPEN, {"scheduler.policy": "backfill", "workload": {"trace": "jobs.csv"}})
    assert outcomes(run) == outcomes(replayed)


def test_a_file_may_be_as_a_spreadsheet_saves_it():
    text = "\ufeffMy jobs\r\n\r\nGPUs;Duration;Colour\r\n2;1,5;red\r\n;;\r\n1;00:01:00;\r\n"
    Path("jobs.csv").write_text(text, newline="")
    run = Emulation(OPEN)
    with pytest.warns(UserWarning, match="ignored the columns 'colour'$"):
        assert run.submit_file("jobs.csv") == ["s1", "s2"]
    assert outcomes(run) == {"s1": ("completed", 0, 1.5), "s2": ("completed", 0, 60)}


def test_the_queue_says_why_each_job_waits():
    run = Emulation(OPEN)
    run.node("drain", "node1")
    sizes = {"runs": 3, "wide": 4, "small": 1}
    run.submit_many([{"id": name, "gpus": gpus, "duration": 99} for name, gpus in sizes.items()])
    run.submit(id="child", gpus=1, duration=1, after="runs")
    run.submit(id="later", gpus=1, duration=1, submit=40)
    run.submit(id="clock", gpus=1, duration=1, submit=10, cancel=10)
    run.next_decision()
    run.decide()
    run.next_decision()  # the round at 40 s
    queue = {job["id"]: job for job in run.queue()}
    assert {name: (job["state"], job["reason"]) for name, job in queue.items()}.items() >= {
        "runs": ("running", ""),
        "wide": ("queued", "it needs gpu 4, and 1 is free, with 1 node down or draining"),
        "small": ("queued", "it waits for the scheduler's decision"),
        "child": ("held", "it comes after runs"),
    }.items()
    now = run.world.now
    assert (queue["runs"]["nodes"], queue["runs"]["run_time"]) == (["node0"], now)
    assert queue["wide"]["wait"] == now > 0


def test_cancelling_frees_a_jobs_place_and_works_before_it_arrives():
    run = Emulation(OPEN, {"scheduler.policy": "las"})
    run.submit_many([{"id": "a", "gpus": 8, "duration": 500}])
    run.submit(id="b", gpus=8, duration=10, submit=30)
    run.submit(id="never", gpus=1, duration=10, submit=9000)
    advance_to(run, 30)
    run.cancel("a", "never")
    assert [job["id"] for job in run.queue()] == ["b"]
    assert outcomes(run) == {
        "a": ("cancelled", 0, 30),
        "never": ("cancelled", None, 30),
        "b": ("completed", 30, 40),
    }
    assert run.summary["time"] == 40


def test_a_failed_node_costs_work_and_a_stuck_open_run_waits_for_the_repair():
    run = Emulation(OPEN, {"scheduler.stall_slots": 3, "clock.slot": 100})
    run.submit(id="wide", gpus=8, duration=1000)
    run.submit(id="clock", gpus=1, duration=1, submit=50)
    advance_to(run, 50)
    run.node("fail", 1)
    run.node("fail", 1)
    settle(run)
    assert (run.summary, run.world.now) == (None, 400)
    assert "run stalled" in [entry["event"] for entry in run.records.log]
    run.node("repair", "node1")
    wide = finished_jobs(run)["wide"]
    assert (wide["finished"], wide["lost_time"], run.summary["node_failures"]) == (1400, 50, 1)


def test_a_run_that_is_not_open_takes_all_but_submissions():
    jobs = [
        rigid("a", 0, 4, 100),
        rigid("b", 10, 4, 100),
        rigid("c", 20, 1, 5),
        rigid("d", 99, 1, 5),
    ]
    run = emulate(jobs, {"cluster.nodes": 2})
    advance_to(run, 20)
    with pytest.raises(InputError, match=r"workload\.open"):
        run.submit(gpus=1, duration=1)
    with pytest.raises(InputError, match="has not been submitted yet"):
        run.cancel("d")
    run.cancel("b")
    run.node("fail", 0)
    run.close()
    assert outcomes(run) == {
        "b": ("cancelled", 10, 20),
        "a": ("completed", 0, 100),
        "c": ("completed", 100, 105),
    }
    assert run.summary["not_submitted"] == 1


def test_opening_a_run_changes_none_of_its_own_jobs():
    small = {"workload.jobs": 60}
    assert outcomes(Emulation("demo", small | {"workload.open": True})) == outcomes(
        Emulation("demo", small)
    )


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (lambda run: run.submit(gpus=1), "^duration is missing"),
        (lambda run: run.submit(gpus="many", duration=1), "gpus 'many' is not a number"),
        (lambda run: run.submit(gpus=1, duration=0), "duration should be above 0"),
        (lambda run: run.submit(gpus=1, duration=1e12), "over 30 years"),
        (lambda run: run.submit(gpus=9, duration=1), "cannot run here"),
        (lambda run: run.submit(gpu=1, duration=1), 'did you mean "gpus"'),
        (lambda run: run.submit(gpus=1, duration=1, epochs=3), "would ignore the columns 'epochs'"),
        (lambda run: run.submit(gpus=1, duration=1, id="done"), "job 'done' in this run already"),
        (lambda run: run.submit(gpus=1, duration=1, id="a\nb"), "printable"),
        (lambda run: run.submit(gpus=1, duration=1, after="x"), "there is no job 'x'"),
        (lambda run: run.submit(gpus=1, duration=1, id="x", after="x"), "wait for each other"),
        (lambda run: run.submit(work=5), "workload.kinds=shared"),
        (lambda run: run.submit_many([{"gpus": 1, "duration": 1}, {"gpus": 1}]), "^job 2: dur"),
        (lambda run: run.submit_many([{"gpus": 1, "duration": 1}] * 3), "commands.max_jobs"),
        (lambda run: run.cancel("active", "nobody"), "there is no job 'nobody'"),
        (lambda run: run.cancel("done"), "has ended already"),
        (lambda run: run.node("fail", "node2"), "there is no node 'node2'"),
        (lambda run: run.node("reboot", 0), "drain or fail or repair"),
    ],
)
def test_a_bad_command_changes_nothing(command, complaint):
    run = Emulation(OPEN, {"commands.max_jobs": 3})
    run.submit(id="done", gpus=1, duration=1)
    settle(run)
    run.submit(id="active", gpus=1, duration=1)
    run.next_decision()
    before = run.snapshot()
    with pytest.raises(InputError, match=complaint):
        command(run)
    assert {**run.snapshot(), "statsor": None} == {**before, "statsor": None}


def test_a_repeated_request_submits_once():
    run = Emulation(OPEN)
    first = run.submit(gpus=1, duration=1, request="key")
    settle(run)
    assert run.fork().submit(gpus=1, duration=1, request="key") == first
    assert run.submit(gpus=1, duration=1, request="key") == first
    assert list(finished_jobs(run)) == [first]


class Forgetful(Policy):
    """It has no snapshot, so a fork runs it again from the start."""

    def decide(self, view):
        plan = view.plan()
        for job in view.waiting:
            plan.place(job)
        return plan.decision()


@pytest.mark.parametrize("policy", ["backfill", f"{__name__}:Forgetful"])
def test_a_fork_has_the_commands(policy):
    run = Emulation(OPEN, {"scheduler.policy": policy})
    run.submit_many([{"gpus": 1 + n % 8, "duration": 50, "submit": 9 * n} for n in range(12)])
    advance_to(run, 40)
    run.cancel("s4", "s12")
    run.node("drain", 1)
    run.node("repair", 1)
    run.close()
    run.records.clear()
    assert_restores(run, every=3)


KINDS = {
    "elastic": ("pollux", "tiresias", {"application": "cifar10", "gpus": 2}),
    "ps": ("dl2", "dl2-drf", {"model": "resnet-50", "epochs": 0.01}),
    "redundant": ("redundancy", "redundancy", {"tasks": 2, "base_duration": 5}),
    "shared": ("metanet", "least-loaded", {"work": 50}),
    "inference": (
        "deepboot",
        "afs",
        {"service": "a", "model": "m", "cold_start": 2, "duration": 1},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_can_be_submitted_and_cancelled(kind):
    params, policy, job = KINDS[kind]
    run = Emulation(params, {"workload": {"open": True}, "scheduler.policy": policy})
    run.submit_many([{**job, "id": "kept"}, {**job, "id": "dropped"}])
    run.submit(**job, id="next", after="kept") if kind != "inference" else None
    run.cancel("dropped")
    jobs = finished_jobs(run)
    assert {job["kind"] for job in jobs.values()} == {kind}
    assert (jobs["kept"]["status"], jobs["dropped"]["status"]) == ("completed", "cancelled")
    assert kind == "inference" or jobs["next"]["started"] >= jobs["kept"]["finished"]
