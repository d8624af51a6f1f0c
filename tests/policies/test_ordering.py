import pytest

from emulator import Emulation, Policy, best_fit
from emulator.policies.ordering import (
    by_attained_service,
    fixed_key,
    start_preempting,
    start_skipping,
)
from tests.helpers import emulate, finished_jobs, rigid


class ResponseRatio(Policy):
    """The highest response ratio next, with the same key in every round."""

    def __init__(self, start_jobs=start_skipping):
        self.start_jobs = start_jobs

    def key(self, job):
        return -(self.now - job.submitted) / job.estimate

    def decide(self, view):
        self.now, plan = view.now, view.plan()
        self.start_jobs(view, plan, self.key, best_fit)
        return plan.decision()


def test_a_key_that_depends_on_the_time_is_followed():
    # At 100 s, `long` has waited 0.99 times its estimate and `short` 5 times.
    specs = [
        rigid("first", 0, 4, 100, estimate=100),
        rigid("long", 1, 4, 100, estimate=100),
        rigid("short", 50, 4, 10, estimate=10),
    ]
    jobs = finished_jobs(emulate(specs, policy=ResponseRatio()))
    assert (jobs["short"]["started"], jobs["long"]["started"]) == (100, 110)


def test_only_a_fixed_key_is_kept_between_rounds():
    calls = {"plain": 0, "fixed": 0}

    def counting(name):
        def key(job):
            calls[name] += 1
            return 0

        return key

    plain, fixed = counting("plain"), fixed_key(counting("fixed"))
    run = emulate([rigid(f"j{n}", n, 4, 1000) for n in range(10)], {"scheduler.policy": "sjf"})
    while (view := run.next_decision()).now < 9:
        assert list(view.waiting_by(plain)) == list(view.waiting_by(fixed))
        run.decide()
    # The first job starts at once, and each of the other nine joins the queue in turn.
    assert calls == {"plain": 1 + sum(range(1, 9)), "fixed": 10}


class TakingTurns(Policy):
    triggers = {"slot", "completion"}

    def decide(self, view):
        plan = view.plan()
        start_preempting(view, plan, by_attained_service, best_fit)
        return plan.decision()


@pytest.mark.parametrize("policy", [None, TakingTurns], ids=["las", "a user's own"])
def test_a_restart_that_takes_a_whole_turn_is_followed_by_as_long_a_run(policy):
    overrides = {"scheduler.policy": "las", "clock.slot": 60, "cluster.restart_delay": 60}
    jobs = finished_jobs(emulate([rigid(n, 0, 4, 180) for n in "ab"], overrides, policy=policy))
    # Each runs 60 s at once, and twice more after a restart of 60 s.
    assert sorted(job["finished"] for job in jobs.values()) == [480, 600]


@pytest.mark.parametrize("delay", [60, 150])
def test_las_finishes_the_demo_with_long_restarts(delay):
    overrides = {"clock.slot": 60, "cluster.restart_delay": delay, "workload.jobs": 60}
    summary = Emulation("demo", {"scheduler.policy": "las", **overrides}).finish()
    assert (summary["status"], summary["completed"]) == ("finished", 60)
