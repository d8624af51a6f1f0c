"""The causes of waiting under constraints, and for many shapes at once."""

from collections import Counter
from random import Random

import pytest

from emulator.analysis.explain.causes import all_waits
from emulator.analysis.explain.fit import judge, supplies
from emulator.analysis.history import History
from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import Node
from emulator.cluster.shape import Shape, role
from tests.analysis.test_explain import causes


def groups(*each):
    return {"cluster.nodes": None, "cluster.gpu": None, "cluster.groups": list(each)}


def test_enough_free_on_too_few_nodes_is_fragmentation(replay):
    rows = [("a", 0, 4, 100, ""), ("wide", 10, 2, 5, 2)]
    assert causes(replay(rows, columns=["min_nodes"], nodes=2), "wide") == {"fragmentation": 90}


def test_too_few_nodes_that_are_up_is_no_capacity(replay):
    down = {"faults.events": [{"time": 0, "type": "fail", "node": 1, "duration": 100}]}
    result = replay(
        [("first", 0, 1, 1, ""), ("wide", 10, 2, 5, 2)], down, columns=["min_nodes"], nodes=2
    )
    assert causes(result, "wide") == {"no_capacity": 90}


def test_what_a_job_takes_on_each_node_counts_towards_what_it_lacks(replay):
    rows = [("a", 0, 1, 100, 30, ""), ("b", 10, 1, 5, 20, 20)]
    result = replay(rows, {"cluster.mem": 40}, columns=["mem", "node_mem"])
    assert causes(result, "b") == {"no_capacity": 90}


def test_free_gpus_on_nodes_without_a_feature_are_no_capacity(replay):
    cluster = groups({"nodes": 1, "gpu": 4, "features": ["ib"]}, {"nodes": 1, "gpu": 4})
    rows = [("a", 0, 4, 100, "ib"), ("b", 10, 1, 5, "ib")]
    assert causes(replay(rows, cluster, columns=["features"]), "b") == {"no_capacity": 90}


def test_free_gpus_of_another_type_on_the_same_node_are_no_capacity(replay):
    cluster = groups({"nodes": 1, "gpu_counts": {"a100": 2, "t4": 3}})
    rows = [("a", 0, 2, 100, "a100"), ("b", 10, 1, 5, "a100")]
    assert causes(replay(rows, cluster, columns=["gpu_types"]), "b") == {"no_capacity": 90}


def test_enough_free_in_no_one_rack_is_fragmentation(replay):
    racks = {"topology.levels": [{"name": "rack", "size": 1}]}
    rows = [("a", 0, 3, 100, ""), ("b", 0, 3, 200, ""), ("pair", 10, 2, 5, "rack")]
    result = replay(rows, racks, columns=["required"], nodes=2)
    assert causes(result, "pair") == {"fragmentation": 90}


@pytest.mark.parametrize(("gpus", "cause"), [(4, "passed_over"), (5, "no_capacity")])
def test_partitions_are_alternatives_whose_capacity_does_not_add_up(gpus, cause):
    ledger = Ledger([Node(n, {"gpu": 4}, partitions=(name,)) for n, name in enumerate("ab")])
    roles = {"worker": role({"gpu": 1}, gpus, gpus, gpus)}
    shape = Shape(0, roles, {"partitions": ["a", "b"]}, ledger.resources)
    assert [supply.nodes for supply in supplies(ledger, shape)] == [1, 1]
    assert judge(ledger, shape).cause == cause


@pytest.mark.parametrize("policy", ["fifo", "srtf"])
def test_judging_all_shapes_at_once_agrees_with_judging_each(replay, policy):
    random, rows = Random(policy), []
    for n in range(70):
        gpus = random.choice([1, 2, 2, 3, 4, 0.3, 0.55, 0.8])
        limits = random.choice([("", "", ""), (1, "", ""), ("", "ib", ""), ("", "", 2)])
        limits = limits if gpus >= 2 else (*limits[:2], "")
        rows.append((f"j{n}", 15 * n, gpus, random.randint(1, 600), random.randint(1, 30), *limits))
    cluster = groups({"nodes": 2, "gpu": 4, "features": ["ib"]}, {"nodes": 1, "gpu": 4})
    overrides = {**cluster, "cluster.mem": 40, "scheduler.policy": policy}
    overrides["faults.drain_interval"] = 5000
    result = replay(rows, overrides, columns=["mem", "max_nodes", "features", "min_nodes"])
    history, table, seen = History(result), result.waits.set_index("id"), Counter()
    for job, waits in all_waits(history):
        seconds = Counter()
        for start, end, verdict in waits.pieces(history, job):
            seconds[verdict.cause] += end - start
        assert table.loc[job["id"], list(seconds)].to_dict() == pytest.approx(seconds, abs=1e-5)
        seen += seconds
    assert seen["no_capacity"] and seen["fragmentation"]
