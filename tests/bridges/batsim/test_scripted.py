"""The bridge with a scripted scheduler, on two nodes of two GPUs."""

import json
import shlex
import textwrap
from pathlib import Path

import psutil
import pytest

import emulator
from emulator import InputError, RunError
from emulator.runtime.replay import replay
from emulator.runtime.resume import Branch, Resume
from tests.bridges.programs import alive, script
from tests.helpers import (
    ROOT,
    assert_sound,
    cli_process,
    csv_rows,
    emulate,
    new_folder,
    rigid,
    run,
    run_attached,
    settings,
    wait_for,
)

CLUSTER = {"nodes": 2, "gpu": 2}
TRACE = {"cluster": CLUSTER, "workload": {"trace": "jobs.csv"}}
JOBS = "id,submit,gpus,duration\na,0,2,100\nb,10,1,200\nc,20,3,50\n"
STARTS = {"a": 0, "b": 10, "c": 100}


def scheduler(react="pass", main="main()", **options):
    """`react` is the body of a function of `now`, `kind` and `data`."""
    source = (ROOT / "tests/bridges/batsim/scripted_scheduler.py").read_text()
    body = 'kind, data = event["type"], event["data"]\n' + textwrap.dedent(react)
    source += f"\ndef react(now, event):\n{textwrap.indent(body, '    ')}\n{main}\n"
    command = f"{shlex.quote(script('scheduler', source))} {{endpoint}}"
    return {"scheduler.policy": "batsim", "scheduler.options": {"command": command, **options}}


def scheduled(specs, overrides, cluster=CLUSTER):
    emulation = emulate(specs, overrides, params={"cluster": cluster})
    summary = assert_sound(emulation)
    return summary, {job["id"]: job for job in emulation.records.jobs}


def told(*kinds):
    """The events of these types, each with the time of its request."""
    requests = map(json.loads, Path("requests.jsonl").read_text().splitlines())
    return [
        {"now": request["now"], **event, **event["data"]}
        for request in requests
        for event in request["events"]
        if not kinds or event["type"] in kinds
    ]


def starts(folder):
    return {row["id"]: float(row["started"]) for row in csv_rows(folder / "jobs.csv")}


def test_the_scheduler_hears_the_whole_run_and_no_true_duration():
    scheduled([rigid("a", 5, 3, 77, estimate=90), rigid("b", 6, 1, 500, limit=20)], scheduler())
    assert [(event["now"], event["type"]) for event in told()] == [
        (0, "SIMULATION_BEGINS"),
        (5, "JOB_SUBMITTED"),
        (6, "JOB_SUBMITTED"),
        (6, "no_more_static_job_to_submit"),
        (26, "JOB_COMPLETED"),
        (82, "JOB_COMPLETED"),
        (82, "SIMULATION_ENDS"),
    ]
    begins, a, b, _, stopped, completed, _ = told()
    assert [host["name"] for host in begins["compute_resources"]][1:3] == ["node0-1", "node1-0"]
    assert (a["job"]["res"], a["job"]["walltime"], b["job"]["walltime"]) == (3, 90, 20)
    assert "77" not in json.dumps(a)
    assert (stopped["job_state"], stopped["alloc"]) == ("COMPLETED_WALLTIME_REACHED", "3")
    assert (completed["job_id"], completed["job_state"]) == ("w0!a", "COMPLETED_SUCCESSFULLY")


def test_timers_fire_on_time_even_on_an_idle_cluster():
    react = """
    if kind == "SIMULATION_BEGINS":
        return [order(now, "CALL_ME_LATER", timestamp=at) for at in (700, 3, 55, 1e9)]
    """
    scheduled([rigid("a", 50, 1, 10), rigid("b", 900, 1, 10)], scheduler(react))
    assert [event["now"] for event in told("REQUESTED_CALL")] == [3, 55, 700]


def test_a_scheduler_that_spends_time_hears_nothing_meanwhile():
    specs = [rigid("a", 10, 1, 100), rigid("b", 12, 1, 100)]
    _, jobs = scheduled(specs, scheduler(main="main(thinking=5)"))
    assert (jobs["a"]["started"], jobs["b"]["started"]) == (15, 20)
    assert [(e["timestamp"], e["now"]) for e in told("JOB_SUBMITTED")] == [(10, 10), (12, 15)]


