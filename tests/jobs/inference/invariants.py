"""Invariants, checked from a run's records alone against the rules restated here."""

import math
from collections import Counter, defaultdict
from itertools import pairwise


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


def audit(emulation, nodes, gpu, lending, confined=False, protect_scale=1.0, eager=True, **_):
    """With `eager`, a request may wait only while pods need every GPU that it could use."""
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
        if eager and any(job["submitted"] <= time < job["started"] for job in requests):
            busy = sum(a <= time < b for _, _, spans, _, _ in pods for a, b in spans)
            assert busy == gpu * len(usable), time
    for job in requests:
        for service, _, _, _, protected in pods:
            if service == job["service"] and not job["hit"]:
                assert not any(a <= job["started"] < b for a, b in protected), job
