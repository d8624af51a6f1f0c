"""The policies for shared tasks that need no learning."""

from statistics import fmean

import pytest

from emulator import Emulation
from emulator.policies.shared.hosts import open_hosts
from tests.helpers import assert_restores, assert_same_everywhere, assert_sound, emulate
from tests.shared_tasks import FAULTS, SHORT, task

POLICIES = ("random", "least-loaded", "greedy-energy")


def hosts_of_a_batch(policy, count):
    tasks = [task(f"t{n}", 0, 9) for n in range(count)]
    emulation = emulate(tasks, {"scheduler.policy": policy}, params="metanet")
    view = emulation.next_decision()
    decision = emulation.policy.decide(view)
    return [entry["placement"][0][0] for entry in decision.allocate.values()], decision.counters


def test_least_loaded_fills_hosts_in_proportion_to_their_cores():
    hosts, counters = hosts_of_a_batch("least-loaded", 40)
    assert hosts[:4] == [8, 9, 4, 5]
    assert [hosts.count(host) for host in range(10)] == [2] * 4 + [4] * 4 + [8] * 2
    assert counters == {"effort": 0}


def test_greedy_energy_crowds_a_large_host_until_waking_the_next_is_cheaper():
    # By hand: tasks 9 to 12 would add 0.021, 0.024, 0.027 and 0.030; waking adds 0.029.
    hosts, counters = hosts_of_a_batch("greedy-energy", 12)
    assert hosts == [8] * 11 + [9]
    assert counters == {"effort": 12 * 10}


def test_the_score_is_the_interval_cost_times_the_crowding():
    small = open_hosts(Emulation("metanet").next_decision())[0]
    peak = 4 * 117 + 4 * 126 + 2 * 137
    assert small.score(0) == pytest.approx(7.52 / peak / 2)
    assert small.score(1) == pytest.approx(100 / peak / 2 + (1 - 0.8 / 1.2) / 40 / 2)
    assert small.score(4) == pytest.approx(2 * (117 / peak / 2 + 4 * (1 - 0.4 / 1.2) / 40 / 2))


@pytest.mark.parametrize(
    ("policy", "cost", "tolerance"),
    [("random", 1.049, 3 * 0.057), ("least-loaded", 0.329, 0.016), ("greedy-energy", 0.216, 0.01)],
)
def test_the_cost_over_ten_seeds_agrees_with_an_independent_prototype(policy, cost, tolerance):
    runs = [Emulation("metanet", {"seed": s, "scheduler.policy": policy}) for s in range(1, 11)]
    costs = [run.finish()["by_kind"]["shared"]["cost"] for run in runs]
    assert fmean(costs) == pytest.approx(cost, abs=tolerance)


@pytest.mark.parametrize("policy", POLICIES)
def test_results_are_the_same_everywhere(policy):
    assert_same_everywhere("metanet", SHORT | FAULTS, policy)


@pytest.mark.parametrize("policy", POLICIES)
def test_runs_restore_and_stay_sound_under_faults(policy):
    overrides = SHORT | FAULTS | {"scheduler.policy": policy, "cluster.restart_delay": 1}
    assert_restores(Emulation("metanet", overrides), every=3)
    summary = assert_sound(Emulation("metanet", overrides))
    assert summary["crashes"] and summary["completed"] == summary["jobs"]
