import statistics

import pytest

from emulator import Emulation
from tests.helpers import (
    FAULTS,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    csv_rows,
    finished_jobs,
)
from tests.ps_helpers import BASELINES, SMALL_RUN, UNLIKE_NODES, dl2_trace

NOISY = {
    "ps.noise": 0.05,
    "ps.speed_error": 0.1,
    "ps.epoch_error": 0.2,
    "cluster.restart_delay": 30,
}


@pytest.mark.parametrize("policy", BASELINES)
@pytest.mark.parametrize("trace", ["small-004", "large-002"])
def test_completion_times_are_the_originals(data, trace, policy):
    rows = csv_rows(data / "dl2" / "expected_jct.csv")
    expected = {
        r["job"]: float(r["jct"]) for r in rows if (r["trace"], r["policy"]) == (trace, policy)
    }
    jobs = finished_jobs(Emulation("dl2", dl2_trace(data, trace) | {"scheduler.policy": policy}))
    found = {name: job["jct"] for name, job in jobs.items()}
    means = [statistics.mean(times.values()) for times in (found, expected)]
    assert means[0] == pytest.approx(means[1], rel=1e-3)
    if policy not in ("dl2-srtf", "dl2-tetris"):  # rounding decides their near-ties
        assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("name", ["DRF", "FIFO", "Optimus"])
def test_the_first_slots_counts_are_the_originals(data, name):
    expected = {
        (int(row["slot"]), row["job_id"]): (int(row["num_ps"]), int(row["num_workers"]))
        for row in csv_rows(data / "dl2" / "allocations_small-001_first25slots.csv")
        if row["scheduler"] == name and row["num_workers"] != "0"
    }
    overrides = dl2_trace(data, "small-001") | {"scheduler.policy": f"dl2-{name.lower()}"}
    emulation, found = Emulation("dl2", overrides), {}
    while (view := emulation.next_decision()).now < 25 * 1200:
        decision = emulation.policy.decide(view)
        for job in view.jobs:
            if tasks := decision.allocate.get(job.id, {"placement": job.placement})["placement"]:
                counts = (sum(n for _, role, n in tasks if role == r) for r in ("ps", "worker"))
                found[view.now // 1200, job.id] = tuple(counts)
        emulation.decide(decision)
    assert found == expected != {}


@pytest.mark.parametrize("policy", ["dl2-tetris", "dl2-optimus", "optimus"])
def test_results_are_the_same_on_all_transports_and_attached(policy):
    assert_same_everywhere("dl2", SMALL_RUN | NOISY, policy)


@pytest.mark.parametrize("policy", [*BASELINES, "optimus"])
@pytest.mark.parametrize("speed", ["fitted", "analytic"])
def test_runs_are_sound_with_faults_on_unlike_nodes(policy, speed):
    scale = {"workload.epoch_scale": 3000 if speed == "fitted" else 100}
    overrides = SMALL_RUN | NOISY | FAULTS | UNLIKE_NODES | scale
    emulation = Emulation("dl2", overrides | {"scheduler.policy": policy, "ps.speed": speed})
    assert assert_sound(emulation)["completed"] == 10


@pytest.mark.parametrize("policy", ["dl2-drf", "dl2-srtf", "dl2-optimus", "optimus"])
def test_runs_restore_from_snapshots(policy):
    assert_restores(Emulation("dl2", SMALL_RUN | NOISY | FAULTS | {"scheduler.policy": policy}))


@pytest.mark.parametrize("policy", [*BASELINES, "optimus"])
def test_jobs_finish_where_no_node_holds_a_pair(policy):
    overrides = {"cluster.cpu": 4, "workload.jobs": 3, "scheduler.policy": policy}
    assert assert_sound(Emulation("optimus", overrides))["completed"] == 3
