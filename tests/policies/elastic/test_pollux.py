from collections import Counter
from statistics import mean

import pytest
from pytest import approx

from emulator import Emulation
from emulator.policies.elastic.autoscaling import Autoscaler
from emulator.support.errors import InputError
from tests.helpers import (
    FAULTS,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    csv_rows,
    emulate,
    finished_jobs,
    run,
)
from tests.jobs.elastic.cases import elastic, reference_inputs

POLICIES = ("tiresias", "optimus-oracle", "pollux")
SMALL = {
    "cluster.nodes": 4,
    "workload.jobs": 8,
    "workload.mix": {"cifar10": 3, "ncf": 1, "bert": 1},
}
GENETIC = {
    "scheduler.options": {"search": "genetic", "population": 12, "generations": 4},
    "clock.until": 1800,
}
AUTOSCALING = {"cluster.nodes": 1, "cluster.max_nodes": 8}


def states(emulation):
    """The view at every decision but the first."""
    while emulation.next_decision() is not None:
        emulation.decide()
        if (view := emulation.next_decision()) is not None:
            yield view


@pytest.mark.parametrize(("load", "numbers"), [("0.5", range(1, 9)), ("1.0", [1, 6])])
def test_the_published_means_are_met(data, load, numbers):
    rows = csv_rows(data / "pollux" / "expected" / "avg_jct_by_load.csv")
    theirs = [float(r["avg_jct"]) for r in rows if (r["load"], r["policy"]) == (load, "pollux")]
    ours = [Emulation("pollux", reference_inputs(data, load, n)).finish() for n in numbers]
    assert mean(s["avg_jct"] for s in ours) == approx(
        mean(theirs[n - 1] for n in numbers), rel=0.03
    )
    assert not any(summary["oracle"] for summary in ours)


def test_the_shipped_params_run_with_nothing_downloaded():
    summary = run("pollux", {"workload.load": 0.2}).summary
    assert (summary["policy"], summary["completed"]) == ("pollux", 32)
    assert summary["p99_jct"] > summary["avg_jct"] and summary["avg_finish_time_fairness"] > 0


def test_a_job_at_most_doubles_and_keeps_to_its_limits():
    specs = [elastic("a", 1, application="imagenet", batch=200), elastic("n", 1, 8, 256, "ncf")]
    settings = {"clock.until": 1500, "scheduler.options.max_job_gpus": 24}
    sizes, small = [], set()
    for view in states(emulate(specs, settings, params="pollux")):
        sizes.append(view.by_id["a"].count())
        if "n" in view.by_id:
            observed = view.by_id["n"].observed
            small.add((view.by_id["n"].count(), observed["local_batch"] * observed["passes"]))
    assert list(dict.fromkeys(sizes)) == [1, 2, 4, 8, 16, 24]
    assert small <= {(1, 32768)}


@pytest.mark.parametrize("avoid", [True, False])
def test_distributed_jobs_share_a_node_only_without_avoidance(avoid):
    settings = {"workload.load": 0.5, "clock.until": 20000}
    settings["scheduler.options.avoid_interference"] = avoid
    most = 0
    for view in states(Emulation("pollux", settings)):
        spanning = [job.placement for job in view.jobs if len(job.placement) > 1]
        most = max([most, *Counter(node for each in spanning for node, _, _ in each).values()])
    assert (most == 1) == avoid


def test_a_lower_exponent_evens_out_the_speedups():
    def gap(fairness):
        specs = [elastic("a", 1, 1, 200, "imagenet"), elastic("b", 1, 1, 8, "yolov3")]
        settings = {"clock.until": 6000, "scheduler.options.fairness": fairness}
        emulation = emulate(specs, settings, params="pollux")
        for view in states(emulation):
            speedup = emulation.policy.goodputs.speedup
            one, other = (speedup(job, len(job.placement), job.count(), 32) for job in view.jobs)
        return abs(one - other)

    assert gap(-10.0) < gap(1.0)


def test_the_genetic_search_is_seeded():
    def allocations(seed):
        specs = [elastic(f"j{n}", 1, 1, 128, "cifar10") for n in range(5)]
        emulation = emulate(specs, GENETIC | {"seed": seed}, params="pollux")
        emulation.finish()
        return emulation.records.allocations

    assert allocations(1) == allocations(1) != allocations(2)


