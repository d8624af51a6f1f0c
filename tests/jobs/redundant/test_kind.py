import pytest

from emulator import Emulation
from tests.helpers import finished_jobs
from tests.jobs.redundant.cases import answer, entry, history, on_nodes, redundant


def test_the_kth_result_ends_the_job_and_tasks_release_one_by_one():
    run = on_nodes([1, 4, 0.5, 2], [redundant("a", 0, 3, 12)], extra=1)
    job = finished_jobs(run)["a"]
    assert history(run, "a") == [
        (0, "scheduled", [0, 1, 2, 3]),
        (3, "task ended", [0, 2, 3]),
        (6, "task ended", [0, 2]),
        (12, "completed", []),
    ]
    assert (job["cpu_seconds"], job["cancelled_cpu_seconds"]) == (3 + 6 + 12 + 12, 12)
    assert (job["tasks"], job["launched_tasks"], job["slowdown"], job["restarts"]) == (3, 4, 1, 0)
    figures = run.summary["by_kind"]["redundant"]
    assert figures["cancelled_share"] == pytest.approx(12 / 33, abs=1e-6)
    assert run.summary["utilisation"]["cpu"] == pytest.approx(33 / 48, abs=1e-6)


def test_a_released_reservation_starts_the_next_job_and_its_wait_counts_in_its_slowdown():
    run = on_nodes([1, 2], [redundant("a", 0, 2, 10), redundant("b", 1, 1, 4)])
    job = finished_jobs(run)["b"]
    assert (job["started"], job["finished"], job["slowdown"]) == (5, 7, 1.5)
    figures = run.summary["by_kind"]["redundant"]
    assert (figures["avg_slowdown"], figures["max_slowdown"]) == (1.25, 1.5)
    assert (figures["avg_response"], figures["avg_service"]) == (8, 6)


def test_a_slowdown_can_depend_on_what_the_node_had_reserved():
    jobs = [redundant("a", 0, 1, 100, 3), redundant("b", 1, 1, 10)]
    done = finished_jobs(on_nodes([1], jobs, {"stragglers.load_penalty": 2}, cpu=4))
    assert (done["a"]["jct"], done["b"]["jct"]) == (100, 10 * (1 + 2 * 0.75))


@pytest.mark.parametrize(
    ("wanted", "code"),
    [
        (entry([0, 1], [1]), "constraint"),
        (entry([0, 0]), "constraint"),
        (entry([0], [1]), "bad_count"),
        (entry([0, 1], relaunch=-1), "bad_relaunch"),
        (entry([0, 1], relaunch="soon"), "bad_relaunch"),
    ],
)
def test_a_launch_that_breaks_the_rules_is_refused(wanted, code):
    run = on_nodes([1, 1, 1], [redundant("a", 0, 2, 10)], cpu=4)
    answer(run, {"a": wanted})
    assert [reason["code"] for reason in run.next_decision().refusals] == [code]


def test_a_scheduler_may_cancel_tasks_without_disturbing_the_rest():
    run = on_nodes([1, 5, 2, 1], [redundant("a", 0, 2, 10)], {"cluster.restart_delay": 50})
    answer(run, {"a": entry([0, 1], [2, 3])}, wake_at=3)
    answer(run, {"a": entry([0])})  # the task on node 1 gave its result at 2 s
    job = finished_jobs(run)["a"]
    assert (job["finished"], job["restarts"], job["cancelled_cpu_seconds"]) == (10, 0, 6)
    assert run.summary["by_kind"]["redundant"]["evicted_tasks"] == 2


@pytest.mark.parametrize("kept", [entry([0]), entry([0, 0])])
def test_tasks_that_are_needed_cannot_be_cancelled(kept):
    run = on_nodes([1, 1, 1], [redundant("a", 0, 2, 10)], cpu=2)
    answer(run, {"a": entry([0, 1], [2])}, wake_at=3)
    answer(run, {"a": kept})
    assert finished_jobs(run)["a"]["cpu_seconds"] == 30
    assert run.summary["refused"] == 1


