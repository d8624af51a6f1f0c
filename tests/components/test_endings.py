"""What a scheduler hears of idle spells, the last arrival and the end, and that it is closed."""

import gc
import json
from pathlib import Path

import pytest

import emulator
from emulator import Emulation, Policy, PolicyError
from tests.helpers import TRANSPORTS, emulate, external_run, rigid, run
from tests.hub.peer import Peer

JOBS = "id,submit,gpus,duration,limit\na,10,1,5,\nb,100,1,20,\nc,100,1,50,20\n"
PARAMS = {"cluster": {"nodes": 1, "gpu": 4}, "workload": {"trace": "jobs.csv"}}
DIARIST = """
import json, time
from emulator import Policy

class Diarist(Policy):
    def note(self, *entry):
        with open("diary", "a") as file:
            print(json.dumps(entry), file=file)

    def decide(self, view):
        if getattr(self.options, "fails", False):
            raise KeyError("no decision")
        plan = view.plan()
        for job in view.waiting:
            plan.place(job)
        return plan.decision()

    def run_ended(self, view, summary):
        time.sleep(0.3)  # longer than the hub waits for a policy that hangs
        last = [job.id for job in view.finished]
        self.note(last, view.finished_at, dict(view.stopped), len(view.jobs), summary["status"])

    def close(self):
        self.note("closed")
"""
ENDING = [[["b", "c"], [120, 120], {"c": "timeout"}, 0, "finished"], ["closed"]]


@pytest.fixture(autouse=True)
def _files(_work_in_scratch_folder):
    Path("jobs.csv").write_text(JOBS)
    Path("diarist.py").write_text(DIARIST)


def diary():
    return [json.loads(line) for line in Path("diary").read_text().splitlines()]


class Sleeper(Policy):
    """Asks once to be woken at 50 s."""

    triggers = (*Policy.triggers, "all_arrived")

    def start(self):
        self.rounds = []

    def decide(self, view):
        self.rounds.append((view.now, view.all_arrived))
        plan = view.plan()
        for job in view.waiting:
            plan.place(job)
        return plan.decision(50 if view.now == 10 else None)


def rounds_of(jobs, **attributes):
    emulation = emulate(jobs, policy=type("Variant", (Sleeper,), attributes))
    emulation.finish()
    return emulation.policy.rounds


def test_only_a_scheduler_that_asks_has_rounds_on_an_idle_cluster():
    jobs = [rigid("a", 10, 1, 5), rigid("b", 100, 1, 20)]
    assert rounds_of(jobs) == [(10, False), (100, True)]
    assert rounds_of(jobs, when_idle=True) == [(10, False), (15, False), (50, False), (100, True)]


def test_a_job_that_is_held_back_has_not_arrived():
    jobs = [rigid("a", 0, 1, 5), rigid("b", 1, 1, 5, after=["a"]), rigid("c", 2, 1, 9)]
    assert rounds_of(jobs) == [(0, False), (2, False), (5, True), (10, True)]


def test_a_last_job_that_is_rejected_brings_a_round_only_as_a_trigger():
    jobs = [rigid("a", 0, 1, 30), rigid("huge", 20, 99, 5)]
    assert rounds_of(jobs, triggers={"arrival"}) == [(0, False)]
    assert rounds_of(jobs) == [(0, False), (20, True)]


def test_a_client_hears_of_idle_spells_the_last_arrival_and_the_last_completions():
    with external_run(PARAMS) as (endpoint, _), Peer(endpoint, as_json=True) as peer:
        peer.hello(["arrival", "all_arrived"], when_idle=True)
        peer.expect("welcome")
        peer.decide(peer.expect("schedule"), {"a": [[0, "worker", 1]]}, wake_at=50)
        idle = peer.expect("schedule")
        assert (peer.t, idle["finished"], "all_arrived" in idle) == (50, ["a"], False)
        peer.decide(idle)
        last = peer.expect("schedule")
        assert last["all_arrived"] is True
        peer.decide(last, dict.fromkeys("bc", ((0, "worker", 1),)))
        end = peer.expect("end")
    assert [end["finished"], end["finished_at"], end["stopped"]] == ENDING[0][:3]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_policy_is_told_of_the_end_and_closed(transport):
    run(PARAMS, {"scheduler.policy": "diarist.py:Diarist", "hub.transport": transport})
    assert diary() == ENDING


def test_an_attached_policy_is_told_of_the_end_and_closed():
    with external_run(PARAMS) as (endpoint, _):
        emulator.attach("diarist.py:Diarist", endpoint)
    assert diary() == ENDING


def test_a_policy_that_fails_is_closed():
    with pytest.raises(PolicyError, match="no decision"):
        run(PARAMS, {"scheduler.policy": "diarist.py:Diarist", "scheduler.options.fails": True})
    assert diary() == [["closed"]]


def test_a_stepped_run_closes_its_policy_when_it_ends_or_is_dropped():
    emulation = Emulation(PARAMS, {"scheduler.policy": "diarist.py:Diarist"})
    emulation.next_decision()
    fork = emulation.fork()
    gc.collect()
    assert not Path("diary").exists()
    fork.finish()
    assert diary() == ENDING
    del emulation, fork
    gc.collect()
    assert diary() == [*ENDING, ["closed"]]
