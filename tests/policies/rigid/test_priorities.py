"""Priorities, and the constraints and speeds of real clusters."""

from random import Random

import pytest

from emulator.cluster.placers import find_placement
from emulator.policies.fit_filter import FitFilter
from tests.helpers import emulate, finished_jobs, rigid


def times(column, specs, overrides, params=None):
    jobs = finished_jobs(emulate(specs, overrides, params=params))
    return {name: job[column] for name, job in jobs.items()}


QUEUE = [
    rigid("running", 0, 3, 100),
    rigid("long", 1, 1, 500),
    rigid("short", 1, 1, 50),
    rigid("urgent", 1, 4, 10, priority=5),
]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("priority", {"long": 1, "short": 100, "urgent": 501}),
        ("priority-backfill", {"short": 1, "urgent": 100, "long": 110}),
    ],
)
def test_priority_skips_a_job_that_does_not_fit_and_backfill_reserves_for_it(policy, expected):
    assert times("started", QUEUE, {"scheduler.policy": policy}) == {"running": 0, **expected}


def test_only_a_higher_priority_preempts():
    specs = [rigid("a", 0, 4, 100), rigid("peer", 1, 4, 10), rigid("high", 2, 4, 10, priority=1)]
    overrides = {"scheduler.policy": "priority", "scheduler.options.preempt": True}
    assert times("finished", specs, overrides) == {"high": 12, "a": 110, "peer": 120}


def test_backfill_goes_by_the_time_limit_not_the_duration():
    specs = [rigid("a", 0, 3, 100, estimate=100), rigid("b", 1, 4, 10, estimate=10)]
    for limit, start in ((98, 2), (99, 110)):
        filler = rigid("c", 2, 1, 5, estimate=limit)
        assert times("started", [*specs, filler], {"scheduler.policy": "backfill"})["c"] == start


def test_a_gpu_type_is_a_constraint_and_speeds_only_the_jobs_that_use_it():
    groups = [{"nodes": 1, "gpu_type": "A100", "cpu": 8}, {"nodes": 1, "gpu_type": "T4", "cpu": 0}]
    params = {"cluster": {"gpu": 1, "groups": groups, "gpu_speeds": {"a100": 4, "T4": 0.5}}}
    specs = [
        rigid("slow", 0, 1, 100, gpu_types="t4|K80"),
        rigid("fast", 0, 1, 100, gpu_types="A100"),
        rigid("cpu", 0, 0, 100, cpus=8),
    ]
    assert times("finished", specs, {}, params) == {"fast": 25, "cpu": 100, "slow": 200}


@pytest.mark.parametrize(
    ("need", "start"),
    [({}, 0), ({"max_nodes": 1}, 10), ({"tasks": 1}, 10), ({"exclusive": True}, 10)],
)
def test_a_job_may_need_one_node_or_whole_nodes(need, start):
    specs = [rigid(name, 0, 3, 10) for name in "ab"] + [rigid("c", 0, 2, 10, **need)]
    assert times("started", specs, {"cluster.nodes": 2})["c"] == start


def test_a_long_job_is_backfilled_away_from_the_reserved_node():
    specs = [rigid("a", 0, 3, 100), rigid("b", 0, 2, 900), rigid("wide", 1, 4, 10, max_nodes=1)]
    overrides = {"cluster.nodes": 2, "scheduler.policy": "backfill"}
    found = times("started", [*specs, rigid("long", 2, 1, 500)], overrides)
    assert (found["long"], found["wide"]) == (2, 100)


def unlike_jobs(seed, count=25):
    random = Random(seed)
    needs = ({}, {}, {"max_nodes": 1}, {"max_nodes": 2}, {"exclusive": True}, {"gpu_types": "a"})
    gpus = random.choice(([1, 2, 4], [0, 0.5, 1, 3]))
    return [
        rigid(f"j{n}", 0, random.choice(gpus), random.randint(1, 99), **random.choice(needs))
        | ({"cpus": random.randint(1, 8)} if 0 in gpus else {})
        for n in range(count)
    ]


UNLIKE = {"cluster": {"gpu": 4, "cpu": 12, "groups": [{"nodes": 2, "gpu_type": "a"}, {"nodes": 2}]}}


def test_backfilling_never_delays_the_first_blocked_job_whatever_jobs_need():
    overtaken = 0
    for seed in range(60):
        fifo, backfill = (
            times("started", unlike_jobs(seed), {"scheduler.policy": policy}, UNLIKE)
            for policy in ("fifo", "backfill")
        )
        blocked = next(name for spec in unlike_jobs(seed) if fifo[name := spec["id"]])
        assert backfill[blocked] <= fifo[blocked], seed
        overtaken += any(start == 0 < fifo[name] for name, start in backfill.items())
    assert overtaken > 30


def test_no_job_that_would_fit_is_ruled_out_without_a_search():
    ruled_out = 0
    for seed in range(10):
        run = emulate(unlike_jobs(seed), params=UNLIKE)
        while (view := run.next_decision()) is not None:
            fit_filter = FitFilter(view.ledger)
            hopeless = [job for job in view.waiting if not fit_filter.admit(job.shape)]
            assert not any(find_placement(view.ledger, job.shape) for job in hopeless)
            ruled_out += len(hopeless)
            run.decide()
    assert ruled_out > 100
