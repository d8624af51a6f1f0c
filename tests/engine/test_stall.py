import pytest

from emulator import Decision, Emulation, InputError, Policy
from tests.helpers import cli, emulate, finished_jobs, rigid


class Idle(Policy):
    def decide(self, view):
        return Decision()


class Sleepy(Policy):
    """Asks to be woken every other slot, and places its jobs from `begins` on."""

    def __init__(self, begins):
        self.begins = begins

    def decide(self, view):
        plan = view.plan()
        for job in view.waiting if view.now >= self.begins else ():
            plan.place(job)
        return plan.decision(wake_at=view.now + 2 * view.slot)


class Strict(Policy):
    """Submission order, without saying that it never resizes."""

    def decide(self, view):
        plan = view.plan()
        all(plan.place(job) for job in view.waiting)
        return plan.decision()


def test_a_policy_that_places_nothing_is_stopped_although_a_repair_is_always_due():
    overrides = {"cluster.nodes": 32, "faults.failure_interval": 86400, "workload.jobs": 5}
    summary = Emulation("demo", overrides, policy=Idle).finish()
    assert summary["status"] == "failed"
    assert "job j1 would fit, but the scheduler does not place it" in summary["reason"]
    # 100 failures at 32 a day take about 450 slots, and 100 idle slots follow.
    assert summary["slots"] < 800


def test_a_job_may_wait_any_time_for_the_repair_that_it_needs():
    outage = {"time": 0, "type": "fail", "node": 0, "duration": 600_000}
    run = emulate([rigid("a", 5, 4, 10)], {"faults.events": [outage]})
    assert finished_jobs(run)["a"]["finished"] == 600_010


def test_a_node_that_is_never_repaired_is_named_as_the_cause():
    run = emulate(
        [rigid("a", 5, 4, 10)], {"faults.events": [{"time": 0, "type": "fail", "node": 0}]}
    )
    assert "job a does not fit with 1 node down or draining" in run.finish()["reason"]


def test_a_job_that_only_a_resize_could_fit_is_named_ahead_of_those_that_it_blocks():
    specs = [rigid("large", 0, 8, 10), rigid("small", 1, 1, 10)]
    reason = emulate(specs, {"cluster.max_nodes": 2}, policy=Strict).finish()["reason"]
    assert (
        "job large needs 8 gpu; the cluster has 4, and the scheduler has not resized it" in reason
    )


@pytest.mark.parametrize(("begins", "status"), [(300 * 600, "finished"), (1e18, "failed")])
def test_wake_ups_put_the_verdict_off_for_long_but_not_for_ever(begins, status):
    run = emulate([rigid("a", 0, 1, 10)], {"scheduler.stall_slots": 5}, policy=Sleepy(begins))
    assert run.finish()["status"] == status


@pytest.mark.parametrize(
    ("params", "key", "value", "named"),
    [
        ("demo", "workload.duration", 1e18, "workload.duration"),
        ("demo", "workload.interval", 1e9, "jobs would arrive for"),
        ("demo", "cluster.start_delay", 1e18, "cluster.start_delay"),
        ("redundancy", "workload.base_duration", 1e18, "workload.base_duration"),
        ("metanet", "workload.applications", [1e12], "would last"),
        ("deepboot", "workload.request_duration", 1e18, "would last"),
    ],
)
def test_a_generated_run_of_ages_is_refused_unless_it_has_an_end(params, key, value, named):
    with pytest.raises(InputError, match=f"{named}.*years, and the limit is 30"):
        Emulation(params, {key: value})
    assert Emulation(params, {key: value, "clock.until": 10}).finish()["time"] <= 10


@pytest.mark.parametrize(
    "trace",
    [
        "id,submit,gpus,duration,eligible\na,0,1,60,1700000000000\n",
        "id,submit,tasks,base_duration\na,0,1,1e14\n",
    ],
)
def test_a_trace_of_ages_gets_status_2(tmp_path, trace):
    (tmp_path / "jobs.csv").write_text(trace)
    ended = cli("run", "replay", "--set", "workload.trace=jobs.csv")
    assert (ended.returncode, "years" in ended.stderr) == (2, True)
    assert not (tmp_path / "logs").exists()
