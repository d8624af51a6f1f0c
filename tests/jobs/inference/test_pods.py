import pytest

from tests.helpers import finished_jobs, rigid
from tests.jobs.inference.cases import colocated, finished, outcome, request


def test_the_first_request_pays_the_cold_start_and_the_next_hits():
    jobs = outcome([request("r1", 10), request("r2", 20)])
    assert [(j["finished"], j["stall_time"], j["hit"]) for j in jobs.values()] == [
        (17, 5, 0),
        (22, 0, 1),
    ]


def test_a_pod_that_finishes_in_this_instant_is_hit():
    assert outcome([request("r1", 0), request("r2", 7)])["r2"]["hit"] == 1


def test_neither_a_running_pod_nor_one_of_another_service_is_hit():
    jobs = outcome([request("r1", 0), request("r2", 6), request("r3", 20, service="b")])
    assert [job["pod"] for job in jobs.values()] == [1, 2, 3]


def test_without_the_cache_every_request_starts_cold():
    jobs = outcome([request(f"r{n}", 10 * n) for n in range(4)], cache=False)
    assert [job["jct"] for job in jobs.values()] == [7] * 4


@pytest.mark.parametrize(
    ("hits", "scale", "protection"),
    [(0, 1.0, 30), (1, 1.0, 45), (5, 1.0, 105), (9, 1.0, 120), (1, 0.5, 22), (0, 8.0, 240)],
)
def test_training_gets_the_gpu_one_second_after_the_protection_time(hits, scale, protection):
    requests = [request(f"r{n}", 10 * n) for n in range(hits + 1)]
    jobs = outcome([*requests, rigid("t", 1, 1, 5.0)], 1, 1, protect_scale=scale)
    assert jobs["t"]["started"] == jobs[f"r{hits}"]["finished"] + protection + 1


def test_sleeping_forgets_the_hits():
    requests = [request("r1", 0), request("r2", 10), request("r3", 20), request("r4", 1000)]
    jobs = outcome([*requests, rigid("t", 1001, 1, 5.0)], 1, 1)
    assert (jobs["r4"]["hit"], jobs["t"]["started"]) == (1, 1002 + 31)


def test_the_pod_with_most_hits_is_hit_first():
    # Pod 1 is still busy at 10, so pod 2 gets the only hit before the last request.
    requests = [request("r1", 0, 9.0), request("r2", 0), request("r3", 10), request("r4", 20)]
    assert outcome(requests)["r4"]["pod"] == 2


def test_a_pod_keeps_its_place_among_equals_after_sleeping():
    requests = [request("r1", 0, 9.0), request("r2", 0), request("r3", 10), request("r4", 999)]
    assert outcome(requests)["r4"]["pod"] == 2


def test_a_protected_pod_makes_another_service_wait_until_it_sleeps():
    jobs = outcome([request("r1", 0), request("r2", 1, service="b")], 1, 1)
    assert (jobs["r2"]["started"], jobs["r2"]["finished"]) == (7 + 31, 45)


def test_a_waiting_request_takes_its_services_pod_as_soon_as_it_is_idle():
    jobs = outcome([request("r1", 0), request("r2", 1, service="b"), request("r3", 2)], 1, 1)
    assert (jobs["r3"]["started"], jobs["r2"]["started"]) == (7, 9 + 46)


def test_a_long_protection_is_not_taken_for_a_stalled_run():
    specs = [request("r1", 0), request("r2", 1, service="b")]
    jobs = outcome(specs, 1, 1, {"clock.slot": 1}, protect_scale=10.0)
    assert jobs["r2"]["started"] == 7 + 301


def test_training_evicts_the_youngest_sleeper_which_is_then_not_hit():
    specs = [
        request("a1", 0),
        request("b1", 1, service="b"),
        rigid("t", 100, 1, 5.0),
        request("a2", 200),
        request("b2", 200, service="b"),
    ]
    jobs = outcome(specs, 1, 2)
    assert (jobs["t"]["started"], jobs["a2"]["hit"], jobs["b2"]["hit"]) == (100, 1, 0)


def test_a_request_on_a_failed_node_starts_again_elsewhere():
    events = [{"time": 6.0, "type": "fail", "node": 0}]
    job = outcome([request("r", 0)], 2, 1, {"faults.events": events})["r"]
    assert (job["finished"], job["restarts"], job["crashes"]) == (6 + 5 + 2, 1, 1)


def test_a_draining_node_finishes_its_request_and_keeps_no_pod():
    events = [{"time": 1.0, "type": "drain", "node": 0, "duration": 10.0}]
    jobs = outcome([request("r1", 0), request("r2", 20)], 1, 1, {"faults.events": events})
    assert (jobs["r1"]["finished"], jobs["r2"]["hit"]) == (7, 0)


def test_a_slow_node_serves_slowly():
    assert outcome([request("r", 0)], 1, 1, {"cluster.speed": 0.5})["r"]["jct"] == 5 + 4


def test_the_summary_and_slot_lines_count_requests_apart_from_training():
    specs = [rigid("t", 0, 2, 100.0), request("r1", 0), request("r2", 10), request("r3", 70)]
    overrides = {"clock.slot": 60, "cluster.start_delay": 4}
    run = finished(specs, 2, 2, overrides, latency_target=3.0)
    requests = run.summary["by_kind"]["inference"]
    assert run.summary["by_kind"]["rigid"]["avg_jct"] == 104
    assert (requests["avg_jct"], requests["p50_jct"], requests["max_jct"]) == (3.667, 2, 7)
    assert requests["hit_rate"] == requests["within_target"] == pytest.approx(2 / 3, abs=1e-6)
    assert requests["cold_starts"] == 1
    # The request takes node 0, so training borrows node 1. Protection: 7-10, 12-58, 72-103.
    assert run.summary["lending"] == {
        "training_gpu_seconds": 200,
        "stalled_gpu_seconds": 8,
        "serving_gpu_seconds": 6,
        "cold_start_gpu_seconds": 5,
        "held_idle_gpu_seconds": 3 + 46 + 31,
        "gpus_lent": 2,
        "gpus_taken_back": 0,
    }
    assert run.summary["utilisation"]["gpu"] == pytest.approx(219 / (4 * 104), abs=1e-6)
    expected = {
        "requests_served": [2, 1],
        "requests_within_target": [1, 1],
        "cache_hits": [1, 1],
        "cold_starts": [1, 0],
        "ts_request_latency": [4.5, 2],
        "avg_request_latency": [4.5, 3.667],
        "avg_training_jct": [-1, 104],
        "pods_sleeping": [1, 1],
        "training_gpu_seconds": [112, 88],
        "held_idle_gpu_seconds": [49, 31],
        "gpus_lent": [2, 0],
        "gpus_on_loan": [2, 0],
    }
    assert {key: [line[key] for line in run.records.slots] for key in expected} == expected


def test_a_scheduler_may_place_the_requests_that_miss_the_cache():
    emulation = colocated([request("r1", 0), request("r2", 10)], placement="scheduler")
    view = emulation.next_decision()
    assert [(job.id, job.fields["service"]) for job in view.waiting] == [("r1", "a")]
    plan = view.plan()
    plan.assign(view.by_id["r1"], [(1, "worker", 1)])
    emulation.decide(plan.decision())
    jobs = finished_jobs(emulation)
    assert (jobs["r1"]["jct"], jobs["r2"]["jct"], emulation.summary["decisions"]) == (7, 2, 1)
