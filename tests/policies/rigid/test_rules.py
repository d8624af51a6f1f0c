"""The seven rigid policies and the placers, on cases worked out by hand."""

import numpy as np
import pytest

from emulator import Decision, Emulation
from tests.helpers import FAULTS, emulate, finished_jobs, rigid


def times(policy, specs, field="started", **overrides):
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    jobs = finished_jobs(emulate(specs, {"scheduler.policy": policy, **overrides}))
    return {name: job[field] for name, job in jobs.items()}


def test_fifo_blocks_behind_a_job_that_does_not_fit():
    specs = [rigid("a", 0, 3, 100), rigid("b", 1, 4, 10), rigid("c", 2, 1, 10)]
    assert times("fifo", specs) == {"a": 0, "b": 100, "c": 110}


def test_fifo_is_not_asked_about_arrivals_behind_a_blocked_job_and_loses_nothing():
    skipping, asked_always = Emulation("demo", FAULTS), Emulation("demo", FAULTS)
    asked_always.policy.head_of_line = False
    assert finished_jobs(skipping) == finished_jobs(asked_always)
    assert skipping.summary["decisions"] < asked_always.summary["decisions"] - 300


@pytest.mark.parametrize("cpus", [{}, {"cpus": 1}], ids=["by totals", "node by node"])
def test_backfill_starts_only_what_cannot_delay_the_reservation(cpus):
    specs = [
        rigid("running", 0, 2, 100, **cpus),
        rigid("reserved", 1, 3, 50, **cpus),
        rigid("too long", 2, 2, 500, **cpus),
        rigid("spare gpu", 3, 1, 500, **cpus),
        rigid("no more spare", 4, 1, 500, **cpus),
        rigid("just in time", 5, 1, 95, **cpus),
    ]
    starts = times("backfill", specs, cluster__cpu=8)
    assert (starts["spare gpu"], starts["just in time"], starts["reserved"]) == (3, 5, 100)
    assert (starts["too long"], starts["no more spare"]) == (150, 150)


def test_backfill_trusts_estimates_and_is_an_oracle_only_without_them():
    def specs(**estimate):
        return [
            rigid("a", 0, 3, 100, estimate=100),
            rigid("b", 1, 4, 10, estimate=10),
            rigid("c", 2, 1, 10, **estimate),
        ]

    assert times("backfill", specs(estimate=200))["c"] == 110
    assert times("backfill", specs())["c"] == 2
    oracles = [
        emulate(s, {"scheduler.policy": "backfill"}).finish()["oracle"]
        for s in (specs(estimate=1), specs())
    ]
    assert oracles == [False, True]


def test_sjf_takes_the_shortest_that_fits_and_never_preempts():
    specs = [
        rigid("a", 0, 3, 100),
        rigid("b", 1, 4, 20),
        rigid("c", 2, 4, 10),
        rigid("d", 3, 1, 50),
    ]
    assert times("sjf", specs) == {"a": 0, "d": 3, "c": 100, "b": 110}


def test_srtf_preempts_and_the_restart_is_charged():
    specs = [rigid("long", 0, 4, 100), rigid("short", 10, 4, 20), rigid("late", 100, 4, 40)]
    overrides = {"scheduler.policy": "srtf", "cluster.restart_delay": 7}
    jobs = finished_jobs(emulate(specs, overrides))
    assert {name: job["finished"] for name, job in jobs.items()} == {
        "short": 30,
        "long": 127,
        "late": 167,
    }
    parts = [
        jobs["long"][key] for key in ("wait", "stall_time", "run_time", "restarts", "gpu_seconds")
    ]
    assert parts == [20, 7, 100, 1, 4 * 107]


def test_srtf_stops_only_what_it_must():
    specs = [
        rigid("a", 0, 2, 500),
        rigid("b", 0, 1, 900),
        rigid("c", 0, 1, 300),
        rigid("d", 5, 2, 10),
    ]
    assert times("srtf", specs, "restarts") == {"a": 1, "b": 0, "c": 0, "d": 0}


