"""Where a job may run: node counts, features, partitions, demands by the node, and GPU types."""

from pathlib import Path
from random import Random

import pytest

from emulator import Emulation
from emulator.policies import Decision
from emulator.support.errors import InputError
from tests.helpers import (
    RIGID_POLICIES,
    assert_restores,
    assert_sound,
    emulate,
    finished_jobs,
    rigid,
)

MIXED = {"nodes": 1, "gpu_counts": {"a100": 2, "t4": 3}, "partitions": ["gpu"]}
GROUPS = [
    {"nodes": 2, "gpu": 4, "gpu_type": "t4", "partitions": ["gpu", "all"], "features": ["ib"]},
    {"nodes": 2, "partitions": ["cpu", "all"], "features": ["avx", "IB2"]},
    MIXED,
]
CLUSTER = {"cluster": {"cpu": 8, "mem": 32, "groups": GROUPS}}


def cores(name, submit, cpus, duration, **fields):
    return rigid(name, submit, 0, duration, cpus=cpus, **fields)


def outcome(specs, overrides=None, params=CLUSTER):
    """Each job's record, with the nodes of its first placement."""
    emulation = emulate(specs, overrides, params=params)
    assert_sound(emulation)
    jobs = {job["id"]: {**job, "nodes": []} for job in emulation.records.jobs}
    for move in reversed(emulation.records.allocations):
        if move.placement:
            jobs[move.job]["nodes"] = sorted(node for node, _, _ in move.placement)
    return jobs


@pytest.mark.parametrize("policy", RIGID_POLICIES)
def test_a_job_waits_for_its_partition_while_other_nodes_are_free(policy):
    specs = [cores("a", 0, 16, 100, partitions="cpu"), cores("b", 1, 1, 200, partitions="cpu")]
    jobs = outcome(specs, {"scheduler.policy": policy, "clock.slot": 1000})
    assert jobs["a"]["nodes"] == [2, 3]
    assert set(jobs["b"]["nodes"]) <= {2, 3}
    assert jobs["a"]["wait"] + jobs["b"]["wait"] >= 99


def test_a_job_takes_one_of_its_partitions_and_never_two():
    specs = [
        cores("a", 0, 20, 100, partitions="gpu"),
        cores("b", 1, 8, 100, partitions="gpu|cpu"),
        cores("c", 2, 12, 10, partitions="gpu|cpu"),
    ]
    jobs = outcome(specs)
    assert jobs["b"]["nodes"] == [2]
    assert jobs["c"]["started"] == 100


def test_min_nodes_spreads_a_job_and_so_delays_one_that_needs_a_whole_node():
    specs = [
        cores("a", 0, 2, 50, min_nodes=2, partitions="cpu"),
        cores("b", 1, 8, 10, max_nodes=1, partitions="cpu"),
    ]
    jobs = outcome(specs)
    assert (jobs["a"]["nodes"], jobs["b"]["started"]) == ([2, 3], 50)


def test_a_demand_by_the_node_is_taken_once_on_each():
    # 12 cores need two nodes, so the job holds 2 x 3 GPUs.
    jobs = outcome([rigid("a", 0, 3, 10, cpus=12, node_gpus=3), rigid("b", 0, 2, 10, max_nodes=1)])
    assert (jobs["a"]["gpu_seconds"], jobs["a"]["cpu_seconds"]) == (60, 120)
    assert jobs["b"]["started"] == 0


@pytest.mark.parametrize(
    ("fields", "nodes"),
    [
        ({"features": "avx&ib2"}, [2]),
        ({"features": "avx&ib|ib"}, [0]),
        ({"only_nodes": "node3"}, [3]),
        ({"excluded_nodes": "node0|node2"}, [1]),
    ],
)
def test_filters(fields, nodes):
    assert outcome([cores("a", 0, 1, 10, **fields)])["a"]["nodes"] == nodes


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"features": "avx&ib"}, "every node lacks the features avx&ib"),
        ({"partitions": "cpu", "min_nodes": 3}, "needs 3 nodes; the cluster has 2 that it may use"),
        ({"partitions": "debug"}, "every node is outside the partition debug"),
    ],
)
def test_a_job_that_no_nodes_suit_is_rejected(fields, reason):
    assert outcome([cores("a", 0, 4, 10, **fields)])["a"]["reason"] == reason


@pytest.mark.parametrize(
    ("fields", "nodes"), [({"partitions": "gpu|cpu"}, (0, 2)), ({"min_nodes": 2}, (0, 0))]
)
def test_a_decision_that_breaks_a_constraint_is_refused(fields, nodes):
    emulation = emulate([cores("a", 0, 2, 10, **fields)], params=CLUSTER)
    emulation.next_decision()
    emulation.decide(Decision({"a": {"placement": tuple((n, "worker", 1) for n in nodes)}}))
    assert [reason["code"] for reason in emulation.next_decision().refusals] == ["constraint"]


def test_each_type_on_a_mixed_node_has_its_own_count_and_speed():
    params = {"cluster": {"groups": [MIXED], "gpu_speeds": {"a100": 4}}}
    specs = [
        rigid("a", 0, 2, 100, gpu_types="A100"),
        rigid("b", 0, 1, 100, gpu_types="t4"),
        rigid("c", 0, 1, 100, gpu_types="a100"),
        rigid("both", 0, 5, 100),
        rigid("too many", 0, 3, 100, gpu_types="a100"),
    ]
    ends = {name: job["finished"] for name, job in outcome(specs, params=params).items()}
    assert ends == {"a": 25, "b": 100, "c": 50, "both": 200, "too many": None}


def varied_jobs(seed):
    random, specs = Random(seed), []
    for number in range(60):
        nodes = random.choice([1, 1, 2])
        fields = {"min_nodes": nodes, "partitions": random.choice(["gpu", "all", "cpu|gpu"])}
        gpus = random.choice([0, 1, 2]) * nodes
        if gpus and random.random() < 0.5:
            fields |= {"node_gpus": gpus // nodes, "node_mem": 10, "mem": 10 * nodes}
        if gpus and nodes == 1:
            fields["gpu_types"] = random.choice(["t4", "a100", "a100|t4"])
        fields["exclusive"] = random.random() < 0.1
        cpus = nodes * random.randint(1, 6)
        specs.append(
            rigid(f"j{number}", number * 5, gpus, random.randint(9, 90), cpus=cpus, **fields)
        )
    return specs


@pytest.mark.parametrize("policy", RIGID_POLICIES)
def test_all_of_them_together(policy):
    overrides = {"scheduler.policy": policy, "clock.slot": 50, "cluster.gpu_speeds.a100": 2}
    assert assert_sound(emulate(varied_jobs(policy), overrides, params=CLUSTER))["completed"] > 40
    assert_restores(emulate(varied_jobs(policy), overrides, params=CLUSTER), 11)


def test_the_columns():
    Path("jobs.csv").write_text("id,submit,cpus,duration,min_nodes,features\na,0,4,9,2,AVX; ib2\n")
    emulation = Emulation({**CLUSTER, "workload": {"trace": "jobs.csv"}})
    finished_jobs(emulation)
    assert emulation.records.allocations[0].placement == ((2, "worker", 2), (3, "worker", 2))


def test_a_request_that_contradicts_itself_is_refused():
    Path("jobs.csv").write_text("id,submit,cpus,duration,min_nodes,max_nodes\na,0,4,9,3,2\n")
    with pytest.raises(InputError, match="line 2: min_nodes 3 is above max_nodes 2"):
        Emulation({**CLUSTER, "workload": {"trace": "jobs.csv"}})