def test_it_may_reject_and_kill_and_reuse_the_hosts_at_once():
    react = """
    if data.get("job_id") == "w0!unwanted":
        reject = order(now, "REJECT_JOB", job_id="w0!unwanted")
        return [reject, order(now, "KILL_JOB", job_ids=["w0!long"])]
    """
    specs = [
        rigid("long", 0, 4, 999, estimate=80),
        rigid("next", 1, 4, 5),
        rigid("unwanted", 20, 1, 5),
    ]
    _, jobs = scheduled(specs, scheduler(react))
    outcomes = {name: (job["status"], job["finished"]) for name, job in jobs.items()}
    assert (outcomes["long"], outcomes["next"]) == (("cancelled", 20), ("completed", 25))
    assert jobs["unwanted"]["status"] == "rejected"
    (killed,) = told("JOB_KILLED")
    assert killed["job_progress"]["w0!long"]["progress"] == 20 / 80


def test_a_job_that_loses_its_node_is_submitted_again():
    faults = {"faults.events": [{"time": 30, "type": "fail", "node": 0, "duration": 40}]}
    summary, jobs = scheduled([rigid("a", 0, 3, 100)], scheduler() | faults)
    notices = [(e["now"], e["type"], e["resources"]) for e in told("NOTIFY") if "resources" in e]
    assert notices == [
        (30, "event_machine_unavailable", "0-1"),
        (70, "event_machine_available", "0-1"),
    ]
    assert [(e["job_id"], e["job_state"]) for e in told("JOB_COMPLETED")] == [
        ("w0!a", "COMPLETED_KILLED"),
        ("w0!a#retry1", "COMPLETED_SUCCESSFULLY"),
    ]
    assert (jobs["a"]["finished"], summary["counters"]["batsim_resubmitted"]) == (170, 1)


def test_a_node_may_fail_while_the_scheduler_thinks():
    faults = {"faults.events": [{"time": 12, "type": "fail", "node": 0}]}
    _, jobs = scheduled([rigid("a", 10, 2, 100)], scheduler(main="main(thinking=5)") | faults)
    assert jobs["a"]["started"] == 20


def test_a_job_that_is_cancelled_while_it_waits_ends_when_the_scheduler_starts_it():
    specs = [rigid("a", 0, 4, 100), rigid("gone", 1, 4, 50, cancel=9), rigid("b", 2, 4, 10)]
    summary, jobs = scheduled(specs, scheduler())
    assert (jobs["gone"]["status"], jobs["b"]["started"]) == ("cancelled", 100)
    assert summary["counters"]["batsim_withdrawn"] == 1


EXECUTE_B = """
if data.get("job_id") == "w0!b":
    return [order({}, "EXECUTE_JOB", job_id={!r}, alloc={!r})]
"""


@pytest.mark.parametrize(
    ("react", "message"),
    [
        (EXECUTE_B.format("now", "w0!b", "1"), "put job w0!b on host 1, which job w0!a has"),
        (EXECUTE_B.format("now", "w0!b", "2-3"), "but its res is 1"),
        (EXECUTE_B.format("now", "w0!b", "4"), "'4', of hosts 0-3"),
        (EXECUTE_B.format("now", "w0!a", "2-3"), "executed job 'w0!a', which is not waiting"),
        (EXECUTE_B.format("now - 1", "w0!b", "2"), "went back in time"),
        ('return [order(now, "SET_RESOURCE_STATE")]', "sent the event 'SET_RESOURCE_STATE'"),
        ('return [order(now, "REJECT_JOB")]', "left 'job_id' out of its reply"),
        ('return [order(now, "CALL_ME_LATER", timestamp=now)]', "lets no time pass"),
        ("if now: raise KeyError('oops')", r"(?s)exited with 1 before replying.*KeyError: 'oops'"),
    ],
)
def test_a_faulty_scheduler_fails_the_run_which_resumes_once_it_is_mended(react, message):
    Path("jobs.csv").write_text(JOBS)
    with pytest.raises(RunError, match=message):
        emulator.run(TRACE, scheduler(react), out=(folder := new_folder()))
    scheduler()
    Resume(folder).run().check()
    assert starts(folder) == STARTS
    assert "took over" not in (folder / "run.log").read_text()


