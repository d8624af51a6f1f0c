import pytest

from emulator import Emulation, InputError
from tests.helpers import (
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    emulate,
    finished_jobs,
)
from tests.jobs.redundant.cases import history, on_nodes, redundant

POLICIES = [
    ("redundancy", {"extra": 2, "mapper": "packing"}),
    ("redundancy", {"threshold": "auto"}),
    ("opportunistic", {"extra": 3}),
    ("relaunch", {"after": 1.5}),
    ("relaunch", {}),
    ("learned-redundancy", {}),
]
every_policy = pytest.mark.parametrize(("policy", "options"), POLICIES)
FAULTS = {
    "clock.slot": 20,
    "cluster.start_delay": 0.5,
    "cluster.restart_delay": 2,
    "faults.failure_interval": 300,
    "faults.drain_interval": 300,
    "faults.slow_interval": 150,
    "faults.crash_interval": 100,
    "faults.checkpoint_interval": 5,
    **{f"faults.{key}_time": 20 for key in ("repair", "drain", "slow")},
}
# A run lasts as long as its slowest job, so bounded tails keep it short.
BOUNDED = {
    "workload.base_duration": [5, 10, 20],
    "stragglers.slowdown": {"dist": "truncated-pareto", "low": 1, "high": 5, "alpha": 2},
}
UNLIKE = {
    "cluster.nodes": None,
    "cluster.groups": [{"nodes": 8, "cpu": 4, "speed": 2}, {"nodes": 6}, {"nodes": 2, "cpu": 1}],
    "workload.task_cpus": [0.5, 1, 2],
}


def launched(specs, nodes=8, **options):
    jobs = finished_jobs(on_nodes([1] * nodes, specs, cpu=10, **options))
    return [jobs[spec["id"]]["launched_tasks"] for spec in specs]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 3, 3]),
        ({"extra": 2}, [3, 5, 5]),
        ({"factor": 1.5}, [1, 4, 4]),
        ({"threshold": 60}, [2, 6, 3]),
        ({"threshold": 60, "extra": 1}, [2, 4, 3]),
        ({"threshold": 0}, [1, 3, 3]),
    ],
)
def test_jobs_expand_when_their_size_is_strictly_below_the_threshold(options, expected):
    specs = [redundant("a", 0, 1, 10), redundant("b", 0, 3, 19), redundant("c", 0, 3, 10, 2)]
    assert launched(specs, **options) == expected


@pytest.mark.parametrize("policy", ["redundancy", "opportunistic"])
def test_more_tasks_than_nodes_are_capped_and_counted(policy):
    specs = [redundant("a", 0, 3, 5), redundant("b", 6, 1, 5), redundant("c", 12, 4, 5)]
    run = on_nodes([1] * 4, specs, policy=policy, extra=3)
    jobs = finished_jobs(run)
    assert (jobs["a"]["launched_tasks"], jobs["c"]["launched_tasks"]) == (4, 4)
    assert run.summary["by_kind"]["redundant"]["capped"] == 2


def test_the_head_waits_for_all_its_nodes_and_blocks_the_queue():
    specs = [redundant("a", 0, 1, 10), redundant("b", 1, 3, 10), redundant("c", 2, 1, 10)]
    jobs = finished_jobs(on_nodes([1] * 5, specs, extra=1))
    assert [jobs[name]["started"] for name in "abc"] == [0, 10, 20]


@pytest.mark.parametrize(("mapper", "nodes"), [("spreading", [2, 1]), ("packing", [1, 2])])
def test_mappers_take_nodes_by_reserved_fraction_or_by_index(mapper, nodes):
    # The first job reserves all of node 0 and half of node 1, which has more free than node 2.
    groups = [{"nodes": 1, "cpu": cpu} for cpu in (4, 8, 2)]
    params = {"cluster": {"groups": groups}, "scheduler": {"policy": "redundancy"}}
    specs = [redundant("a", 0, 2, 10, 4), redundant("b", 0, 2, 10)]
    run = emulate(specs, {"scheduler.options.mapper": mapper}, params=params)
    run.finish()
    assert history(run, "b")[0][2] == nodes


def test_spreading_breaks_ties_by_index():
    run = on_nodes([1] * 3, [redundant("a", 0, 2, 10), redundant("b", 0, 2, 10)], cpu=5)
    run.finish()
    assert [history(run, name)[0][2] for name in "ab"] == [[0, 1], [2, 0]]