def test_a_preempted_job_keeps_its_results_and_its_tasks_progress():
    run = on_nodes([1, 5], [redundant("a", 0, 2, 10)], {"cluster.restart_delay": 1})
    answer(run, {"a": entry([0, 1])}, wake_at=4)
    answer(run, {"a": entry([])}, wake_at=20)
    answer(run, {"a": entry([1, 0])})
    job = finished_jobs(run)["a"]
    assert (job["finished"], job["wait"], job["stall_time"], job["restarts"]) == (27, 16, 1, 1)


def test_a_relaunch_restarts_only_the_unfinished_tasks_and_only_once():
    run = on_nodes([1, 0.25], [redundant("a", 0, 2, 10)], policy="relaunch", after=1.5)
    job = finished_jobs(run)["a"]
    assert (job["finished"], job["cancelled_cpu_seconds"], job["cpu_seconds"]) == (55, 15, 65)
    assert run.summary["by_kind"]["redundant"]["relaunches"] == 1


@pytest.mark.parametrize(("relaunch", "finished"), [(True, 14), (0.6, 16), (False, 10)])
def test_a_running_job_can_be_told_to_relaunch_or_not_to(relaunch, finished):
    run = on_nodes([1], [redundant("a", 0, 1, 10)])
    answer(run, {"a": entry([0], relaunch=0.9)}, wake_at=4)
    answer(run, {"a": entry([0], relaunch=relaunch)})
    assert finished_jobs(run)["a"]["finished"] == finished


def faults(*events):
    return {"faults.events": list(events), "faults.checkpoint_interval": 4}


def test_a_redundant_task_carries_a_job_through_a_node_failure():
    failure = faults({"time": 5, "type": "fail", "node": 0})
    run = on_nodes([1, 1, 0.5], [redundant("a", 0, 2, 10)], failure, extra=1)
    job = finished_jobs(run)["a"]
    assert (job["finished"], job["crashes"], job["cancelled_cpu_seconds"]) == (20, 0, 5)
    assert run.records.allocations[1][-1] == ((1, "worker", 1), (2, "worker", 1))


def test_without_one_the_job_goes_back_to_its_checkpoint():
    failure = faults({"time": 5, "type": "fail", "node": 0})
    job = finished_jobs(on_nodes([1, 1, 1], [redundant("a", 0, 2, 10)], failure))["a"]
    assert (job["finished"], job["crashes"], job["lost_time"]) == (11, 1, 1)


def test_a_slow_spell_delays_only_the_task_on_that_node():
    spell = faults({"time": 2, "type": "slow", "node": 1, "duration": 12, "factor": 0.25})
    run = on_nodes([1, 1], [redundant("a", 0, 2, 10)], spell)
    run.finish()
    assert history(run, "a")[1:] == [(10, "task ended", [1]), (19, "completed", [])]


def test_a_job_whose_tasks_fit_too_few_nodes_is_rejected():
    jobs = finished_jobs(on_nodes([1, 1], [redundant("a", 0, 1, 5, 2), redundant("b", 0, 1, 5)]))
    assert (jobs["a"]["status"], jobs["b"]["status"]) == ("rejected", "completed")
    assert "2 cpu" in jobs["a"]["reason"]


def figures_of(overrides):
    summary = Emulation("redundancy", {"workload.jobs": 2000, **overrides}).finish()
    return summary["by_kind"]["redundant"]


def test_a_queue_that_grows_without_bound_is_reported_with_its_rate():
    figures = figures_of({"workload.load": 0.9, "scheduler.options.factor": 2})
    # Doubling costs 121.862 core-seconds a job, and blocking leaves 93.4% of 200 cores in use.
    assert figures["unstable"] is True
    assert figures["queue_growth"] == pytest.approx(2.60353 * 0.9 - 186.8 / 121.862, rel=0.35)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_queue_that_is_long_at_times_is_not(seed):
    figures = figures_of({"workload.load": 0.9, "seed": seed})
    assert figures["max_wait"] > 5
    assert (figures["unstable"], figures["queue_growth"]) == (False, 0)


def test_nor_is_one_batch_of_jobs():
    run = on_nodes([1], [redundant(f"j{number}", 0, 1, 1) for number in range(300)])
    assert run.finish()["by_kind"]["redundant"]["unstable"] is False
