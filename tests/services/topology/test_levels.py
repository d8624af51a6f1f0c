import random

import pytest

import emulator
from emulator.cluster.placers import PLACERS
from tests.helpers import (
    FAULTS,
    RIGID_POLICIES,
    assert_restores,
    assert_sound,
    emulate,
    finished_jobs,
    rigid,
    validating,
)
from tests.services.topology.cases import Insistent, racks, whole

FREE = (8, 8, 4, 0, 8, 4, 2, 0)


class BesideFillers(emulator.Policy):
    stateless = True

    def __init__(self, placer):
        self.placer = placer

    def decide(self, view):
        plan = view.plan()
        for job in view.waiting:
            if job.id.isdecimal():
                plan.assign(job, [(int(job.id), "worker", int(job.gpus))])
            else:
                plan.place(job, self.placer)
        return plan.decision()


def start(gpus, placer="topology", free=FREE, overrides=None, **fields):
    """When and where a job starts, beside others that leave so much free until 5000 s."""
    fillers = [rigid(str(node), 0, 8 - left, 5000) for node, left in enumerate(free) if left < 8]
    specs = [*fillers, rigid("job", 10, gpus, 100, **fields)]
    with validating():
        run = emulate(specs, overrides, params=racks(), policy=BesideFillers(PLACERS[placer]))
        record = finished_jobs(run)["job"]
    if record["status"] == "rejected":
        return record["reason"]
    move = next(move for move in run.records.allocations if move[1] == "job")
    return record["started"], {node: count for node, _, count in move[-1]}


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [(4, {2: 4}), (10, {4: 8, 6: 2}), (16, whole(0, 1)), (24, {0: 8, 1: 8, 2: 4, 5: 4})],
)
def test_the_placer_takes_the_tightest_of_the_lowest_domains(gpus, expected):
    assert start(gpus) == (10, expected)


def test_the_placer_follows_kueues_example():
    assert start(7, free=(3, 3, 2, 1, 0, 0, 0, 0)) == (10, {0: 3, 1: 3, 3: 1})


def test_the_placer_stays_in_a_rack_under_a_limit_on_nodes():
    free = (8, 4, 4, 2, 8, 8, 8, 0)
    assert start(16, free=free, max_nodes=2) == (10, whole(4, 5))
    assert start(8, free=(4, 1, 0, 0, 4, 4, 0, 0), min_nodes=2) == (10, {4: 4, 5: 4})


@pytest.mark.parametrize("placer", PLACERS)
def test_levels_hold_under_every_placer(placer):
    started, row = start(18, placer, required="rack")
    assert started == 10 and set(row) <= {0, 1, 2}
    assert start(24, placer, required="rack")[0] == 5000
    assert start(24, placer, preferred="rack")[0] == 310
    assert start(24, placer, preferred="rack", overrides={"topology.wait": 0})[0] == 10
    assert (
        start(40, placer, required="rack") == "it must be within one rack, and none could hold it"
    )
    assert len(start(8, placer, required="node")[1]) == 1


def test_a_job_that_no_domain_holds_may_still_prefer_one():
    assert start(40, free=(8,) * 8, preferred="rack")[0] == 310


def test_with_no_wait_each_higher_level_is_tried():
    rules = {"topology.wait": 0, "topology.preferred": "node"}
    assert set(start(10, "spread", overrides=rules)[1]) <= {4, 5, 6}


def test_a_required_level_outlasts_the_preferred_one():
    free = (4, 4, 0, 0, 4, 0, 0, 0)
    assert start(8, free=free, preferred="node", required="rack") == (310, {0: 4, 1: 4})
    assert start(12, free=free, preferred="node", required="rack")[0] == 5000


def test_a_jobs_own_level_replaces_the_default():
    everyone = {"topology.required": "rack"}
    assert start(24, overrides=everyone)[0] == 5000
    assert start(24, overrides=everyone, required="cluster")[0] == 10


def test_a_program_that_gives_a_bad_field_gets_its_job_rejected():
    assert 'did you mean "rack"' in start(8, required="rak")
    assert "below 1" in start(8, communication=1)


@pytest.mark.parametrize(("field", "started"), [("required", None), ("preferred", 300)])
def test_a_decision_that_breaks_a_level_is_refused(field, started):
    specs = [rigid("a", 0, 16, 10, **{field: "rack"})]
    policy, until = Insistent({"a": whole(0, 4)}), {"clock.until": 1000}
    run = emulate(specs, until, params=racks(), policy=policy)
    assert finished_jobs(run)["a"]["started"] == started
    refusal = next(entry for entry in run.records.log if entry["event"] == "decision refused")
    assert refusal["reasons"][0]["message"] == "it must be within one rack, and would span 2"


def test_a_long_wait_is_no_stall():
    rules = {"topology.wait": 1e5, "scheduler.stall_slots": 3}
    run = emulate([rigid("a", 0, 40, 10, preferred="rack")], rules, params=racks())
    assert finished_jobs(run)["a"]["started"] == 1e5


def test_backfill_reserves_a_whole_rack():
    # 32 GPUs are free at 100 s, but a whole rack only at 1000 s, so the filler may run until then.
    ends = {"a": 100, "b": 1000, "c": 100, "d": 2000}
    specs = [rigid(name, 0, 16, end, estimate=end) for name, end in ends.items()]
    specs += [rigid("big", 1, 32, 10, required="rack"), rigid("filler", 2, 32, 800, estimate=800)]
    run = emulate(specs, {"scheduler.policy": "backfill"}, params=racks())
    jobs = finished_jobs(run)
    assert (jobs["filler"]["started"], jobs["big"]["started"]) == (100, 1000)


def mixture(count=40):
    draw = random.Random(1)
    extras = [{}, {}, {"required": "rack"}, {"preferred": "rack"}, {"preferred": "node"}]
    extras += [{"limit": 700}, {"max_nodes": 3, "required": "rack"}, {"communication": 0.6}]
    return [
        rigid(str(n), 60 * n, draw.choice([2, 5, 8, 12, 20]), draw.uniform(100, 900))
        | {"tenant": draw.choice("xy"), **draw.choice(extras)}
        for n in range(count)
    ]


@pytest.mark.parametrize("policy", [*RIGID_POLICIES, "priority-backfill", "quota"])
def test_every_policy_is_sound_with_levels_and_faults(policy):
    overrides = {**FAULTS, "scheduler.policy": policy, "cluster.restart_delay": 5}
    run = emulate(mixture(), overrides, params=racks(3, 60))
    assert assert_sound(run)["network_time"] > 0


@pytest.mark.parametrize(("policy", "placer"), [("srtf", "spread"), ("backfill", "topology")])
def test_a_restored_run_ends_as_the_unbroken_one(policy, placer):
    overrides = {**FAULTS, "scheduler.policy": policy, "scheduler.options.placement": placer}
    assert_restores(emulate(mixture(), overrides, params=racks(2, 60)), every=3)


def test_a_topology_that_binds_nothing_changes_nothing():
    plain = [rigid(s["id"], s["submit"], s["gpus"], s["duration"]) for s in mixture()]
    idle = racks(1, communication=0, required="rack", preferred="rack")
    before = finished_jobs(emulate(plain, params={"cluster": idle["cluster"]}))
    after = finished_jobs(emulate(plain, params=idle))
    assert all(after[name]["finished"] == job["finished"] for name, job in before.items())
