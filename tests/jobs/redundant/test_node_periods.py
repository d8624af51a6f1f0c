import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulator import Emulation, InputError
from emulator.jobs.redundant.node_periods import share_out
from emulator.runtime.resume import Branch
from tests.helpers import csv_rows, finished_jobs, new_folder, run
from tests.jobs.redundant.cases import on_nodes, redundant


def periods(straggling, normal, factor):
    table = {"straggling_time": straggling, "normal_time": normal, "capacity_factor": factor}
    return {"stragglers": {"model": "nodes", "probability": 1, **table}}


def test_a_task_gets_a_whole_tick_however_recently_it_was_placed():
    emulation = on_nodes([1], [redundant("a", 0.9, 1, 5, 2)], periods(10, 10, 1), cpu=10)
    assert finished_jobs(emulation)["a"]["finished"] == 5


def test_a_task_that_fell_behind_catches_up_on_spare_capacity():
    # Ticks 1 to 4 supply nothing. The backlog is 10 at tick 5, and falls by 5 - 2 a tick until the
    # 12 of work have all been demanded: 5, 10 and 12 are supplied by ticks 5, 6 and 7.
    emulation = on_nodes([1], [redundant("a", 0, 1, 6, 2)], periods(5, 100, 0), cpu=5)
    assert finished_jobs(emulation)["a"]["finished"] == 7


def test_tasks_share_a_straggling_node_in_proportion_to_their_reservations():
    # Of 2 cores a gets 1.5 and b 0.5, until a has its 6. Then b, with 2 of 8, gets both.
    jobs = [redundant("a", 0, 1, 2, 3), redundant("b", 0, 1, 8, 1)]
    done = finished_jobs(on_nodes([1], jobs, periods(100, 1, 0.25), cpu=8))
    assert (done["a"]["finished"], done["b"]["finished"]) == (4, 8)


def test_spare_capacity_is_split_equally_and_what_one_leaves_goes_to_the_others():
    tasks = [[50.0, 0.5, 1.0], [50.0, 9.0, 2.0], [50.0, 9.0, 1.0], [50.0, 0.0, 1.0]]
    share_out(tasks, 10.0, 5.0)
    assert [backlog for _, backlog, _ in tasks] == [0, 6.75, 6.75, 0]


amounts = st.floats(0, 20)


@given(st.lists(st.tuples(amounts, amounts, st.floats(0.1, 5)), min_size=1, max_size=8), amounts)
def test_a_node_supplies_all_that_it_can_and_no_more(tasks, capacity):
    wanted = sum(backlog + min(ahead, demand) for ahead, backlog, demand in tasks)
    after = [list(task) for task in tasks]
    share_out(after, capacity, sum(task[2] for task in tasks))
    supplied = sum(sum(old[:2]) - sum(new[:2]) for old, new in zip(tasks, after, strict=True))
    assert supplied == pytest.approx(min(capacity, wanted), abs=0.0101)
    assert min(min(task) for task in after) >= -1e-9


def test_the_threshold_compares_the_work_of_one_task():
    emulation = on_nodes([1] * 3, [redundant("a", 0, 2, 6)], periods(5, 5, 1), extra=1, threshold=7)
    assert finished_jobs(emulation)["a"]["launched_tasks"] == 3


def test_one_more_task_cuts_the_slowdown_on_straggling_nodes():
    def slowdown(extra):
        overrides = {"workload.jobs": 300, "workload.load": 0.1, "scheduler.options.extra": extra}
        summary = Emulation("redundancy-nodes", overrides).finish()
        return summary["by_kind"]["redundant"]["avg_slowdown"]

    assert 0.95 < slowdown(1) < 0.9 * slowdown(0)


def test_a_branch_may_add_nodes_but_not_change_the_model():
    source = run("redundancy-nodes", {"workload.jobs": 40, "workload.task_work": 10})
    outcome = Branch(source.folder, 5, {"cluster.nodes": 6}, new_folder()).run()
    assert outcome.summary["completed"] == 40
    placements = [row["placement"] for row in csv_rows(outcome.folder / "allocations.csv")]
    assert "5:worker:1" in placements
    with pytest.raises(InputError, match=r"stragglers\.model"):
        Branch(source.folder, 5, {"stragglers.model": "tasks"}, new_folder()).run()
