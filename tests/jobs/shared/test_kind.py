"""Tasks that share a host's cores, against cases worked out by hand."""

import pytest

from emulator import Emulation
from emulator.policies import Decision
from emulator.support.errors import InputError
from tests.helpers import finished_jobs, rigid
from tests.shared_tasks import on_hosts, task


def finish_times(emulation):
    return {name: job["finished"] for name, job in finished_jobs(emulation).items()}


def three_tasks(**tables):
    """Asleep to 5 s; 3 tasks at 2/3 to 8 s; 2 at full speed to 10 s; 1 to 14 s."""
    tasks = [task("a", 5, 2, deadline=3), task("b", 5, 4, deadline=4.5), task("c", 5, 8)]
    return on_hosts(tasks, **tables)


def test_tasks_share_the_cores_equally_and_finish_at_exact_times():
    assert finish_times(three_tasks()) == pytest.approx({"a": 8, "b": 10, "c": 14})


def test_energy_and_cost_equal_the_case_worked_out_by_hand():
    figures = three_tasks().finish()["by_kind"]["shared"]
    joules = 5 * 10 + 5 * 200 + 4 * 160
    delay = 3 * 3 * (1 - 2 / 3)
    assert figures["energy_wh"] == pytest.approx(joules / 3600, abs=1e-6)
    assert figures["delay_seconds"] == pytest.approx(delay)
    assert figures["intervals"] == 2
    assert figures["cost"] == pytest.approx((joules / (5 * 200) + delay / (5 * 2)) / 2 / 2)
    assert figures["avg_response"] == pytest.approx((3 + 5 + 9) / 3, abs=1e-3)


def test_each_slot_line_has_its_own_cost():
    emulation = three_tasks()
    emulation.finish()
    expected = [50 / 1000 / 2, (1000 / 1000 + 3 / 10) / 2, 640 / 1000 / 2]
    assert [line["shared_cost"] for line in emulation.records.slots] == pytest.approx(expected)


def test_weights_and_the_price_of_effort_are_params():
    shared = {"energy_weight": 0, "effort_price": 0.1}
    figures = three_tasks(shared=shared, policy="greedy-energy").finish()["by_kind"]["shared"]
    assert figures["effort"] == 3 / 2
    assert (figures["cost"], figures["priced_cost"]) == pytest.approx((0.15, 0.15 + 0.15))


def test_a_deadline_is_missed_only_when_it_has_passed():
    emulation = three_tasks()
    missed = {name: job["missed_deadline"] for name, job in finished_jobs(emulation).items()}
    assert missed == {"a": 0, "b": 1, "c": None}
    figures = emulation.summary["by_kind"]["shared"]
    assert (figures["missed_deadlines"], figures["missed_share"]) == (1, 0.5)


def test_a_run_cut_short_counts_the_delay_and_deadlines_of_unfinished_tasks():
    tasks = [
        task(name, 0, 100, deadline=deadline)
        for name, deadline in zip("abcd", (1, 2, 50, 60), strict=True)
    ]
    figures = on_hosts(tasks, clock={"slot": 5, "until": 10}).finish()["by_kind"]["shared"]
    assert (figures["delay_seconds"], figures["missed_deadlines"]) == (4 * 10 / 2, 2)


def test_delay_is_measured_against_the_fastest_host():
    cluster = {"cpu": 1, "groups": [{"nodes": 1, "speed": 0.5}, {"nodes": 1, "speed": 2}]}
    emulation = on_hosts([task("slow", 0, 4), task("fast", 0, 4)], cluster)
    assert finish_times(emulation) == {"slow": 8, "fast": 2}
    figures = emulation.summary["by_kind"]["shared"]
    assert (figures["delay_seconds"], figures["energy_wh"]) == (8 - 2, None)


def test_a_slow_spell_slows_the_tasks_on_the_host():
    spell = {"time": 2, "type": "slow", "node": 0, "duration": 4, "factor": 0.25}
    assert finish_times(on_hosts([task("a", 0, 5)], faults={"events": [spell]})) == {"a": 8}


