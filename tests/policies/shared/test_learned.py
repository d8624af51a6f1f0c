"""The learned policies for shared tasks, with the shipped model."""

import itertools
import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from emulator import Emulation, InputError
from emulator.policies.shared import searches
from emulator.policies.shared.learned import SHIPPED_MODEL
from emulator.policies.shared.networks import PredictedScore
from emulator.policies.shared.portfolio import (
    FORECASTERS,
    NETWORK_OF,
    SCHEDULERS,
    cost_network,
    load_scheduler,
)
from emulator.policies.shared.situation import RecentSlots
from emulator.support.models import Model
from tests.helpers import (
    ROOT,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    cli,
    run,
    summary_of,
)
from tests.shared_tasks import FAULTS, SHORT, figures, on_hosts, task

POLICIES = (*SCHEDULERS, "metanet")
FRESH = {"seed": 3_000_100, "workload.intervals": 50}


@cache
def shipped():
    return Model.load(SHIPPED_MODEL)


@cache
def fresh_figures(policy):
    return figures(Emulation("metanet", {**FRESH, "scheduler.policy": policy}))


@cache
def small_batches():
    """Situations with two to four waiting tasks, on hosts from empty to crowded."""
    overrides = {"workload.batch": [3, 9], "workload.phase": 2, "scheduler.policy": "gobi"}
    emulation, history, found = Emulation("metanet", overrides), RecentSlots(), []
    while len(found) < 12:
        situation = history.situation(emulation.next_decision())
        if 2 <= len(situation.tasks) <= 4:
            found.append(situation)
        emulation.decide()
    return found


def own_score(scheduler, situation):
    """What the scheduler's search minimises, for each row of placements."""
    name = NETWORK_OF[scheduler]
    if name not in FORECASTERS:
        return PredictedScore(cost_network(shipped(), name), situation)
    forecast = FORECASTERS[name](shipped(), name)(situation.states())
    score, hosts = searches.forecast_score(situation, forecast), range(len(situation.hosts))
    table = np.array([[score(host, count) for count in range(5)] for host in hosts])
    return lambda placements: table[hosts, situation.added(placements)[0]].sum(axis=1)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_on_a_few_tasks_a_search_comes_close_to_the_enumerated_optimum(scheduler):
    schedule, random, gaps = load_scheduler(shipped(), scheduler), np.random.default_rng(1), []
    for situation in small_batches():
        score = own_score(scheduler, situation)
        every = score(np.array(list(itertools.product(range(10), repeat=len(situation.tasks)))))
        found = score(np.array([schedule(situation, random).hosts]))[0]
        gaps.append((found - every.min()) / (every.mean() - every.min()))
    assert fmean(gaps) < 0.15, "a random placement would have 1"


@pytest.mark.parametrize("network", ["cost", "cautious"])
def test_the_gradient_is_that_of_finite_differences(network):
    situation = small_batches()[-1]
    score = PredictedScore(cost_network(shipped(), network), situation)
    shares = np.random.default_rng(1).uniform(0.2, 0.22, (len(situation.tasks), 10))
    value, gradient = score.with_gradient(shares)
    for cell in np.ndindex(shares.shape):
        nudged = shares.copy()
        nudged[cell] += 1e-6
        slope = (score.with_gradient(nudged)[0] - value) / 1e-6
        assert gradient[cell] == pytest.approx(slope, abs=1e-6)


@pytest.mark.parametrize("policy", POLICIES)
def test_each_beats_least_loaded_by_15_percent_on_a_fresh_seed(policy):
    assert fresh_figures(policy)["cost"] < 0.85 * fresh_figures("least-loaded")["cost"]


@pytest.mark.parametrize("policy", ["gobi", "gosh", "ga"])
def test_an_untrained_cost_network_does_worse(policy):
    random = np.random.default_rng(1)
    arrays = {
        name: random.uniform(-1, 1, array.shape) / array.shape[-1] ** 0.5
        for name, array in shipped().arrays.items()
    }
    Path("untrained.npz").write_bytes(Model(shipped().made_for, arrays).to_bytes())
    overrides = {**FRESH, "scheduler.policy": policy, "scheduler.options.model": "untrained.npz"}
    assert figures(Emulation("metanet", overrides))["cost"] > 1.15 * fresh_figures(policy)["cost"]


@pytest.mark.parametrize(
    ("policy", "effort"), [("gobi", 90), ("gosh", 180), ("ga", 320), ("aco-lstm", 100)]
)
def test_effort_is_the_search_s_budget(policy, effort):
    assert figures(on_hosts([task("a", 0, 1)], policy=policy))["effort"] == effort


