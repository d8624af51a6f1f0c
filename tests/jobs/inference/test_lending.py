from collections import Counter
from pathlib import Path

import pytest
import zmq

from emulator import Emulation
from emulator.runtime.resume import Branch
from emulator.support.errors import InputError
from tests.helpers import csv_rows, external_run, new_folder, rigid, run
from tests.jobs.inference.cases import (
    PINNED,
    colocated,
    finished,
    nodes_of,
    outcome,
    pinned,
    request,
)


def test_a_request_takes_an_empty_gpu_on_the_node_with_least_training():
    specs = [pinned("x", "0 0"), pinned("y", "1"), pinned("z", "2"), request("r", 10)]
    assert nodes_of(finished(specs, 3, 4, PINNED), "r") == [(10, {1: 1})]


def test_an_empty_gpu_comes_before_a_sleepers_and_that_before_training():
    requests = [request(name, time, service=name) for name, time in (("a", 1), ("b", 99))]
    late = [request("c", 200, service="c"), request("d", 200, service="d")]
    specs = [pinned("t", "0"), *requests, *late, request("e", 200, service="e")]
    emulation = finished(specs, 1, 3, PINNED)
    assert emulation.summary["by_kind"]["inference"]["evictions"] == 2
    at_200 = [row[1:3] for row in emulation.records.allocations if row[0] == 200]
    assert at_200 == [
        ("c", "cold start"),
        ("d", "cold start"),
        ("t", "taken back"),
        ("e", "cold start"),
    ]


def test_a_request_evicts_the_sleeper_that_has_served_least():
    specs = [
        request("a1", 0, 9.0),
        request("b1", 0, 1.0, service="b"),
        request("c1", 100, service="c"),
        request("a2", 101),
    ]
    assert outcome(specs, 1, 2)["a2"]["hit"] == 1


def test_of_jobs_that_cannot_shrink_the_smallest_and_then_the_least_served_stops():
    specs = [pinned("big", "0 0"), pinned("old", "1"), pinned("new", "1", 5.0), request("r", 10)]
    emulation = finished(specs, 2, 2, PINNED)
    assert nodes_of(emulation, "new") == [(5, {1: 1}), (10, {})]
    assert emulation.summary["lending"]["gpus_taken_back"] == 1


def test_the_scheduler_hears_of_a_gpu_taken_back_through_updated():
    emulation = colocated([rigid("t", 0, 2, 100.0), request("r", 10)], 1, 2)
    emulation.next_decision()
    emulation.decide()
    view = emulation.next_decision()
    assert (view.now, [(job.id, job.placement) for job in view.updated]) == (10, [("t", ())])
    assert view.plan().free("gpu") == 1


def test_all_jobs_that_share_a_gpu_leave_it_and_no_others():
    halves = [rigid(name, 0, 0.5, 100.0) for name in "wxyz"]
    jobs = outcome([*halves, request("r", 10)], 1, 2)
    assert jobs["r"]["started"] == 10
    assert [jobs[name]["restarts"] for name in "wxyz"] == [1, 1, 0, 0]


def test_confined_requests_take_back_on_inference_nodes_though_others_are_free():
    emulation = finished([pinned("t", "1"), request("r", 10)], 2, 1, PINNED, confined=True)
    assert nodes_of(emulation, "r") == [(10, {1: 1})]


def test_a_node_loan_ends_on_the_node_with_least_training_and_for_all_jobs_there():
    training = [pinned("a", "2 2 2"), pinned("b", "3"), pinned("c", "3")]
    groups = [{"nodes": 3, "gpu": 3}, {"nodes": 1, "gpu": 2}]
    overrides = {**PINNED, "cluster.nodes": None, "cluster.groups": groups}
    requests = [request("r1", 10), request("r2", 11)]
    emulation = finished([*training, *requests], overrides=overrides, lending="node")
    assert [nodes_of(emulation, name)[-1] for name in ("a", "b", "c", "r1", "r2")] == [
        (0, {2: 3}),
        (10, {}),
        (10, {}),
        (10, {3: 1}),
        (11, {3: 1}),
    ]


