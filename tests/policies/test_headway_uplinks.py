from emulator import Emulation
from tests.helpers import FAULTS, assert_restores, assert_sound

RUN = {
    "scheduler.policy": "headway",
    "workload.jobs": 12,
    "workload.mix": {"cifar10": 4, "bert": 2, "deepspeech2": 1},
    "cluster.nodes": 6,
    "topology.node_uplink": 100,
}


def racks(uplink, members=None):
    layout = {"members": members} if members else {"size": 3}
    return RUN | {"topology.levels": [{"name": "rack", "uplink": uplink, **layout}]}


def test_it_keeps_jobs_within_racks_whose_nodes_are_not_neighbours():
    members = {"even": ["node0", "node2", "node4"], "odd": ["node1", "node3", "node5"]}
    summary = assert_sound(Emulation("pollux", racks(1, members)))
    assert summary["level_spanned"]["rack"] > 0
    assert summary["network_time"] < 0.02 * summary["avg_jct"] * summary["jobs"]


def test_it_still_spans_racks_where_that_costs_nothing():
    summary = Emulation("pollux", racks(1000)).finish()
    assert summary["level_spanned"]["cluster"] > 0 and summary["network_time"] == 0


def test_it_restores_among_faults():
    assert_restores(Emulation("pollux", racks(50) | FAULTS | {"workload.jobs": 6}), every=15)
