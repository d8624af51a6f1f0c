"""Gavel's shares and rounds."""

import numpy as np
import pytest

from benchmarks.results import gavel as reference
from emulator import Emulation
from emulator.policies.gavel import shares
from tests.helpers import (
    FAULTS,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    emulate,
    finished_jobs,
    rigid,
)

POLICIES = ["gavel-fifo", "gavel-max-min", "gavel-makespan", "gavel-finish-time"]
SMALL = {"workload.jobs": 14, "workload.interval": 100, "workload.duration": 1500}
MIXED_NODES = {"cluster.groups": [{"nodes": 2, "gpu_counts": {"k80": 3, "v100": 2, "p100": 1}}]}


def on_pair(jobs, policy, **options):
    """One slow GPU and one fast, on one node."""
    params = {
        "cluster": {"groups": [{"nodes": 1, "gpu_counts": {"slow": 1, "fast": 1}}]},
        "models": {"rates": {"keen": {"fast": 4, "slow": 1}, "flat": {"fast": 1, "slow": 0.9}}},
        "scheduler": {"policy": policy, "options": options},
    }
    return emulate(jobs, params=params)


def test_the_stored_optima_are_reached(data):
    errors = reference.optimum_errors(data / "gavel")
    assert len(errors) == 20
    assert max(errors) < 1e-6


def test_fifo_picks_the_stored_types(data):
    jobs = [j for j in reference.rows_of(data / "gavel/lp_jobs.csv") if j["case"] == "forty"]
    rates = np.array([[float(job[f"rate_{t}"]) for t in reference.TYPES] for job in jobs])
    gpus = np.array([float(job["gpus"]) for job in jobs])
    found = shares.fifo(shares.Problem(rates, gpus, np.array([8.0, 16, 24])), rates)
    picked = [reference.TYPES[own.argmax()] if own.any() else "" for own in found]
    assert picked == [job["fifo_type"] for job in jobs]


@pytest.mark.parametrize(
    ("policy", "mean", "makespan", "tolerance"),
    [("fifo", 18643.392, 68321.278, 0.01), ("max-min", 13766.019, 61591.154, 0.06)],
)
def test_its_trace_gives_its_simulators_figures(data, policy, mean, makespan, tolerance):
    summary = reference.on_reference(data / "gavel", policy)
    assert summary["avg_jct"] == pytest.approx(mean, rel=tolerance)
    assert summary["makespan"] == pytest.approx(makespan, rel=0.03)


def test_under_fifo_a_job_moves_up_when_a_faster_gpu_comes_free():
    jobs = [rigid("a", 0, 1, 400, model="keen"), rigid("b", 0, 1, 760, model="keen")]
    ended = finished_jobs(on_pair(jobs, "gavel-fifo"))
    # `b` does 360 on the slow GPU in the first round, and the other 400 at four times the pace.
    assert (ended["a"]["jct"], ended["b"]["jct"], ended["b"]["restarts"]) == (100, 460, 1)
    assert finished_jobs(on_pair(jobs, "gavel-fifo", agnostic=True))["b"]["restarts"] == 0


def test_makespan_gives_the_fast_gpu_to_the_job_that_gains_by_it():
    jobs = [rigid("a", 0, 1, 9000, model="flat"), rigid("b", 0, 1, 40000, model="keen")]
    assert on_pair(jobs, "gavel-makespan").finish()["makespan"] == pytest.approx(10000)


def test_time_is_shared_by_weight():
    jobs = [rigid(name, 0, 4, 36000, priority=weight) for name, weight in (("a", 3), ("b", 1))]
    ended = finished_jobs(emulate(jobs, {"scheduler.policy": "gavel-max-min"}))
    assert ended["a"]["jct"] == pytest.approx(36000 / 0.75, abs=720)


def test_a_job_wider_than_any_type_is_rejected():
    ended = finished_jobs(on_pair([rigid("a", 0, 2, 10), rigid("b", 0, 1, 10)], "gavel-max-min"))
    assert (ended["a"]["status"], ended["b"]["status"]) == ("rejected", "completed")


def test_a_solver_that_runs_out_of_time_is_counted():
    overrides = SMALL | {"scheduler.options.time_limit": 1e-9}
    summary = assert_sound(Emulation("gavel", overrides))
    assert summary["completed"] == 14
    assert summary["counters"]["solver_fallbacks"] > 0


@pytest.mark.parametrize("agnostic", [False, True])
@pytest.mark.parametrize("policy", POLICIES)
def test_it_is_sound_with_faults_on_nodes_of_several_types(policy, agnostic):
    overrides = SMALL | FAULTS | MIXED_NODES | {"scheduler.policy": policy}
    summary = assert_sound(Emulation("gavel", overrides | {"scheduler.options.agnostic": agnostic}))
    assert summary["completed"] + summary["rejected"] == 14
    assert summary["completed"] > 10


@pytest.mark.parametrize("cluster", [{"nodes": 2, "gpu": 4}, {"nodes": 1, "cpu": 2}])
def test_it_runs_jobs_with_no_model_on_a_cluster_with_no_types(cluster):
    jobs = [rigid(f"j{n}", n, (0, 0.5, 3)[n % 3], 500, cpus=1) for n in range(6)]
    run = emulate(jobs, {"scheduler.policy": "gavel-max-min"}, params={"cluster": cluster})
    assert assert_sound(run)["completed"] == 6


def test_it_restores_and_attaches():
    assert_restores(Emulation("gavel", SMALL | MIXED_NODES), every=20)
    assert_same_everywhere("gavel", SMALL | MIXED_NODES, "gavel-max-min")
