import json
from pathlib import Path

import pytest

from emulator import Decision, Emulation, InputError
from tests.helpers import emulate, finished_jobs, rigid, run, validating

GROUPS = [
    {"nodes": 2, "names": ["left", "right"], "labels": {"zone": "a"}},
    {"nodes": 1, "features": ["nvlink"]},
]


def test_a_scheduler_sees_names_labels_and_features_also_in_a_fork():
    cluster = {"cluster": {"gpu": 4, "features": ["ib"], "groups": GROUPS, "max_nodes": 4}}
    emulation = emulate([rigid("a", 0, 1, 1)], params=cluster)
    for view in (emulation.next_decision(), emulation.fork().next_decision()):
        assert [(node.name, node.features, node.labels) for node in view.nodes] == [
            ("left", ("ib",), {"zone": "a"}),
            ("right", ("ib",), {"zone": "a"}),
            ("node2", ("nvlink",), {}),
            ("node3", ("nvlink",), {}),
        ]


def test_a_node_list_keeps_its_names_and_like_nodes_are_numbered_together():
    Path("nodes.csv").write_text("name,gpu\nbig1,8\nsmall,4\nbig2,8\n")
    result = run("demo", {"cluster.node_list": "nodes.csv", "workload.jobs": 3})
    lines = map(json.loads, (result.folder / "cluster.jsonl").read_text().splitlines())
    nodes = [line["node"] for line in lines if "node" in line]
    assert [(n["id"], n["name"], n["capacity"]["gpu"]) for n in nodes] == [
        (0, "big1", 8),
        (1, "big2", 8),
        (2, "small", 4),
    ]


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ([{"nodes": 2, "names": ["a"]}], "has 1 names for 2 nodes"),
        ([{"nodes": 1, "names": ["a"]}] * 2, "two nodes are called 'a'"),
        ([{"nodes": 1, "labels": {"power": "low"}}], "the engine sets the label power"),
    ],
)
def test_bad_names_and_labels_are_refused(groups, cause):
    with pytest.raises(InputError, match=cause):
        Emulation({"cluster": {"gpu": 4, "groups": groups}})


TASK = {"id": "s", "kind": "shared", "work": 20}
TWO_NODES = {"cluster": {"nodes": 2, "gpu": 4, "cpu": 8}}


def test_a_task_that_reserves_nothing_keeps_off_an_exclusive_jobs_node():
    with validating():
        emulation = emulate(
            [rigid("x", 0, 1, 100, exclusive=True), {**TASK, "submit": 10}], params=TWO_NODES
        )
    assert finished_jobs(emulation)["s"]["jct"] == 20


def test_an_exclusive_job_keeps_off_such_a_tasks_node():
    with validating():
        emulation = emulate(
            [{**TASK, "submit": 0}, rigid("x", 10, 1, 100, exclusive=True)], params=TWO_NODES
        )
    jobs = finished_jobs(emulation)
    assert (jobs["s"]["jct"], jobs["x"]["jct"]) == (20, 100)


def test_a_decision_that_puts_one_there_is_refused():
    specs = [rigid("x", 0, 1, 100, exclusive=True), rigid("cores", 0, 0, 10, cpus=1)]
    emulation = emulate(specs)  # its one node does not limit cores
    view = emulation.next_decision()
    both = {job.id: {"placement": [(0, "worker", 1)]} for job in view.jobs}
    emulation.decide(Decision(both))
    refusal = emulation.next_decision().refusals[0]
    assert refusal["message"] == "node 0 has too little room beside an exclusive job"
    emulation.world.validate()
