import pytest

from emulator import Decision
from tests.helpers import emulate, finished_jobs, rigid


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (rigid("x", 0, 9, 1), "needs 9 gpu; the cluster has 8"),
        (rigid("x", 0, 1, 1, mem=100), "one task needs 100 mem; the largest node has 64"),
        (rigid("x", 0, 5, 1, max_nodes=1), "max_nodes = 1"),
        (rigid("x", 0, 1, 1, gpu_types="H100"), "no node has GPUs of type H100"),
    ],
)
def test_a_job_that_could_never_fit_is_rejected_and_blocks_nobody(job, reason):
    jobs = finished_jobs(
        emulate([job, rigid("next", 0, 8, 5)], {"cluster.nodes": 2, "cluster.mem": 64})
    )
    assert (jobs["x"]["status"], reason in jobs["x"]["reason"]) == ("rejected", True)
    assert jobs["next"]["finished"] == 5


def test_a_resource_that_is_left_out_is_no_constraint():
    assert finished_jobs(emulate([rigid("a", 0, 1, 5, cpus=1000, bw=99)]))["a"]["finished"] == 5


def test_fractions_must_share_one_device():
    specs = [
        rigid(name, 0, share, 10) for name, share in zip("abcd", (0.6, 0.6, 0.4, 0.5), strict=True)
    ]
    jobs = finished_jobs(emulate(specs, {"cluster.gpu": 2}))
    assert [jobs[name]["started"] for name in "abcd"] == [0, 0, 0, 10]


def test_a_job_runs_at_the_speed_of_its_slowest_node():
    groups = [{"nodes": 1, "speed": 4}, {"nodes": 1, "speed": 2}]
    jobs = finished_jobs(
        emulate([rigid("a", 0, 8, 100)], params={"cluster": {"gpu": 4, "groups": groups}})
    )
    assert jobs["a"]["finished"] == 50


def test_slot_lines_hold_time_weighted_figures():
    specs = [rigid("a", 0, 4, 40), rigid("b", 25, 2, 40), rigid("c", 100, 1, 15)]
    emulation = emulate(specs, {"clock.slot": 100, "cluster.start_delay": 10})
    summary = emulation.finish()
    # a holds 4 GPUs for 0-50 and b 2 for 50-100, ending in slot 1; c arrives in slot 2.
    expected = [
        {"timeslot": 1, "time": 100, "arrival": 2, "ts_completed": 2, "cluster_gpu_util": 0.75}
        | {"tot_num_running_tasks": [4] * 4 + [2] * 4, "scaling_overhead": 20, "makespan": -1}
        | {"avg_completion_time": 62.5, "avg_completion_slot": 0.625, "num_uncompleted_jobs": 0},
        {"timeslot": 2, "time": 125, "arrival": 1, "ts_completed": 1, "cluster_gpu_util": 0.25}
        | {"tot_num_running_tasks": [1, 1], "scaling_overhead": 30, "makespan": 125},
    ]
    for line, wanted in zip(emulation.records.slots, expected, strict=True):
        assert {key: line[key] for key in wanted} == wanted
    assert (
        summary["utilisation"]["gpu"] == summary["by_kind"]["rigid"]["utilisation"]["gpu"] == 0.65
    )
    assert (summary["avg_jct"], summary["p50_jct"], summary["max_wait"]) == (50, 50, 25)


def test_until_stops_the_clock_and_accounts_for_what_is_left():
    specs = [
        rigid("a", 0, 4, 50),
        rigid("b", 0, 4, 500),
        rigid("c", 0, 4, 1),
        rigid("d", 200, 1, 1),
    ]
    emulation = emulate(specs, {"clock.until": 150})
    jobs, summary = finished_jobs(emulation), emulation.summary
    assert [(j["status"], j["wait"], j["run_time"]) for j in jobs.values()] == [
        ("completed", 0, 50),
        ("unfinished", 50, 100),
        ("unfinished", 150, 0),
    ]
    assert (summary["status"], summary["time"], summary["not_submitted"]) == ("finished", 150, 1)


def test_one_decision_follows_an_instants_completions_and_arrivals():
    emulation = emulate([rigid("a", 0, 4, 600), *(rigid(f"b{n}", 600, 1, 1) for n in range(700))])
    emulation.next_decision()
    emulation.decide()
    view = emulation.next_decision()
    assert (view.now, [job.id for job in view.finished], len(view.arrived)) == (600, ["a"], 700)


def test_a_resize_is_applied_with_its_decision_and_counted_in_node_hours():
    emulation = emulate([rigid("a", 0, 8, 3600)], {"cluster.max_nodes": 3})
    view = emulation.next_decision()
    emulation.decide(Decision(resize=4))
    view = emulation.next_decision()
    assert (view.refusals[0]["code"], view.capacity()) == ("bad_resize", 4)
    plan = view.plan()
    plan.resize(2)
    assert plan.place(view.by_id["a"])
    emulation.decide(plan.decision())
    assert emulation.finish()["node_hours"] == round(600 / 3600 + 2, 3)