@pytest.mark.parametrize(
    ("policy", "settings"),
    [*((policy, {}) for policy in POLICIES), ("pollux", GENETIC), ("pollux", AUTOSCALING)],
)
def test_a_run_is_the_same_everywhere_and_restores(policy, settings):
    assert_same_everywhere("pollux", SMALL | settings, policy)
    rough = {
        "training.interference": 0.3,
        "scheduler.policy": policy,
        "faults.crash_interval": 2000,
    }
    assert_restores(Emulation("pollux", SMALL | settings | rough), every=5)


@pytest.mark.parametrize(
    ("policy", "settings"),
    [*((policy, {}) for policy in (*POLICIES, "las")), ("pollux", {"cluster.max_nodes": 9})],
)
def test_faults_and_unlike_nodes_leave_a_run_sound(policy, settings):
    groups = [{"nodes": 2, "gpu": 8}, {"nodes": 1, "gpu": 0}, {"nodes": 3, "gpu": 2, "speed": 0.7}]
    faults = {key: value / 4 for key, value in FAULTS.items()}
    cluster = {"cluster": {"groups": groups, "restart_delay": 30}, "workload.jobs": 25}
    mix = {"workload.mix": SMALL["workload.mix"], "scheduler.policy": policy}
    summary = assert_sound(Emulation("pollux", cluster | mix | faults | settings))
    assert summary["completed"] == 25
    assert min(summary["crashes"], summary["node_failures"], summary["node_drains"]) > 0


@pytest.mark.parametrize("policy", POLICIES)
def test_a_job_with_nowhere_else_stays_on_a_draining_node(policy):
    drain = {"faults.events": [{"time": 200.0, "type": "drain", "node": 0}], "cluster.nodes": 1}
    specs = [elastic("a", 1, 2, 1024, "cifar10")]
    job = finished_jobs(emulate(specs, drain | {"scheduler.policy": policy}, params="pollux"))["a"]
    assert (job["status"], job["wait"]) == ("completed", 59)


@pytest.mark.parametrize(("first", "then"), [("tiresias", "pollux"), ("pollux", "tiresias")])
def test_a_policy_takes_over_in_the_middle_of_a_run(first, then):
    emulation = Emulation("pollux", SMALL | {"scheduler.policy": first})
    newcomer = Emulation("pollux", {"scheduler.policy": then}).policy
    while (view := emulation.next_decision()) is not None:
        emulation.decide(newcomer.decide(view) if view.now > 900 else None)
    assert (emulation.summary["completed"], emulation.summary["refused"]) == (8, 0)


def test_the_cluster_grows_with_the_work_and_shrinks_after_it():
    specs = [elastic(f"j{n}", 1, 1, 20, "deepspeech2") for n in range(4)]
    specs += [elastic(f"n{n}", 9000 + 60 * n, 1, 256, "ncf") for n in range(40)]
    emulation = emulate(specs, AUTOSCALING, params="pollux")
    sizes = [view.ledger.size for view in states(emulation)]
    assert sizes[:15] == [1] * 15 and sizes[15] > 1
    assert max(sizes) >= 4 and sizes[-1] == 1
    changes = [(e["time"], e["nodes"]) for e in emulation.records.log if "resized" in e["event"]]
    times, nodes = zip((0, 1), *changes, (emulation.summary["time"], 0), strict=True)
    seconds = sum(n * (end - start) for n, start, end in zip(nodes, times, times[1:], strict=False))
    assert emulation.summary["node_hours"] == approx(seconds / 3600, abs=1e-3)


@pytest.mark.parametrize(
    ("sample", "work", "size"),
    [(0.5, 9.0, 8), (0.9, 5.4, 11), (0.9, 50.0, 16), (0.1, 1.0, 4), (0.1, 3.0, 6)],
)
def test_autoscaling_bisects_towards_the_middle_of_the_band(sample, work, size):
    scaler = Autoscaler(0.4, 0.6)
    sizes = [scaler.size(sample, 8, 4, 16, lambda nodes: work / nodes) for _ in range(17)]
    assert sizes == [8] * 15 + [size, 8]  # a resize discards the samples


def test_an_empty_band_of_utility_is_bad_input():
    with pytest.raises(InputError, match=r"options\.low_utility.*below high_utility"):
        Emulation("pollux", {"scheduler.options.low_utility": 0.9})


@pytest.mark.parametrize(("options", "last"), [({}, 4), ({"min_nodes": 2}, 2)])
def test_without_max_nodes_an_idle_cluster_shrinks_only_to_a_stated_least(options, last):
    specs = [elastic(f"n{n}", 1 + 60 * n, 1, 256, "ncf") for n in range(20)]
    emulation = emulate(specs, {"cluster.nodes": 4, "scheduler.options": options}, params="pollux")
    assert [view.ledger.size for view in states(emulation)][-1] == last