def test_a_node_is_lent_again_once_its_pods_sleep_and_loses_them_all():
    specs = [request("r1", 0), rigid("t", 1, 3, 10.0), request("r2", 100)]
    jobs = outcome(specs, 2, 2, lending="node")
    assert (jobs["t"]["started"], jobs["r2"]["hit"]) == (7 + 31, 0)


@pytest.mark.parametrize(("share", "at_once"), [(0.5, 2), (0.2, 4), (0.3, 3), (0.0, 5)])
def test_without_lending_training_keeps_to_its_nodes_even_with_no_requests(share, at_once):
    specs = [rigid(f"t{n}", 0, 1, 10.0) for n in range(5)]
    jobs = outcome(specs, 5, 1, lending="none", node_share=share)
    assert sum(job["started"] == 0 for job in jobs.values()) == at_once


@pytest.mark.parametrize("fields", [{}, {"eligible": 5.0}])
def test_without_lending_a_job_too_large_for_the_training_nodes_is_rejected(fields):
    jobs = outcome([rigid("big", 0, 3, 10.0, **fields), rigid("fits", 0, 2, 10.0)], lending="none")
    assert (jobs["big"]["status"], jobs["fits"]["status"]) == ("rejected", "completed")
    assert "training nodes" in jobs["big"]["reason"]


def test_the_split_follows_a_resize():
    specs = [rigid("t", 0, 1, 100.0), request("r", 10)]
    emulation = colocated(specs, 4, 1, lending="none")
    plan = (view := emulation.next_decision()).plan()
    plan.place(view.by_id["t"])
    plan.resize(2)
    emulation.decide(plan.decision())
    emulation.finish()
    assert nodes_of(emulation, "r") == [(10, {1: 1})]


def test_random_placement_is_even_over_gpus_and_follows_the_seed():
    groups = [{"nodes": 1, "gpu": 1}, {"nodes": 1, "gpu": 3}]
    specs = [request(f"r{n}", 10 * n) for n in range(400)]

    def nodes(seed):
        overrides = {"seed": seed, "cluster.nodes": None, "cluster.groups": groups}
        emulation = finished(specs, overrides=overrides, placement="random", cache=False)
        return [row[5][0][0] for row in emulation.records.allocations if row[5]]

    assert nodes(1) == nodes(1) != nodes(2)
    assert Counter(nodes(1))[0] == pytest.approx(100, abs=30)  # 3.5 standard deviations


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"cluster.gpu": 0}, "cluster.gpu.*no node has any"),
        ({"cluster.gpu": None}, "cluster.gpu.*no node has any"),
        ({"inference.lending": "none", "inference.node_share": 0.0}, "node_share.*no request"),
        ({"inference.lending": "node", "inference.placement": "scheduler"}, "lending.*one pool"),
        ({"inference.placement": "scheduler", "scheduler.policy": "sjf"}, "sjf cannot schedule"),
    ],
)
def test_settings_that_could_never_serve_a_request_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        colocated([request("r", 0)], overrides=overrides)


def _first_fit_client(endpoint):
    """A scheduler that knows `capacity` and `updated`, and nothing of inference."""
    capacity, sizes, held = {}, {}, {}
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(endpoint)
        triggers = ["arrival", "completion", "release"]
        hello = {"protocol": 1, "name": "plain", "triggers": triggers}
        socket.send_json([0, "scheduler", "hub", "hello", hello])
        while (message := socket.recv_json())[3] != "end":
            time, _, _, sort, news = message
            capacity |= {node["id"]: node["capacity"]["gpu"] for node in news.get("nodes", ())}
            if sort != "schedule":
                continue
            sizes |= {job["id"]: job["roles"]["worker"]["requested"] for job in news["arrived"]}
            held |= {job["id"]: job["placement"] for job in news["updated"] if "placement" in job}
            for name in news["finished"]:
                del sizes[name], held[name]
            free, allocate = Counter(capacity), {}
            for node, _, count in (entry for placement in held.values() for entry in placement):
                free[node] -= count
            for name, size in sizes.items():
                node = next((node for node in sorted(free) if free[node] >= size), None)
                if node is not None and not held.get(name):
                    free[node] -= size
                    held[name] = [[node, "worker", size]]
                    allocate[name] = {"placement": held[name]}
            decision = {"round": news["round"], "allocate": allocate}
            socket.send_json([time, "scheduler", "progressor", "decision", decision])


