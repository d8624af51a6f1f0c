import math

import pytest

from emulator import Emulation
from tests.helpers import FAULTS, emulate, finished_jobs, rigid


def scripted(specs, *events, **overrides):
    faults = {"faults.checkpoint_interval": 100, "faults.events": list(events)}
    return emulate(specs, faults | {key.replace("__", "."): v for key, v in overrides.items()})


def test_a_failure_costs_the_work_since_the_last_checkpoint():
    failure = {"time": 270, "type": "fail", "node": 0, "duration": 130}
    emulation = scripted([rigid("a", 0, 4, 500)], failure, cluster__restart_delay=10)
    job = finished_jobs(emulation)["a"]
    # Saved at 200; back at 400; 300 s of work left after the delay.
    assert (job["finished"], job["wait"], job["lost_time"], job["crashes"]) == (710, 130, 70, 1)
    assert emulation.summary["lost_gpu_seconds"] == 4 * 70
    assert emulation.summary["goodput"] == round(500 / 580, 6)


def test_a_completion_comes_before_a_failure_at_the_same_instant():
    emulation = scripted(
        [rigid("a", 0, 4, 50), rigid("b", 60, 4, 1)],
        {"time": 50, "type": "fail", "node": 0, "duration": 20},
    )
    jobs = finished_jobs(emulation)
    assert (jobs["a"]["finished"], jobs["b"]["started"]) == (50, 70)


def test_a_crash_restarts_a_job_from_its_checkpoint():
    emulation = scripted([rigid("a", 0, 1, 500)], {"time": 150, "type": "crash", "job": "a"})
    assert finished_jobs(emulation)["a"]["finished"] == 550


def test_a_draining_node_finishes_its_jobs_and_takes_no_new_ones():
    events = {"time": 5, "type": "drain", "node": 0}, {"time": 90_000, "type": "repair", "node": 0}
    jobs = finished_jobs(scripted([rigid("a", 0, 1, 100), rigid("b", 10, 1, 1)], *events))
    assert (jobs["a"]["finished"], jobs["b"]["started"]) == (100, 90_000)


def test_a_slow_node_stretches_its_jobs():
    slow = {"time": 20, "type": "slow", "node": 0, "duration": 40, "factor": 0.25}
    assert finished_jobs(scripted([rigid("a", 0, 1, 100)], slow))["a"]["finished"] == 130


def test_a_cluster_that_never_comes_back_ends_the_run():
    summary = scripted([rigid("a", 0, 1, 100)], {"time": 1, "type": "fail", "node": 0}).finish()
    assert (summary["status"], summary["unfinished"]) == ("failed", 1)


def test_seeded_crashes_cost_what_the_closed_form_says():
    """A stretch of length T that restarts at rate 1/M takes M (e^(T/M) - 1) on average."""
    specs = [rigid(f"j{n}", 0, 1, 1000) for n in range(400)]
    faults = {"faults.crash_interval": 200, "faults.checkpoint_interval": 100, "cluster.gpu": 400}
    summary = emulate(specs, faults).finish()
    assert summary["avg_jct"] == pytest.approx(10 * 200 * math.expm1(100 / 200), rel=0.02)


def test_seeded_failures_come_at_their_rate():
    faults = {"faults.failure_interval": 900, "faults.repair_time": 100, "cluster.nodes": 50}
    summary = emulate([rigid("late", 100_000, 1, 0)], faults).finish()
    assert summary["node_failures"] == pytest.approx(50 * 100_000 / (900 + 100), rel=0.04)


def test_the_policy_changes_neither_the_workload_nor_the_node_faults():
    def course(policy):
        overrides = {**FAULTS, "scheduler.policy": policy, "clock.until": 50_000}
        emulation = Emulation("demo", overrides)
        jobs = finished_jobs(emulation)
        faults = [emulation.summary[key] for key in ("node_failures", "node_drains", "slow_spells")]
        return {name: (job["submitted"], job["gpus"]) for name, job in jobs.items()}, faults

    assert course("fifo") == course("srtf")
