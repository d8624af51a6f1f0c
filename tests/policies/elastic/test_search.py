"""The searches, against trying every allocation of a small cluster."""

from itertools import product
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from emulator.policies.elastic.genetic import GeneticSearch
from emulator.policies.elastic.knapsack import choose_sizes
from emulator.policies.elastic.objective import Demand, Objective, dynamic_search
from emulator.policies.elastic.search import Cluster


def feasible(rows, demands, cluster):
    for node, capacity in enumerate(cluster.capacity):
        there = [row for row in rows if node in row]
        if sum(row[node] for row in there) > capacity:
            return False
        if cluster.avoid_interference and sum(len(row) > 1 for row in there) > 1:
            return False
    return all(
        len(row) <= cluster.job_nodes and sum(row.values()) < demand.speedups.shape[1]
        for row, demand in zip(rows, demands, strict=True)
    )


def power_mean(rows, demands, cluster, objective):
    values = []
    for row, demand in zip(rows, demands, strict=True):
        value = demand.speedups[int(len(row) > 1), sum(row.values())]
        changes = [
            row.get(node, 0) - demand.present.get(node, 0) for node in {*row, *demand.present}
        ]
        value *= demand.restart_factor if any(changes) else 1
        value *= objective.shuffle_factor if changes and min(changes) < 0 < max(changes) else 1
        values.append(value * np.count_nonzero(cluster.capacity) / sum(cluster.capacity))
    if objective.fairness == 0:
        return np.exp(np.log(np.maximum(values, 1e-3)).mean())
    return ((np.array(values) + 1e-3) ** objective.fairness).mean() ** (1 / objective.fairness)


def random_demands(random, jobs, capacity):
    """The present allocation need not fit any more, nor avoid interference."""
    demands = []
    for job in range(jobs):
        nodes = random.sample(range(len(capacity)), random.randint(0, 2))
        present = {node: random.randint(1, 2) for node in nodes}
        sizes = np.arange(max(random.randint(1, sum(capacity)), sum(present.values())) + 1)
        speedups = np.outer([1, random.uniform(0.6, 1.05)], sizes ** random.uniform(0.4, 1))
        speedups[1, 1] = 0
        demands.append(Demand(str(job), speedups, present, random.uniform(0.6, 1)))
    return demands


def best_possible(demands, cluster, objective):
    counts = product(*(range(capacity + 1) for capacity in cluster.capacity))
    rows = [{node: gpus for node, gpus in enumerate(each) if gpus} for each in counts]
    options = (o for o in product(rows, repeat=len(demands)) if feasible(o, demands, cluster))
    return max(power_mean(option, demands, cluster, objective) for option in options)


def genetic_search(demands, cluster, objective, generations=30):
    return GeneticSearch(demands, cluster, objective, 1).run([], 30, generations)[0]


@given(
    st.lists(st.lists(st.integers(-3, 9), min_size=1, max_size=4), max_size=4), st.integers(0, 8)
)
def test_the_knapsack_is_optimal_and_breaks_ties_from_the_last_job(values, budget):
    def preference(sizes):
        total = sum(own[size] for own, size in zip(values, sizes, strict=True))
        return -total, [size or 99 for size in reversed(sizes)]

    options = [o for o in product(*(range(len(own)) for own in values)) if sum(o) <= budget]
    assert choose_sizes(values, budget) == list(min(options, key=preference))


@pytest.mark.parametrize("search", [dynamic_search, genetic_search])
def test_a_search_comes_close_to_the_best_allocation(search):
    ratios = []
    for seed in range(24):
        random = Random(seed)
        cluster = Cluster(random.choice([[2, 2, 2], [3, 2], [4, 1, 1]]), seed % 3 > 0)
        objective = Objective(random.choice([-1, -1, 0, 1, -4]), random.choice([1, 1, 0.9]))
        demands = random_demands(random, 3, cluster.capacity)
        found = power_mean(search(demands, cluster, objective), demands, cluster, objective)
        ratios.append(found / best_possible(demands, cluster, objective))
    assert max(ratios) == approx(1)
    assert min(ratios) > 0.93 and np.mean(ratios) > 0.99


@given(st.integers(0, 10**6))
def test_any_allocation_found_keeps_the_constraints(seed):
    random = Random(seed)
    capacity = [4, *random.choices([0, 1, 2, 4, 8], k=random.randint(1, 9))]
    cluster = Cluster(capacity, random.random() < 0.7, random.choice([1, 2, 3, 16]))
    demands = random_demands(random, random.randint(1, 14), capacity)
    assert feasible(dynamic_search(demands, cluster, Objective()), demands, cluster)
    assert feasible(genetic_search(demands, cluster, Objective(), 3), demands, cluster)


@pytest.mark.parametrize("search", [dynamic_search, genetic_search])
@pytest.mark.parametrize(("factor", "gpus"), [(0.49, 2), (0.51, 4)])
def test_a_job_moves_only_if_the_gain_beats_its_restart_factor(search, factor, gpus):
    demand = Demand("a", np.array([[0.0, 1, 2, 3, 4], [0] * 5]), {0: 2}, factor)
    assert search([demand], Cluster([4]), Objective()) == [{0: gpus}]


@pytest.mark.parametrize(("fairness", "gpus"), [(1, [0, 6]), (0, [3, 3]), (-10, [4, 2])])
def test_the_exponent_runs_from_the_greatest_sum_to_equal_speedups(fairness, gpus):
    demands = [Demand(str(n), np.outer([n, 0], np.arange(7.0)), {}, 1.0) for n in (1, 2)]
    rows = dynamic_search(demands, Cluster([6]), Objective(fairness))
    assert [sum(row.values()) for row in rows] == gpus