@pytest.mark.parametrize("lending", ["gpu", "node", "none"])
def test_an_attached_scheduler_that_knows_nothing_of_inference_is_never_refused(lending, tmp_path):
    rows = [f"t{n},{7 * n},{1 + n % 2},90,," for n in range(12)]
    rows += [f"r{n},{11 * n},,3,s{n % 3},bert" for n in range(30)]
    trace = tmp_path / "mixed.csv"
    trace.write_text("\n".join(["id,submit,gpus,duration,service,model", *rows]))
    params = {"cluster": {"nodes": 4, "gpu": 2}, "workload": {"trace": str(trace)}}
    with external_run(params, {"inference.lending": lending}) as (endpoint, result):
        _first_fit_client(endpoint)
        folder, summary = result.result().folder, result.result().summary
    assert (summary["completed"], summary["refused"]) == (42, 0)
    rows = [row for row in csv_rows(folder / "allocations.csv") if row["placement"]]
    used = {(row["job"][0], int(row["placement"][0]) >= 2) for row in rows}
    assert (("t", True) in used) == (lending != "none")
    assert (("r", False) in used) == (lending == "gpu")
    assert (summary["lending"]["gpus_taken_back"] > 0) == (lending != "none")


@pytest.mark.parametrize(
    ("before", "change", "training_nodes"),
    [
        ({}, {"inference.lending": "none"}, 2),
        ({"inference.lending": "none"}, {"inference.lending": "node"}, 4),
        ({"inference.lending": "none"}, {"cluster.nodes": 6}, 3),
        ({"inference.lending": "none"}, {"cluster.nodes": 3}, 1),
    ],
)
@pytest.mark.parametrize("requests", [0, 30])
def test_a_branch_may_change_the_lending_or_the_nodes(before, change, training_nodes, requests):
    rows = [f"t{n},{n},1,90,," for n in range(40)]
    rows += [f"r{n},{7 * n},,3,s{n % 3},bert" for n in range(requests)]
    Path("mixed.csv").write_text("\n".join(["id,submit,gpus,duration,service,model", *rows]))
    params = {"cluster": {"nodes": 4, "gpu": 2}, "workload": {"trace": "mixed.csv"}}
    source = run(params, {"clock.slot": 50, **before})
    branch = Branch(source.folder, 120.0, change, new_folder()).run()
    assert (branch.summary["completed"], branch.summary["refused"]) == (40 + requests, 0)
    later = [
        row
        for row in csv_rows(branch.folder / "allocations.csv")
        if float(row["time"]) >= 120 and row["placement"] and row["job"].startswith("t")
    ]
    assert {int(row["placement"][0]) for row in later} == set(range(training_nodes))


def test_a_ps_job_whose_only_worker_is_taken_back_queues_again_and_completes():
    Path("jobs.csv").write_text(
        "id,submit,model,epochs,service,duration\ntrain,0,resnet-50,40,,\nreq,60,bert,,chat,5\n"
    )
    params = {"cluster": {"nodes": 1, "gpu": 1, "cpu": 8}, "workload": {"trace": "jobs.csv"}}
    run = Emulation(params, {"clock.slot": 60})
    assert run.finish()["completed"] == 2
    moves = [
        (m.time, m.cause, len(m.placement)) for m in run.records.allocations if m.job == "train"
    ]
    # The request has a cold start of 8 s and is served in 5, and its pod is protected for 31.
    assert moves[:3] == [(0, "scheduled", 2), (60, "taken back", 0), (104, "scheduled", 2)]
