"""Invariants, checked from a run's records alone against the rules restated here."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import assert_restores, assert_sound, rigid
from tests.jobs.inference.cases import colocated, request

FAULTS = {
    "faults.failure_interval": 600,
    "faults.repair_time": 40,
    "faults.drain_interval": 600,
    "faults.drain_time": 40,
    "faults.slow_interval": 300,
    "faults.slow_time": 40,
    "faults.crash_interval": 200,
    "faults.checkpoint_interval": 20,
}
_times = st.integers(0, 300).map(float)


@st.composite
def cases(draw):
    specs = [
        request(f"r{n}", draw(_times), float(draw(st.integers(1, 9))), draw(st.sampled_from("abc")))
        for n in range(draw(st.integers(5, 40)))
    ]
    policy = draw(st.sampled_from(["fifo", "las", "srtf"]))
    specs += [
        rigid(f"t{n}", draw(_times), draw(st.integers(1, 3)), 1 + draw(_times))
        for n in range(draw(st.integers(1, 10)))
    ]
    return {
        "specs": specs,
        "nodes": draw(st.integers(2, 4)),
        "gpu": draw(st.integers(1, 3)),
        "overrides": {"scheduler.policy": policy, "clock.slot": 20},
        "lending": draw(st.sampled_from(["gpu", "node", "none"])),
        "confined": draw(st.booleans()),
        "placement": draw(st.sampled_from(["ranked", "random"])),
        "protect_scale": draw(st.sampled_from([0.0, 0.2, 1.0])),
    }


def pod_lives(records, scale):
    """Each pod's service and node, when it ran or was protected, and from when to when it lived."""
    node_of = {row[1]: row[5][0][0] for row in records.allocations if row[5]}
    served = defaultdict(list)
    for job in records.jobs:
        if job["kind"] == "inference":
            served[job["pod"]].append(job)
    for jobs in served.values():
        assert [job["hit"] for job in jobs] == [0] + [1] * (len(jobs) - 1)
        assert len({(job["service"], node_of[job["id"]]) for job in jobs}) == 1
        assert all(a["finished"] <= b["started"] for a, b in pairwise(jobs))
        hits, asleep_at, protected = 0, -1, []
        for job, following in zip(jobs, [*jobs[1:], {"started": math.inf}], strict=True):
            hits = hits + 1 if job["started"] < asleep_at else 0
            asleep_at = job["finished"] + math.floor(scale * min(30 + 15 * hits, 120)) + 1
            protected.append((job["finished"], min(asleep_at, following["started"])))
        running = [(job["started"], job["finished"]) for job in jobs]
        life = (jobs[0]["started"], asleep_at)
        yield jobs[0]["service"], node_of[jobs[0]["id"]], running + protected, life, protected


def training_by_time(records):
    requests = {job["id"] for job in records.jobs if job["kind"] == "inference"}
    placements, by_time = {}, {}
    for time, job, _, _, _, placement in records.allocations:
        if job not in requests:
            placements[job] = placement
        by_time[time] = gpus = Counter()
        for node, _, count in (entry for each in placements.values() for entry in each):
            gpus[node] += count
    return by_time


def audit(emulation, nodes, gpu, lending, confined, protect_scale, **_):
    records, first = emulation.records, nodes // 2
    requests = [job for job in records.jobs if job["kind"] == "inference"]
    assert all(job["status"] == "completed" for job in requests)
    pods = list(pod_lives(records, protect_scale))
    usable = range(first if confined or lending != "gpu" else 0, nodes)
    assert {node for _, node, *_ in pods} <= set(usable)
    for time, training in training_by_time(records).items():
        # A pod counts from its cold start to its last protection, so a GPU that was given away
        # while it ran, was protected, or slept before a hit, shows as one too many.
        alive = Counter(node for _, node, _, (born, end), _ in pods if born <= time < end)
        for node in range(nodes):
            assert training[node] + alive[node] <= gpu, (time, node)
            if node >= first and (lending == "none" or (lending == "node" and alive[node])):
                assert not training[node], (time, node)
        if any(job["submitted"] <= time < job["started"] for job in requests):
            busy = sum(a <= time < b for _, _, spans, _, _ in pods for a, b in spans)
            assert busy == gpu * len(usable), time
    for job in requests:
        for service, _, _, _, protected in pods:
            if service == job["service"] and not job["hit"]:
                assert not any(a <= job["started"] < b for a, b in protected), job


@settings(max_examples=150)
@given(cases())
def test_no_gpu_is_held_twice_no_needed_pod_evicted_no_evicted_pod_hit_and_all_are_served(case):
    emulation = colocated(**case)
    assert_sound(emulation)
    audit(emulation, **case)


@settings(max_examples=150)
@given(cases())
def test_every_request_is_served_under_faults(case):
    case["overrides"] |= FAULTS
    requests = assert_sound(colocated(**case))["by_kind"]["inference"]
    assert requests["completed"] == requests["jobs"]


@given(cases(), st.booleans(), st.booleans())
def test_a_run_restores_from_snapshots(case, faults, by_scheduler):
    case["overrides"] |= FAULTS if faults else {}
    if by_scheduler:
        case |= {"lending": "gpu", "confined": False, "placement": "scheduler"}
        case["overrides"]["scheduler.policy"] = "las"
    assert_restores(colocated(**case), every=19)
