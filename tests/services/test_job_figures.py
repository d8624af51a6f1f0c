"""Slowdowns, deadlines, gauges, and the measuring window that bounds the summary."""

import pytest

from emulator import Emulation, InputError
from emulator.policies.rigid.simple import Fifo
from emulator.runtime.resume import Branch
from tests.helpers import (
    FAULTS,
    assert_restores,
    assert_same_everywhere,
    emulate,
    finished_jobs,
    new_folder,
    rigid,
    run,
)

# On four GPUs under fifo these run from 0, 100, 300 and 302, and the last ends at 1,302.
QUEUE = [rigid("a", 0, 4, 100), rigid("b", 50, 4, 200), rigid("c", 250, 4, 2)]
QUEUE += [rigid("d", 300, 1, 1000)]


def test_a_short_jobs_slowdown_is_bounded():
    emulation = emulate(QUEUE)
    jobs = finished_jobs(emulation)
    assert [job["slowdown"] for job in jobs.values()] == [1, 1.25, 26, 1.002]
    assert [job["bounded_slowdown"] for job in jobs.values()] == [1, 1.25, 5.2, 1.002]
    assert emulation.summary["avg_bounded_slowdown"] == 2.113
    assert (
        emulate(QUEUE, {"measure.slowdown_floor": "1min"}).finish()["max_bounded_slowdown"] == 1.25
    )


def test_the_measuring_window_takes_its_jobs_whole_and_its_time_exactly():
    summary = emulate(QUEUE, {"measure.warm_up": 40, "measure.length": 260}).finish()
    assert summary["measured"] == {"start": 40, "end": 300, "jobs": 2, "completed": 2}
    assert (summary["avg_jct"], summary["avg_wait"]) == ((250 + 52) / 2, 50)
    assert summary["by_kind"]["rigid"]["avg_jct"] == summary["avg_jct"]
    assert (summary["avg_slowdown"], summary["utilisation"]["gpu"]) == (13.625, 1)
    assert (summary["completed"], summary["makespan"]) == (4, 1302)

    late = emulate(QUEUE, {"measure.warm_up": 292, "measure.length": 20}).finish()
    assert late["utilisation"]["gpu"] == (10 * 4 + 10 * 1) / (20 * 4)


def test_without_a_length_the_drain_is_left_out():
    assert emulate(QUEUE).finish()["utilisation"]["gpu"] < 0.5
    summary = emulate(QUEUE, {"measure.warm_up": 0}).finish()
    assert (summary["utilisation"]["gpu"], summary["measured"]["end"]) == (1, 300)


def test_a_measuring_window_with_no_job_is_refused():
    with pytest.raises(InputError, match=r"measure.warm_up.*last one arrives at 5.0 min"):
        emulate(QUEUE, {"measure.warm_up": "1h"})


def test_a_branch_cannot_move_the_measuring_window():
    source = run("demo", {"workload.jobs": 5}).folder
    with pytest.raises(InputError, match="cannot change part-way"):
        Branch(source, 10, {"measure.warm_up": 1}, new_folder())


URGENT = [rigid("lax", 0, 4, 100, deadline=500), rigid("none", 1, 4, 10)]
URGENT += [rigid("tight", 10, 4, 50, deadline=50), rigid("huge", 10, 9, 1, deadline=999)]


@pytest.mark.parametrize(
    ("policy", "options", "ends", "met"),
    [
        ("fifo", {}, [100, 110, 160], 1),
        ("edf", {}, [150, 160, 60], 2),
        ("edf", {"preempt": False}, [100, 160, 150], 1),
    ],
)
def test_edf_serves_what_is_due_first_and_a_rejected_job_misses(policy, options, ends, met):
    emulation = emulate(URGENT, {"scheduler": {"policy": policy, "options": options}})
    jobs = finished_jobs(emulation)
    assert [jobs[name]["finished"] for name in ("lax", "none", "tight")] == ends
    assert (jobs["huge"]["missed_deadline"], "deadline" in jobs["none"]) == (1, False)
    assert emulation.summary["deadline_met_share"] == round(met / 3, 6)


def test_an_unfinished_job_counts_only_once_its_deadline_has_passed():
    summary = emulate(URGENT[:3], {"clock.until": 80}).finish()
    assert (summary["deadlines"], summary["deadlines_met"]) == (1, 0)


class Gauging(Fifo):
    def decide(self, view):
        decision = super().decide(view)
        decision.gauges = {"asked_at": view.now, "time": -1}
        return decision


def test_a_gauge_holds_until_it_is_changed_and_hides_no_other_key():
    emulation = emulate(QUEUE, {"clock.slot": 200}, policy=Gauging)
    assert_restores(emulation, every=2)
    lines = emulation.records.slots
    assert [line["asked_at"] for line in lines] == [100] + [302] * 6
    assert (lines[0]["time"], lines[0]["gauges.time"]) == (200, -1)


def test_these_figures_survive_restoring_with_faults_and_an_attached_policy(tmp_path):
    rows = [
        f"j{n},{n * 400},{1 + n % 4},{900 + n * 37 % 2000},{n * 91 % 4000},t{n % 3}"
        for n in range(30)
    ]
    (trace := tmp_path / "t.csv").write_text(
        "\n".join(["id,submit,gpus,duration,deadline,team", *rows])
    )
    overrides = {"workload.trace": trace, "trace.keep": "team", "measure.warm_up": 1000, **FAULTS}
    overrides |= {"cluster.nodes": 2, "cluster.gpu": 4}
    assert_restores(emulation := Emulation("replay", overrides | {"scheduler.policy": "edf"}))
    assert 0 < emulation.summary["deadline_met_share"] < 1
    assert_same_everywhere("replay", overrides, "edf")
