import statistics

import numpy as np
import pytest

from emulator import Emulation
from emulator.policies.headway.surface import estimate, sizes_to
from tests.helpers import (
    FAULTS,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    emulate,
    finished_jobs,
)
from tests.ps_helpers import CLUSTER, SMALL_RUN, UNLIKE_NODES, dl2_trace, ps_job, write_profile

HEADWAY = {"scheduler.policy": "headway"}
SHORT_MIX = {"cifar10": 4, "ncf": 4, "bert": 1, "deepspeech2": 1}
ELASTIC_RUN = {"workload.jobs": 12, "workload.mix": SHORT_MIX, "cluster.nodes": 4}
PS_RUN = SMALL_RUN | {"ps.noise": 0.05, "cluster.restart_delay": 30}
CONVERGING_RUN = {"workload.jobs": 5, "cluster.nodes": 4}
RUNS = pytest.mark.parametrize(
    ("params", "overrides"), [("pollux", ELASTIC_RUN), ("dl2", PS_RUN), ("optimus", CONVERGING_RUN)]
)


def elastic(name, application, submit=0, gpus=1):
    fields = {"application": application, "gpus": gpus, "batch_size": "auto"}
    return {"id": name, "kind": "elastic", "submit": submit, **fields}


def on_gpus(specs, overrides=None):
    return emulate(specs, HEADWAY | (overrides or {}), params="pollux")


def on_servers(specs, overrides=None):
    return emulate(specs, HEADWAY | (overrides or {}), params=CLUSTER)


def test_it_beats_pollux_with_no_truth():
    overrides = {"seed": 3, "workload.jobs": 40, "workload.mix": SHORT_MIX, "cluster.nodes": 6}
    ours, pollux = (Emulation("pollux", overrides | policy).finish() for policy in (HEADWAY, {}))
    assert ours["avg_jct"] < 0.95 * pollux["avg_jct"]
    assert ours["p99_jct"] < 1.1 * pollux["p99_jct"]
    assert not ours["oracle"]


def test_it_beats_the_optimus_oracle_on_measured_speeds(data):
    ours, oracle = (
        Emulation("dl2", dl2_trace(data, "small-003") | {"scheduler.policy": name}).finish()
        for name in ("headway", "dl2-optimus")
    )
    assert ours["avg_jct"] < 0.82 * oracle["avg_jct"]


def test_it_looks_past_a_local_optimum():
    speeds = {(p, w): 40 + 10 * p - 3 * w for p in range(1, 7) for w in range(1, 7)}
    speeds |= {(2, 1): 40, (1, 2): 0}
    overrides = {"workload.profiles": write_profile(speeds), "ps.max_tasks": 6, "ps.noise": 0}
    job = finished_jobs(on_servers([ps_job("a", 30_000)], overrides))["a"]
    assert job["jct"] == pytest.approx(30_000 * 115 / speeds[6, 1], rel=0.03)


def test_the_job_with_less_left_goes_first():
    specs = [ps_job("long", 2000), ps_job("short", 200, submit=100)]
    jobs = finished_jobs(on_servers(specs, {"cluster.nodes": 1, "cluster.cpu": 4}))
    assert jobs["short"]["wait"] == 0
    assert jobs["long"]["wait"] == pytest.approx(jobs["short"]["jct"])


def test_a_long_job_is_not_starved_by_an_endless_stream_of_short_ones():
    speeds = write_profile({(1, 1): 115})
    stream = [ps_job(str(n), 100, submit=100 * n) for n in range(400)]
    overrides = {"cluster.nodes": 1, "cluster.cpu": 4, "workload.profiles": speeds}
    jobs = finished_jobs(on_servers([ps_job("long", 500), *stream], overrides))
    assert jobs["long"]["finished"] < stream[-1]["submit"] / 2


def test_a_later_job_profits_from_what_an_earlier_one_measured():
    jobs = finished_jobs(on_gpus([elastic("first", "cifar10"), elastic("next", "cifar10", 6000)]))
    assert jobs["next"]["restarts"] < jobs["first"]["restarts"]
    assert jobs["next"]["jct"] < 0.95 * jobs["first"]["jct"]


def test_dearer_restarts_are_rarer():
    def restarts(delay):
        runs = (ELASTIC_RUN | {"cluster.restart_delay": delay, "seed": seed} for seed in (1, 2, 3))
        return sum(Emulation("pollux", each | HEADWAY).finish()["restarts"] for each in runs)

    assert restarts(600) < restarts(1) / 2


@pytest.mark.parametrize(("between", "start"), [(True, 70), (False, 120)])
def test_it_acts_on_arrivals_unless_held_to_slots(between, start):
    emulation = on_gpus([elastic("a", "ncf", 70)], {"scheduler.options.between_slots": between})
    assert finished_jobs(emulation)["a"]["started"] == start


def test_the_surface_averages_noise_and_doubts_what_is_far():
    random, sizes = np.random.default_rng(1), sizes_to(16)
    near = [(p, w) for p in range(1, 7) for w in range(1, 7)]
    points = {(p, w): ((p * w) ** 0.3 * random.normal(1, 0.1), 1) for p, w in near}
    speeds, doubts = (dict(zip(sizes, each, strict=True)) for each in estimate(points, sizes, 0.1))

    def error(speed):
        return statistics.mean(abs(speed(size) / (size[0] * size[1]) ** 0.3 - 1) for size in near)

    assert error(speeds.get) < 0.7 * error(lambda size: points[size][0])
    assert doubts[16, 16] > 3 * doubts[3, 3]


@RUNS
def test_results_are_the_same_on_all_transports_and_attached(params, overrides):
    assert_same_everywhere(params, overrides, "headway")


@RUNS
def test_runs_restore_from_snapshots(params, overrides):
    assert_restores(Emulation(params, overrides | HEADWAY | FAULTS), every=23)


@RUNS
def test_runs_are_sound_with_faults_on_unlike_nodes(params, overrides):
    faults = {key: value / 4 for key, value in FAULTS.items()}
    summary = assert_sound(Emulation(params, overrides | HEADWAY | faults | UNLIKE_NODES))
    assert summary["completed"] == summary["jobs"]


@RUNS
def test_a_fresh_policy_takes_over_mid_run(params, overrides):
    emulation = Emulation(params, overrides | HEADWAY)
    for _ in range(15):
        emulation.next_decision()
        emulation.decide()
    summary = assert_sound(emulation.fork(emulation.setup.new_policy()))
    assert summary["completed"] == summary["jobs"]


def test_both_kinds_share_one_cluster():
    specs = [elastic(f"e{n}", "cifar10", 400 * n, 4) for n in range(4)]
    specs += [ps_job(f"p{n}", 600, "inception-bn", 150 + 300 * n) for n in range(4)]
    emulation = on_gpus(specs, {"cluster.nodes": 2, "cluster.cpu": 16})
    assert_restores(emulation.fork(), every=23)
    assert assert_sound(emulation)["completed"] == 8
    jobs = finished_jobs(emulation)
    assert [jobs[name]["wait"] for name in ("e0", "p0", "p1")] == [0, 0, 0]
    assert jobs["p1"]["finished"] < jobs["e0"]["finished"]


@pytest.mark.parametrize("lending", ["gpu", "node", "none"])
def test_it_trains_around_inference_pods(lending):
    overrides = ELASTIC_RUN | {"workload.requests": 200, "inference.lending": lending}
    summary = assert_sound(Emulation("deepboot", overrides | HEADWAY))
    assert summary["completed"] == summary["jobs"]
    assert bool(summary["lending"]["gpus_taken_back"]) == (lending != "none")
