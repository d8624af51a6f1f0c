"""Closed forms, with uplinks of 100 and a communication share of 0.25 unless stated."""

import random

import pytest
from pytest import approx

from emulator import Emulation
from emulator.engine.workload import Workload
from emulator.support.errors import InputError
from tests.helpers import emulate, finished_jobs, rigid, validating
from tests.jobs.elastic.cases import Script, elastic, toy_params
from tests.services.topology.cases import Pinned, pinned, racks, whole

ACROSS = {"a": whole(0, 4), "b": whole(1, 5), "c": whole(2, 6), "d": whole(3, 7)}


def job(name, submit=0, gpus=16, duration=1000, **fields):
    return rigid(name, submit, gpus, duration, **fields)


def ends(specs, rows, params=None, overrides=None):
    jobs, _ = pinned(specs, rows, params, overrides)
    return approx([jobs[spec["id"]]["finished"] for spec in specs], rel=1e-9)


@pytest.mark.parametrize(
    ("specs", "rows", "params", "expected"),
    [
        ([job("a")], {"a": whole(0, 1)}, racks(), [1000]),
        ([job("a")], ACROSS, racks(), [1000]),
        ([job("a")], ACROSS, racks(uplink=50), [1250]),
        ([job("a", gpus=8)], {"a": {0: 4, 1: 4}}, racks(), [4000 / 3]),
        ([job("a"), job("b", duration=2000)], ACROSS, racks(), [1250, 2250]),
        ([job("a"), job("b", 500)], ACROSS, racks(), [1125, 1625]),
        ([*map(job, "abcd")], ACROSS, racks(), [1750] * 4),
        ([*map(job, "abcd")], ACROSS, racks(sharing="none"), [1000] * 4),
        ([*map(job, "ab")], ACROSS, racks(uplink=50, sharing="none"), [1250] * 2),
        (
            [job("a", gpus=12), job("b", gpus=12)],
            {"a": {0: 8, 1: 4}, "b": {1: 4, 2: 8}},
            racks(),
            [1250, 1250],
        ),
        ([job("a", communication=0.5), job("b")], ACROSS, racks(), [1250 + 1000 / 6, 1250]),
        ([job("a", communication=0), job("b")], ACROSS, racks(), [1000, 1000]),
        ([job("a", gpus=8, min_nodes=2)], {"a": {0: 4, 1: 4}}, racks(), [1000]),
    ],
)
def test_worked_cases(specs, rows, params, expected):
    assert expected == ends(specs, rows, params)


def test_what_a_bottleneck_leaves_goes_to_the_others():
    # With half of the nodes' uplinks together, the racks have 100, 40 and 100.
    groups = [{"nodes": 2}, {"nodes": 2, "name": "thin"}, {"nodes": 2}]
    levels = [{"name": "rack", "size": 2, "oversubscription": 2}]
    topology = {"node_uplink": 100, "levels": levels, "communication": 0.25}
    params = {"cluster": {"gpu": 8, "groups": groups}, "topology": topology}
    rows = {"a": whole(0, 2), "b": whole(3, 4), "c": whole(1, 5)}
    # a and b get 20 of their best 40, and c gets 80 of 100.
    thin = {"topology.node_uplinks.thin": 40}
    assert ends([*map(job, "abc")], rows, params, thin) == [1250, 1250, 1062.5]


def test_racks_with_uplinks_of_100_40_and_100():
    members = {"x": ["node0", "node1"], "y": ["node2", "node3"], "z": ["node4", "node5"]}
    levels = [
        {"name": "rack", "members": members, "uplink": 100},
        {"name": "narrow", "members": {"over-y": ["y"]}, "uplink": 40},
    ]
    params = {**racks(levels=levels), "cluster": {"nodes": 6, "gpu": 8}}
    rows = {"a": whole(0, 2), "b": whole(3, 4), "c": whole(1, 5)}
    assert ends([*map(job, "abc")], rows, params) == [2000, 2000, 1062.5]


def test_the_figures_of_jobs_and_levels():
    specs = [job("a"), job("b", 500), job("near", 0, 8), job("split", 0, 8, 750)]
    rows = {**ACROSS, "near": whole(2), "split": {6: 4, 7: 4}}
    jobs, summary = pinned(specs, rows, racks(uplink=150))
    # Both get 75 from 500 s, so that their last and first 500 s of work take 13/12 as long.
    lost = {name: record["network_time"] for name, record in jobs.items()}
    assert lost == approx({"a": 500 / 12, "b": 500 / 12, "near": 0, "split": 250})
    spanned = {name: record["level_spanned"] for name, record in jobs.items()}
    assert spanned == {"a": "cluster", "b": "cluster", "near": "node", "split": "rack"}
    assert summary["level_spanned"] == {"node": 1, "rack": 1, "cluster": 2}
    assert summary["network_time"] == approx(250 + 500 / 6, abs=1e-3)
    together, end = 500 * 13 / 12, 1500 + 500 / 12
    shares = {"rack": together / end, "node": 1 - (500 / 12) / end}
    assert summary["full_uplinks"] == approx(shares, abs=1e-6)


def test_a_job_sends_nothing_during_a_delay():
    specs = [job("a"), job("b", 1000)]
    assert ends(specs, ACROSS, overrides={"cluster.start_delay": 100}) == [1100, 2100]


def test_a_slow_node_multiplies_and_its_loss_is_not_the_networks():
    slow = {"faults.events": [{"time": 0, "type": "slow", "node": 0, "factor": 0.5}]}
    jobs, _ = pinned([job("a")], ACROSS, racks(uplink=50), slow)
    assert (jobs["a"]["finished"], jobs["a"]["network_time"]) == approx((2500, 500))