def test_the_selector_logs_and_counts_each_choice():
    result = run("metanet", SHORT)
    lines = map(json.loads, (result.folder / "run.log").read_text().splitlines())
    choices = [line for line in lines if line["event"] == "scheduler chosen"]
    counters = result.summary["counters"]
    assert sum(choice["tasks"] for choice in choices) == result.summary["jobs"]
    assert sum(choice["effort"] for choice in choices) == counters.pop("effort")
    assert sum(counters.values()) == len(choices)
    for choice in choices:
        assert choice["predicted"][choice["scheduler"]] == min(choice["predicted"].values())


def test_effort_falls_as_its_price_rises():
    by_table = figures(Emulation("metanet", {**FRESH, "shared.effort_price": 0.01}))
    by_option = figures(Emulation("metanet", {**FRESH, "scheduler.options.price": 0.01}))
    assert by_table["effort"] == by_option["effort"] < 0.8 * fresh_figures("metanet")["effort"]


@pytest.mark.parametrize("policy", POLICIES)
def test_results_are_the_same_everywhere(policy):
    assert_same_everywhere("metanet", SHORT, policy)


@pytest.mark.parametrize("policy", POLICIES)
def test_runs_restore_and_stay_sound_under_faults(policy):
    overrides = SHORT | FAULTS | {"scheduler.policy": policy}
    assert_restores(Emulation("metanet", overrides), every=4)
    summary = assert_sound(Emulation("metanet", overrides))
    assert summary["crashes"] and summary["completed"] == summary["jobs"]


@pytest.mark.parametrize("policy", POLICIES)
def test_a_policy_takes_over_mid_run(policy):
    first = Emulation("metanet", {**SHORT, "scheduler.policy": "gobi"})
    while first.next_decision().now < 25:
        first.decide()
    newcomer = Emulation("metanet", {"scheduler.policy": policy}).policy
    summary = first.fork(newcomer).finish()
    assert (summary["completed"], summary["refused"]) == (summary["jobs"], 0)


@pytest.mark.parametrize("policy", POLICIES)
def test_odd_clusters_and_tasks_are_served(policy):
    """No power curve, a node without cores, half a core, no work, and a time with no host up."""
    cluster = {"groups": [{"nodes": 1, "cpu": cores} for cores in (0, 0.5, 64)]}
    events = [{"time": 6, "type": "fail", "node": node, "duration": 7 * node} for node in (1, 2)]
    tasks = [task("a", 0, 0, estimate=0), task("b", 1.5, 40), task("c", 8, 3, estimate=1e12)]
    summary = assert_sound(on_hosts(tasks, cluster, policy, faults={"events": events}))
    assert summary["completed"] == 3


def test_a_forecaster_goes_on_in_a_branch_with_more_hosts():
    source = run("metanet", {**SHORT, "scheduler.policy": "aco-lstm"}).folder
    more = "cluster.groups.2.nodes=4"
    result = cli("resume", source, "--at", 22, "--set", more, "--out", "branch")
    assert result.returncode == 0, result.stderr
    assert summary_of("branch")["completed"] == summary_of(source)["jobs"]


def test_running_needs_no_torch():
    code = (
        "import sys, emulator; emulator.Emulation('metanet', {'workload.jobs': 9}).finish();"
        " print({'torch', 'gymnasium', 'numpy'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert result.stdout == "{'numpy'}\n", result.stderr


def test_a_model_of_another_scheduler_says_what_it_was_made_for():
    arrays = {name: array for name, array in shipped().arrays.items() if name.startswith("cost.")}
    made_for = {**shipped().made_for, "policies": "gobi ga"}
    Path("cost.npz").write_bytes(Model(made_for, arrays).to_bytes())
    assert figures(on_hosts([task("a", 0, 1)], policy="ga", options={"model": "cost.npz"}))
    result = cli("run", "metanet", "--set", "scheduler.options.model=cost.npz", "--out", "out")
    assert result.returncode == 2
    assert "no network 'cautious'" in result.stderr and "policies = 'gobi ga'" in result.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("made_for", "changes", "message"),
    [
        ({"environment": "emulator/DL2-v0"}, {}, "made for environment = 'emulator/DL2-v0'"),
        ({}, {"lstm.gates.0.weight": np.zeros((64, 5))}, r"has shape \(64, 5\), not \(64, 32\)"),
    ],
)
def test_a_model_of_another_environment_or_shape_is_refused(made_for, changes, message):
    model = Model(shipped().made_for | made_for, shipped().arrays | changes)
    Path("other.npz").write_bytes(model.to_bytes())
    with pytest.raises(InputError, match=message):
        Emulation("metanet", {"scheduler.options.model": "other.npz"})
