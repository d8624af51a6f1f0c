"""Sia, its baselines and `headway` on several types of GPU."""

import itertools
import random
from collections import namedtuple
from pathlib import Path

import pytest

from benchmarks.results import sia as reference
from emulator import Emulation
from emulator.engine.workload import Workload
from emulator.policies.elastic import typed_knapsack
from emulator.policies.elastic.packing import Packing
from emulator.policies.elastic.typed_knapsack import Option, choose_options
from emulator.policies.headway.gpu_types import strengths
from emulator.support.errors import InputError
from tests.helpers import (
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    finished_jobs,
)
from tests.jobs.elastic.cases import elastic, toy_params, typed_params

POLICIES = ["sia", "sia-gavel", "pollux", "headway"]
SMALL = {
    "workload.jobs": 8,
    "workload.load": 5,
    "workload.mix": {"cifar10": 3, "bert": 1},
    "workload.max_gpus": 6,
}
MIXED_NODES = [
    {"nodes": 2, "gpu_counts": {"aws": 3, "dgx-ext": 2}},
    {"nodes": 1, "gpu": 6, "gpu_type": "rtx"},
    {"nodes": 1, "gpu": 4, "gpu_type": "aws"},
]
Job = namedtuple("Job", "order")


def random_options(seed):
    draw = random.Random(seed).randint
    return [
        [Option(110, 0, 0), *(Option(draw(1, 120), draw(0, 2), draw(1, 5)) for _ in range(3))]
        for _ in range(5)
    ]


def fits(chosen, budgets):
    return all(sum(o.gpus for o in chosen if o.gpu_type == t) <= n for t, n in enumerate(budgets))


def cost(chosen):
    return sum(option.cost for option in chosen)


def held_over_time(run, job="a"):
    """The job's types and GPUs, at each change."""
    held = []
    while run.next_decision() is not None:
        run.decide()
        if (placed := run.world.jobs.get(job)) and placed.tasks:
            held.append((placed.gpu_type, placed.tasks))
    return [each for each, _ in itertools.groupby(held)]


@pytest.mark.parametrize("most_steps", [10**8, 0], ids=["exact", "highs"])
def test_the_choice_is_the_best_of_all(most_steps, monkeypatch):
    monkeypatch.setattr(typed_knapsack, "_MOST_STEPS", most_steps)
    methods = set()
    for seed in range(25):
        options, budgets = random_options(seed), [5, 3, 4]
        chosen, method = choose_options(options, budgets, 0, 60)
        least = min(cost(each) for each in itertools.product(*options) if fits(each, budgets))
        assert fits(chosen, budgets)
        assert cost(chosen) == least
        methods.add(method)
    assert ("highs" in methods) == (not most_steps)


def test_the_stored_rounds_reach_their_optima(data):
    rounds = reference.stored_rounds(data / "sia")
    found = [cost(choose_options(options, [24, 16, 24], 0, 60)[0]) for options, _ in rounds]
    assert len(found) == 30
    assert found == [least for _, least in rounds]


def test_a_solver_that_runs_out_of_time_falls_back_and_is_counted(monkeypatch):
    monkeypatch.setattr(typed_knapsack, "_MOST_STEPS", 0)
    summary = assert_sound(Emulation("sia", SMALL | {"scheduler.options.time_limit": 1e-9}))
    assert summary["completed"] == 8
    assert 0 < summary["counters"]["solver_fallbacks"] <= summary["counters"]["solver_calls"]


def test_small_jobs_make_way_for_one_that_needs_a_whole_node():
    one, two, other, large = map(Job, range(4))
    packing = Packing({0: 4, 1: 4}, {one: {0: 1}, two: {0: 2}, other: {1: 1}})
    packing.place({large: 4})
    assert packing.rows == {one: {0: 1}, two: {0: 2}, other: {0: 1}, large: {1: 4}}


def test_sia_starts_on_one_gpu_and_doubles_on_the_faster_type():
    slowed = {"training.applications.toy.slowdown": 10.0}
    run = Emulation(typed_params("sia"), slowed, workload=Workload.of([elastic("a", batch=160)]))
    first, second, *later = held_over_time(run)
    assert [first, second, later[-1]] == [("slow", 1), ("fast", 2), ("fast", 4)]


