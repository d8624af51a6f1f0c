"""Forks and snapshots of a run whose policy was given in Python."""

import threading

import pytest

from emulator import Emulation, InputError, Policy, PolicyError
from tests.helpers import without_wall_times

FEW = {"workload.jobs": 80, "cluster.nodes": 4}


def started(name):
    return Emulation("demo", {"scheduler.policy": name}).policy


def stepped(run, rounds):
    for _ in range(rounds):
        run.next_decision()
        run.decide()
    return run


class Alternating(Policy):
    """Has an argument, remembers jobs of the view, and has no snapshot."""

    def __init__(self, stride):
        self.stride, self.queue = stride, []

    def decide(self, view):
        plan = view.plan()
        self.queue += view.arrived
        self.queue = self.queue[:: self.stride]
        self.queue = [job for job in self.queue if not plan.place(job)]
        return plan.decision()


@pytest.mark.parametrize("rounds", [0, 25])
def test_a_fork_goes_on_under_the_given_policy_and_says_so(rounds):
    expected = Emulation("demo", {**FEW, "scheduler.policy": "sjf"}).finish()
    fork = stepped(Emulation("demo", FEW, policy=started("sjf")), rounds).fork().fork()
    assert without_wall_times(fork.finish()) == without_wall_times(expected)
    assert fork.summary["policy"] == "sjf"
    assert expected["avg_jct"] != Emulation("demo", FEW).finish()["avg_jct"]


def test_a_fork_has_its_own_copy_of_what_the_policy_remembers():
    expected = without_wall_times(Emulation("demo", FEW, policy=Alternating(-1)).finish())
    run = stepped(Emulation("demo", FEW, policy=Alternating(-1)), 60)
    assert run.policy.queue
    assert without_wall_times(run.fork().finish()) == expected
    assert without_wall_times(run.finish()) == expected
    assert (expected["policy"], expected["refused"]) == ("Alternating", 0)


@pytest.mark.parametrize("round_is_open", [False, True])
def test_a_policy_that_takes_over_in_a_fork_gets_what_it_asks_for(round_is_open):
    run = stepped(Emulation("demo", FEW), 25)
    if round_is_open:
        run.next_decision()
    summary = run.fork(started("srtf")).finish()
    assert (summary["policy"], summary["scheduler"], summary["oracle"]) == ("srtf", "srtf", True)
    assert (summary["completed"], summary["refused"]) == (80, 0)
    assert summary["restarts"] > 0 == run.finish()["restarts"]


def test_a_snapshot_is_not_silently_taken_over_by_the_params_policy():
    run = stepped(Emulation("demo", FEW, policy=started("sjf")), 5)
    with pytest.raises(InputError, match="under sjf"):
        Emulation.restored(run.setup, run.snapshot())


def test_a_policy_that_cannot_be_copied_is_named():
    policy = Alternating(1)
    policy.lock = threading.Lock()
    with pytest.raises(PolicyError, match="copying the policy Alternating"):
        Emulation("demo", FEW, policy=policy).fork()