def test_a_primary_task_evicts_the_oldest_redundant_one_and_no_more():
    specs = [redundant(name, time, 1, 10) for time, name in enumerate("abc")]
    run = on_nodes([1, 1], specs, cpu=2, policy="opportunistic", extra=1, mapper="packing")
    jobs = finished_jobs(run)
    assert history(run, "a") == [
        (0, "scheduled", [0, 1]),
        (2, "trimmed", [0]),
        (10, "completed", []),
    ]
    assert history(run, "b") == [(1, "scheduled", [0, 1]), (11, "completed", [])]
    assert history(run, "c")[0] == (2, "scheduled", [1])
    assert jobs["a"]["cancelled_cpu_seconds"] == 2


def test_opportunistic_orders_by_primary_tasks_and_discards_redundant_ones_that_do_not_fit():
    specs = [redundant("a", 0, 1, 10), redundant("b", 1, 1, 10)]
    run = on_nodes([1] * 4, specs, policy="opportunistic", extra=2)
    run.finish()
    assert history(run, "b")[0] == (1, "scheduled", [1, 3])


def tuned(load):
    overrides = {"workload.jobs": 2500, "workload.load": load}
    run = Emulation("redundancy", {**overrides, "scheduler.options.threshold": "auto"})
    figures = run.finish()["by_kind"]["redundant"]
    assert not figures["unstable"]
    thresholds = [entry["threshold"] for entry in run.records.log if "threshold" in entry]
    return thresholds[-1], figures["avg_slowdown"]


def test_an_automatic_threshold_follows_the_load():
    threshold, slowdown = tuned(0.2)
    assert (threshold, slowdown) == ("unlimited", pytest.approx(1.227, rel=0.04))
    threshold, slowdown = tuned(0.7)
    assert 40 < threshold < 100
    assert slowdown == pytest.approx(1.69, rel=0.08)


def test_tuning_says_so_when_it_cannot_know_the_slowdowns():
    run = Emulation("redundancy-nodes", {"workload.jobs": 20, "scheduler.policy": "relaunch"})
    run.finish()
    warnings = [entry["event"] for entry in run.records.log if entry["level"] == "warning"]
    assert warnings == ["slowdowns are unknown; tuning for Pareto(1, 3)"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra": 1, "factor": 2}, "factor.*not both"),
        ({"extra": -1}, "extra"),
        ({"factor": 0.5}, "factor"),
        ({"threshold": "best"}, 'threshold.*"auto" or'),
        ({"threshold": float("nan")}, "threshold"),
        ({"mapper": "pack"}, 'did you mean "packing"'),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Emulation("redundancy", {"scheduler.options": options})


@every_policy
def test_results_are_the_same_on_every_transport_and_attached(policy, options):
    overrides = {"workload.jobs": 150, "workload.load": 0.8, "scheduler.options": options}
    assert_same_everywhere("redundancy", overrides | BOUNDED, policy)


@every_policy
@pytest.mark.parametrize("model", ["tasks", "nodes"])
def test_runs_are_sound_and_restore_under_faults_on_unlike_nodes(policy, options, model):
    overrides = {"workload.jobs": 80, "stragglers.model": model, **FAULTS, **UNLIKE}
    overrides |= {"scheduler.policy": policy, "scheduler.options": options, **BOUNDED}
    summary = assert_sound(Emulation("redundancy", overrides))
    assert summary["completed"] == 80
    assert min(summary["crashes"], summary["node_failures"], summary["slow_spells"]) > 0
    assert_restores(Emulation("redundancy", overrides), every=41)


@pytest.mark.parametrize("policy", ["fifo", "las", "drf"])
def test_general_policies_run_redundant_jobs_as_requested(policy):
    overrides = {"workload.jobs": 100, "workload.load": 0.7, "scheduler.policy": policy, **FAULTS}
    summary = assert_sound(Emulation("redundancy", overrides))
    assert summary["completed"] == 100


def test_a_policy_that_first_meets_the_cluster_mid_run_decides_the_same():
    overrides = {"workload.jobs": 200, "workload.load": 0.8, "scheduler.policy": "opportunistic"}
    run = Emulation("redundancy", overrides)
    for _ in range(150):
        run.next_decision()
        run.decide()
    newcomer = run.fork(run.setup.new_policy())
    assert newcomer.finish()["by_kind"] == run.finish()["by_kind"]
    assert run.summary["by_kind"]["redundant"]["evicted_tasks"] > 0