def test_sia_heeds_a_jobs_category():
    Path("jobs.csv").write_text(
        "name,time,application,num_replicas,batch_size,category\n"
        "a,0,toy,3,160,rigid\nb,9000,toy,2,160,scale-gpus\nwide,0,toy,9,160,rigid\n"
    )
    overrides = {"workload.trace": "jobs.csv", "training.applications.toy.slowdown": 10.0}
    run = Emulation(typed_params("sia"), overrides)
    assert held_over_time(run.fork(), "b") == [("slow", 1), ("fast", 2)]
    assert held_over_time(run) == [("fast", 3)]
    ended = finished_jobs(run)
    assert [ended[name]["batch_size"] for name in "ab"] == [160, 160]
    assert ended["wide"]["status"] == "rejected"


def test_an_exponent_of_zero_is_refused():
    with pytest.raises(InputError, match=r"fairness.*should not be 0"):
        Emulation("sia", {"scheduler.options.fairness": 0})


def test_sia_gavel_gives_the_originals_jcts(data):
    inputs = reference.reference_inputs(data / "sia", "philly/workload-3")
    ended = finished_jobs(Emulation("sia", inputs | {"scheduler.policy": "sia-gavel"}))
    assert {name: job["jct"] for name, job in ended.items()} == {
        row["job"]: float(row["jct"])
        for row in reference.rows_of(data / "sia/expected/jct_per_job.csv")
        if (row["policy"], row["workload"]) == ("gavel", "philly/workload-3")
    }


def test_sia_is_near_the_originals_mean(data):
    summary = Emulation(
        "sia", reference.reference_inputs(data / "sia", "philly/workload-1")
    ).finish()
    assert summary["avg_jct"] == pytest.approx(1950.27, rel=0.08)
    assert summary["restarts"] / 160 == pytest.approx(4.425, rel=0.3)


def test_headway_finds_the_faster_type_by_measuring():
    run = Emulation(
        typed_params("headway"),
        {"training.applications.toy.slowdown": 10.0, "cluster.restart_delay": 5},
        workload=Workload.of([elastic("a", batch=160), elastic("b", 5000, batch=160)]),
    )
    held = []
    while (view := run.next_decision()) is not None:
        for job in view.jobs:
            for declared in job.fields["by_gpu_type"].values():
                declared.pop("one_gpu_speed", None)
        run.decide()
        held += [(job.id, job.gpu_type) for job in run.world.jobs.values() if job.tasks]
    assert [each for each, _ in itertools.groupby(held)] == [
        ("a", "slow"),
        ("a", "fast"),
        ("b", "fast"),
    ]


def test_a_types_strength_is_not_confused_with_that_of_the_applications_on_it():
    found = strengths([{"old": 1, "new": 4}, {"old": 1000}, {"new": 0.01, "old": 0.0025}])
    assert found == pytest.approx({"old": 0.5, "new": 2}, rel=0.01)


@pytest.mark.parametrize("policy", POLICIES)
def test_it_is_sound_with_faults_and_quotas_on_nodes_of_several_types(policy):
    overrides = SMALL | {"scheduler.policy": policy, "cluster.groups": MIXED_NODES}
    overrides |= {f"faults.{name}_interval": 9000 for name in ("failure", "drain", "slow", "crash")}
    overrides |= {"faults.checkpoint_interval": 120, "quotas.default": 14}
    assert assert_sound(Emulation("sia", overrides))["completed"] == 8


@pytest.mark.parametrize("policy", POLICIES)
def test_it_restores(policy):
    overrides = SMALL | {"scheduler.policy": policy, "cluster.groups": MIXED_NODES}
    assert_restores(Emulation("sia", overrides | {"workload.jobs": 5}), every=9)


@pytest.mark.parametrize("policy", ["sia", "sia-gavel"])
def test_it_runs_on_one_type(policy):
    specs = [elastic(f"j{n}", 20 * n, 1 + n, 40) for n in range(6)]
    assert (
        assert_sound(Emulation(toy_params(policy), workload=Workload.of(specs)))["completed"] == 6
    )


def test_sia_attaches():
    assert_same_everywhere(
        "sia", SMALL | {"workload.jobs": 4, "cluster.groups": MIXED_NODES}, "sia"
    )