def test_work_lost_in_a_failure_and_the_wait_for_repair_count_as_delay():
    failure = {"time": 3, "type": "fail", "node": 0, "duration": 4}
    emulation = on_hosts([task("a", 0, 5)], faults={"events": [failure]})
    assert finish_times(emulation) == {"a": 12}
    assert emulation.summary["by_kind"]["shared"]["delay_seconds"] == 3 + 4


def test_a_starting_task_takes_its_share_without_advancing():
    cluster = {"nodes": 1, "cpu": 1, "start_delay": 2}
    emulation = on_hosts([task("a", 0, 4), task("b", 4, 10)], cluster)
    assert finish_times(emulation) == {"a": 8, "b": 17}


FIRST_NODE = """
from emulator import Policy

class FirstNode(Policy):
    def decide(self, view):
        plan = view.plan()
        for job in view.waiting:
            plan.place(job)
        return plan.decision()
"""


def test_shared_tasks_get_the_cores_that_other_kinds_leave(tmp_path):
    (tmp_path / "mine.py").write_text(FIRST_NODE)
    specs = [task("s", 0, 6), rigid("one", 2, 0, 2, cpus=1), rigid("both", 5, 0, 10, cpus=2)]
    emulation = on_hosts(specs, policy="mine.py:FirstNode")
    assert finish_times(emulation) == {"one": 4, "both": 15, "s": 16}
    joules = 2 * 160 + 2 * 200 + 160 + 10 * 200 + 160
    assert emulation.summary["energy_wh"] == pytest.approx(joules / 3600, abs=1e-6)


def test_a_moved_task_keeps_its_progress_and_frees_its_share():
    cluster = {"nodes": 2, "cpu": 1, "restart_delay": 1}
    emulation = on_hosts([task("a", 0, 4), task("b", 0, 4)], cluster)
    emulation.next_decision()
    together = {name: {"placement": [[0, "worker", 1]]} for name in "ab"}
    emulation.decide(Decision(together, wake_at=2))
    emulation.next_decision()
    emulation.decide(Decision({"b": {"placement": [[1, "worker", 1]]}}))
    assert finish_times(emulation) == {"a": 5, "b": 6}


def test_a_host_without_cores_is_refused():
    emulation = on_hosts([task("a", 0, 4)], {"groups": [{"nodes": 1, "cpu": c} for c in (0, 1)]})
    emulation.next_decision()
    emulation.decide(Decision({"a": {"placement": [[0, "worker", 1]]}}))
    assert emulation.next_decision().refusals[0]["message"] == "node 0 has no cores"
    assert finish_times(emulation) == {"a": 5 + 4}


def test_the_scheduler_sees_an_estimate_and_never_the_work():
    tasks = [
        task("a", 0, 2, application="x"),
        task("b", 0, 4, application="y", estimate=7),
        task("c", 10, 99, application="x"),
        task("d", 10, 99, application="new"),
    ]
    emulation, estimates = on_hosts(tasks), {}
    while (view := emulation.next_decision()) is not None:
        estimates |= {job.id: job.estimate for job in view.arrived}
        assert all("truth" not in job.fields and "work" not in job.fields for job in view.jobs)
        emulation.decide()
    assert estimates == {"a": 3 * 5, "b": 7, "c": 2, "d": (2 + 4) / 2}


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ({"nodes": 2, "gpu": 1}, "cluster.cpu: is required"),
        ({"groups": [{"nodes": 1, "cpu": 2}, {"nodes": 1}]}, "cluster.groups.1.cpu: is required"),
        ({"nodes": 2, "cpu": 0}, "shared tasks need cores"),
    ],
)
def test_hosts_need_cores(cluster, message):
    with pytest.raises(InputError, match=message):
        on_hosts([task("a", 0, 1)], cluster)


def test_processor_sharing_has_the_mean_response_of_queueing_theory():
    # M/G/1-PS: the mean response is the mean work over 1 − load, whatever its distribution.
    workload = {"generator": "shared", "jobs": 2000, "batch": [0.1], "applications": [1, 9]}
    params = {"clock": {"slot": 1}, "cluster": {"nodes": 1, "cpu": 1}, "workload": workload}
    summary = Emulation(params, {"scheduler.policy": "random"}).finish()
    assert summary["avg_jct"] == pytest.approx(5 / (1 - 0.5), rel=0.12)
