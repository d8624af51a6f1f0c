"""Features two at a time, over every kind of job, with settings drawn from a seed."""

from dataclasses import dataclass
from itertools import combinations, islice
from random import Random

import pytest

from emulator import Emulation
from emulator.engine.records import JOB_COLUMNS
from emulator.engine.workload import Workload
from emulator.runtime.setup import Setup, load_params
from tests.helpers import validating


@dataclass
class Base:
    params: str
    overrides: dict
    policies: tuple
    seconds: float
    """Roughly how long its jobs keep the cluster busy."""
    quota: dict


BASES = {
    "rigid": Base(
        "demo",
        {"cluster.nodes": 4, "cluster.restart_delay": 20, "workload.jobs": 30},
        ("fifo", "backfill", "srtf", "las", "drf"),
        8000,
        {"resource": "gpu", "default": 6},
    ),
    "ps": Base(
        "optimus",
        {"cluster.nodes": 4, "workload.jobs": 6, "workload.slots": 4, "ps.max_tasks": 6},
        ("optimus", "dl2-drf"),
        8000,
        {"resource": "gpu", "default": 3},
    ),
    "elastic": Base(
        "pollux",
        {"cluster.nodes": 4, "workload.jobs": 8, "workload.load": 4},
        ("optimus-oracle", "tiresias"),
        1500,
        {"resource": "gpu", "default": 6},
    ),
    "inference": Base(
        "deepboot",
        {"cluster.nodes": 4, "workload.jobs": 5, "workload.load": 4, "workload.requests": 25},
        ("afs", "fifo"),
        600,
        {"resource": "gpu", "default": 6},
    ),
    "redundant": Base(
        "redundancy",
        {"cluster.nodes": 10, "cluster.cpu": 2, "workload.jobs": 25},
        ("opportunistic", "fifo"),
        200,
        {"resource": "cpu", "default": 10},
    ),
    "shared": Base(
        "metanet",
        {"workload.jobs": 25},
        ("least-loaded", "random"),
        80,
        {"resource": "cpu", "default": 2},
    ),
}


@dataclass
class Trial:
    base: Base
    nodes: int
    overrides: dict
    specs: list
    resize_seed: float | None = None


def quotas(trial, random, binds):
    lenient = {**trial.base.quota, "default": 1e6}
    strict = {**trial.base.quota, "borrow": random.random() < 0.5, "borrow_limit": 2}
    trial.overrides["quotas"] = strict if binds else lenient


def admission(trial, random, binds):
    trial.overrides["admission.max_waiting"] = random.randint(1, 3) if binds else 10**6


def faults(trial, random, binds):
    seconds = trial.base.seconds * (1 if binds else 10**9)
    trial.overrides["faults"] = {
        **{
            f"{sort}_interval": seconds * random.uniform(1, 3)
            for sort in ("failure", "drain", "slow", "crash")
        },
        **{f"{sort}_time": trial.base.seconds / 10 for sort in ("repair", "drain", "slow")},
        "checkpoint_interval": trial.base.seconds / 10,
    }


def dependencies(trial, random, binds):
    for index, spec in enumerate(trial.specs):
        waits = binds and index and random.random() < 0.3
        spec["after"] = [random.choice(trial.specs[:index])["id"]] if waits else []


def resizing(trial, random, binds):
    trial.overrides["cluster.max_nodes"] = trial.nodes + 2
    trial.resize_seed = random.random() if binds else None


def power(trial, random, binds):
    """It only meters, so it never binds."""
    trial.overrides |= {"cluster.power": [100, 300], "energy.price": random.uniform(0.1, 1)}


def cutoffs(trial, random, binds):
    seconds = trial.base.seconds * (1 if binds else 10**3)
    for spec in trial.specs:
        if random.random() < 0.4:
            spec["cancel"] = spec["submit"] + seconds * random.uniform(0.002, 0.1)
        if random.random() < 0.4:
            spec["limit"] = seconds * random.uniform(0.002, 0.1)


FEATURES = (quotas, admission, faults, dependencies, resizing, power, cutoffs)


def draw_trial(kind, seed, features):
    """`features` maps each to whether it binds. A feature's draws do not depend on the others."""
    base, random = BASES[kind], Random(seed)
    overrides = {
        **base.overrides,
        "seed": random.randrange(1000),
        "scheduler.policy": random.choice(base.policies),
        "clock.until": 2 * base.seconds,
    }
    setup = Setup.of(load_params(base.params, overrides))
    step = base.seconds / 20  # so that jobs often arrive together
    specs = [
        {**spec, "submit": spec["submit"] // step * step, "tenant": random.choice("ab")}
        for spec in islice(setup.workload.jobs(), setup.workload.count)
    ]
    trial = Trial(base, setup.params.cluster.size, overrides, specs)
    for feature, binds in features.items():
        feature(trial, Random(f"{seed}/{feature.__name__}"), binds)
    return trial


def outcome(trial):
    params = load_params(trial.base.params, trial.overrides)
    setup = Setup.of(params, Workload.of(trial.specs))
    policy, random = setup.new_policy(), Random(trial.resize_seed)
    policy.resizes = trial.resize_seed is not None
    with validating():
        run = Emulation(setup, policy=policy)
    resized_at = None
    while (view := run.next_decision()) is not None:
        decision = policy.decide(view)
        if policy.resizes and view.now != resized_at:
            # A draw for each time, since how often the scheduler is asked is no result.
            random.seed(f"{trial.resize_seed}/{view.now}")
            used = [node for e in decision.allocate.values() for node, _, _ in e["placement"]]
            if used and random.random() < 0.4:
                resized_at = view.now
                decision.resize = random.randint(
                    max(max(used) + 1, trial.nodes - 2), trial.nodes + 2
                )
        run.decide(decision)
    assert run.summary["refused"] == 0
    assert run.summary["completed"] or run.summary["rejected"] or run.summary["gpu_seconds"]
    columns = (*JOB_COLUMNS, "finish_time_fairness")
    jobs = [{column: job.get(column) for column in columns} for job in run.records.jobs]
    return jobs, run.records.allocations


@pytest.mark.parametrize("kind", BASES)
@pytest.mark.parametrize(
    "pair", list(combinations(FEATURES, 2)), ids=lambda p: f"{p[0].__name__}-{p[1].__name__}"
)
def test_invariants_hold_and_a_feature_that_never_binds_changes_nothing(kind, pair):
    seed = f"{kind}/{pair[0].__name__}/{pair[1].__name__}"
    outcome(draw_trial(kind, seed, dict.fromkeys(pair, True)))
    for binding, idle in (pair, pair[::-1]):
        jobs, allocations = outcome(draw_trial(kind, seed, {binding: True}))
        beside, beside_allocations = outcome(draw_trial(kind, seed, {binding: True, idle: False}))
        assert beside == [pytest.approx(job) for job in jobs], f"{idle.__name__} changed a job"
        assert beside_allocations == allocations, f"{idle.__name__} changed a placement"


@pytest.mark.parametrize("feature", [quotas, admission, faults, dependencies, resizing, cutoffs])
def test_the_settings_that_are_meant_to_bind_do(feature):
    assert outcome(draw_trial("rigid", 1, {feature: True})) != outcome(draw_trial("rigid", 1, {}))