def test_a_failure_frees_the_links_until_the_job_is_back():
    fail = {"time": 500, "type": "fail", "node": 1, "duration": 2000}
    faults = {"faults.events": [fail], "faults.checkpoint_interval": 1e6}
    assert ends([job("a"), job("b")], ACROSS, overrides=faults) == [1100, 3500]


@pytest.mark.parametrize("cutoff", ["limit", "cancel"])
def test_a_job_that_is_stopped_frees_the_links(cutoff):
    jobs, _ = pinned([job("a"), job("b", **{cutoff: 500})], ACROSS)
    assert (jobs["a"]["finished"], jobs["b"]["finished"]) == approx((1100, 500))
    assert jobs["b"]["network_time"] == approx(100)


def test_the_network_can_take_a_job_past_its_limit():
    jobs, _ = pinned([job("a", limit=1100)], ACROSS, racks(uplink=50))
    assert (jobs["a"]["status"], jobs["a"]["finished"]) == ("timeout", 1100)


def test_shrinking_the_cluster_frees_the_links():
    class Shrinking(Pinned):
        def decide(self, view):
            if view.now == 0:
                decision = super().decide(view)
                decision.wake_at = 500
                return decision
            plan = view.plan()
            if view.now == 500:
                plan.resize(5)  # b loses node 5, and is placed again in the next round, at 600
            for job in view.waiting:
                plan.assign(job, [(1, "worker", 8), (2, "worker", 8)])
            return plan.decision()

    with validating():
        run = emulate([job("a"), job("b")], params=racks(), policy=Shrinking(ACROSS))
        jobs = finished_jobs(run)
    assert (jobs["a"]["finished"], jobs["b"]["finished"]) == approx((1100, 1200))
    assert jobs["b"]["level_spanned"] == "cluster"


def toy(specs, rows, uplink, overrides=None):
    levels = [{"name": "rack", "size": 1, "uplink": uplink}]
    params = {**toy_params(), "topology": {"node_uplink": 100, "levels": levels}}
    return Emulation(params, overrides, policy=Script({0: rows}), workload=Workload.of(specs))


def test_an_elastic_step_waits_longer_for_its_sync_once_and_does_not_observe_that():
    # Two passes of 20 on each of two nodes: a step of 0.5 with a sync of 0.3 takes 0.7 in all.
    steps = 3000 / (4 / (30 / 80 + 1))
    spec, row = [elastic("a", batch=80)], {"a": {0: 1, 1: 1}}
    assert finished_jobs(toy(spec, row, 100))["a"]["jct"] == approx(steps * 0.7)
    slowed = toy(spec, row, 50)
    while (view := slowed.next_decision()).now < 120:
        slowed.decide()
    assert list(view.by_id["a"].observed["steps"][0]) == approx([2, 2, 20, 0.5, 0.3])
    slowed.decide()
    record = finished_jobs(slowed)["a"]
    assert (record["jct"], record["network_time"]) == approx((steps * 1.0, steps * 0.3))


def test_an_elastic_job_speeds_up_when_a_rigid_one_leaves_its_links():
    specs = [elastic("a", batch=80), job("b", gpus=6, duration=100, communication=0.5)]
    with validating():
        jobs = finished_jobs(toy(specs, {"a": {0: 1, 1: 1}, "b": {0: 3, 1: 3}}, 100))
    steps = 3000 / (4 / (30 / 80 + 1))
    assert (jobs["b"]["jct"], jobs["a"]["jct"]) == approx((150, 150 + (steps - 150) * 0.7))


def test_interference_is_refused_beside_a_topology():
    with pytest.raises(InputError, match=r"training\.interference.*\[topology\]"):
        toy([elastic("a")], {}, 100, {"training.interference": 0.1})


@pytest.mark.parametrize("seed", range(5))
def test_rates_are_max_min_fair(seed):
    """No link is over its capacity, and each flow is the fastest on some link that is full."""
    draw = random.Random(seed)
    levels = [{"name": "rack", "size": 3, "uplink": 130}, {"name": "pod", "size": 2, "uplink": 170}]
    params = {**racks(levels=levels), "cluster": {"nodes": 18, "gpu": 64}}
    nodes = {str(n): draw.sample(range(18), draw.randint(2, 4)) for n in range(12)}
    specs = [job(name, gpus=len(on), min_nodes=2) for name, on in nodes.items()]
    rows = {name: dict.fromkeys(on, 1) for name, on in nodes.items()}
    run = emulate([*specs, job("last", 1)], params=params, policy=Pinned(rows))
    run.next_decision()
    run.decide()
    view = run.next_decision()
    speeds = {name: view.by_id[name].observed["progress"][2] for name in nodes}
    rates = {name: 25 / (1 / speed - 0.75) for name, speed in speeds.items()}
    bottlenecked = set()
    for size, capacity in ((1, 100), (3, 130), (6, 170)):
        for domain in range(18 // size):
            inside = {name: sum(n // size == domain for n in on) for name, on in nodes.items()}
            users = {name: rates[name] for name in nodes if 0 < inside[name] < len(nodes[name])}
            assert sum(users.values()) <= capacity + 1e-6
            if sum(users.values()) >= capacity - 1e-6:
                bottlenecked |= {
                    n for n, rate in users.items() if rate > max(users.values()) - 1e-6
                }
    assert bottlenecked == set(nodes)