def test_las_preempts_at_slot_boundaries_only():
    specs = [rigid("a", 0, 4, 250), rigid("b", 10, 4, 150)]
    # a runs 0-100, b 100-200, a (earlier on the tie) 200-300, b 300-350, a 350-400.
    assert times("las", specs, "finished", clock__slot=100) == {"b": 350, "a": 400}


def test_drf_gives_the_allocation_of_its_paper():
    """Ghodsi et al.: 9 CPUs and 18 GB between <1, 4> and <3, 1> tasks give three and two."""
    specs = [rigid(f"a{n}", 0, 1, 100, cpus=1, mem=4, tenant="a") for n in range(6)]
    specs += [rigid(f"b{n}", 0, 1, 100, cpus=3, mem=1, tenant="b") for n in range(6)]
    starts = times("drf", specs, cluster={"nodes": 1, "cpu": 9, "mem": 18})
    assert sorted(name for name, time in starts.items() if time == 0) == [
        "a0",
        "a1",
        "a2",
        "b0",
        "b1",
    ]


@pytest.mark.parametrize(("half_life", "first"), [(1e6, "recent"), (10, "heavy")])
def test_fair_share_weighs_past_use_by_its_age(half_life, first):
    specs = [
        rigid("heavy before", 0, 4, 1000, tenant="heavy"),
        rigid("recent before", 1000, 4, 100, tenant="recent"),
        rigid("heavy", 1001, 4, 10, tenant="heavy"),
        rigid("recent", 1002, 4, 10, tenant="recent"),
    ]
    assert times("fair-share", specs, scheduler__options__half_life=half_life)[first] == 1100


@pytest.mark.parametrize(
    ("placer", "gpus", "expected"),
    [
        ("first-fit", 2, {0: 1, 1: 1}),
        ("best-fit", 2, {2: 2}),
        ("best-fit", 5, {1: 4, 0: 1}),
        ("emptiest-first", 5, {1: 4, 2: 1}),
        ("spread", 4, {1: 3, 2: 1}),
    ],
)
def test_placers_on_nodes_with_1_4_and_2_free(placer, gpus, expected):
    specs = [rigid("x", 0, 3, 99), rigid("y", 0, 2, 99), rigid("new", 1, gpus, 9)]
    emulation = emulate(specs, {"cluster.nodes": 3, "scheduler.options.placement": placer})
    emulation.next_decision()
    emulation.decide(
        Decision({"x": {"placement": [[0, "worker", 3]]}, "y": {"placement": [[2, "worker", 2]]}})
    )
    emulation.finish()
    placement = next(row[5] for row in emulation.records.allocations if row[1] == "new")
    assert [(node, count) for node, _, count in placement] == list(expected.items())


def test_a_new_plan_discards_the_one_before_and_a_refusal_is_undone():
    emulation = emulate([rigid("a", 0, 3, 10), rigid("b", 0, 4, 10)])
    view = emulation.next_decision()
    a, b = view.waiting
    assert view.plan().place(a)
    plan = view.plan()
    assert plan.place(b) and not plan.place(a)
    decision = plan.decision()
    decision.allocate["nobody"] = {"placement": []}
    emulation.decide(decision)
    view = emulation.next_decision()
    assert (view.now, view.refusals[0]["code"], view.plan().free()) == (600, "unknown_job", 4)
    assert list(view.waiting) == [a, b]


def test_backfill_finds_the_short_jobs_among_many_long_ones_in_their_order():
    lengths = [30 if number % 10 == 9 else 500 for number in range(50)]
    queue = [rigid(f"q{number}", 2, 1, length) for number, length in enumerate(lengths)]
    starts = times("backfill", [rigid("running", 0, 3, 100), rigid("whole", 1, 4, 50), *queue])
    early = {name: start for name, start in starts.items() if start < 100}
    assert early == {"running": 0, "q9": 2, "q19": 32, "q29": 62}
    assert starts["whole"] == 100


def test_counts_may_be_numpy_integers():
    run = emulate([rigid("a", 0, 2, 100)])
    view = run.next_decision()
    plan, (job,) = view.plan(), view.waiting
    assert plan.place(job, counts={"worker": np.int64(2)})
    assert type(plan.placement(job)[0][2]) is int
    run.decide(plan.decision())
    assert finished_jobs(run)["a"]["finished"] == 100