def test_a_scheduler_that_hangs_fails_the_run():
    with pytest.raises(RunError, match=r"silent for 0.3 s"):
        scheduled([rigid("a", 0, 1, 1)], scheduler("import time; time.sleep(600)", timeout=0.3))


def test_a_scheduler_that_does_not_repeat_itself_takes_over_the_resumed_run():
    Path("jobs.csv").write_text(JOBS)
    with pytest.raises(RunError):
        emulator.run(TRACE, scheduler("assert now < 100"), out=(folder := new_folder()))
    scheduler(main="main(pick=lambda free: sorted(free, reverse=True))")
    Resume(folder).run().check()
    assert starts(folder) == STARTS
    assert (folder / "run.log").read_text().count("scheduler took over") == 1
    assert replay(folder).difference is None


def test_it_gives_the_same_attached_and_takes_over_in_a_branch():
    Path("jobs.csv").write_text(JOBS)
    options = {"scheduler.options": scheduler()["scheduler.options"]}
    assert starts(run_attached(TRACE, options, "batsim")) == STARTS
    Branch(run(TRACE).folder, 15, scheduler(), branch := new_folder()).run().check()
    assert starts(branch) == STARTS


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tasks": 1}, "each of its tasks needs 2 GPUs, and a host is one GPU"),
        ({"cpus": 10}, "each of its tasks needs 5 cpu, and some GPUs come with 4"),
        ({"max_nodes": 1}, "it has the constraint max_nodes"),
        ({"min_nodes": 2}, "it has the constraint min_nodes"),
        ({"exclusive": True}, "it has the constraint exclusive"),
        ({"only_nodes": "node1"}, "it has the constraint nodes"),
        ({"tasks_per_node": 1}, "it has the constraint tasks_per_node"),
    ],
)
def test_a_job_that_is_more_than_a_number_of_hosts_fails_the_run(fields, cause):
    with pytest.raises(RunError, match=f"cannot express job odd: {cause}"):
        scheduled([rigid("odd", 0, 2, 9, **fields)], scheduler(), CLUSTER | {"cpu": 8})


def test_such_a_job_may_be_rejected_and_a_constraint_that_cannot_bind_is_no_obstacle():
    specs = [rigid("odd", 0, 2, 9, tasks=1), rigid("a", 0, 3, 9, max_nodes=2, gpu_types="T4")]
    _, jobs = scheduled(specs, scheduler(unsupported="reject"), CLUSTER | {"gpu_type": "T4"})
    assert (jobs["odd"]["status"], jobs["a"]["status"]) == ("rejected", "completed")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("no-such-scheduler {endpoint}", "no program no-such-scheduler.*pybatsim==3.2.1"),
        ("true", "should tell the scheduler to listen at {endpoint}"),
        ("true '{endpoint}", "no closing quotation"),
    ],
)
def test_a_bad_command_is_refused_before_a_folder_is_made(command, message):
    with pytest.raises(InputError, match=message):
        run("demo", {"scheduler.policy": "batsim", "scheduler.options.command": command})
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_no_process_or_socket_outlives_a_run_whose_scheduler_hangs(stop):
    react = """
    import subprocess, time
    subprocess.Popen(["sleep", "600"])
    open("ready", "w").close()
    time.sleep(600)
    """
    command = scheduler(react)["scheduler.options"]["command"]
    overrides = {"scheduler.policy": "batsim", "scheduler.options.command": command}
    with cli_process("run", "demo", *settings(overrides), "--out", "out") as process:
        wait_for(Path("ready").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        (socket,) = {w[6:] for each in family for w in each.cmdline() if w.startswith("ipc://")}
        assert len(family) == 3 and Path(socket).exists()
        getattr(process, stop)()
        process.wait(50)
        wait_for(lambda: not alive(family))
    assert not Path(socket).parent.exists()
