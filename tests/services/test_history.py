"""The check against history, and the fragmentation of GPUs."""

import pytest

from emulator import InputError
from tests.helpers import emulate, finished_jobs, rigid

# History left the cluster idle for a slot, and then ran the two jobs one after the other.
HISTORY = [rigid("a", 0, 2, 100, recorded_start=100), rigid("b", 0, 1, 200, recorded_start=200)]
SLOT = {"clock.slot": 100}


def test_the_summary_sets_the_emulation_beside_history():
    check = emulate(HISTORY, SLOT).finish()["recorded"]
    assert (check["jobs"], check["avg_wait"], check["p50_wait"]) == (2, 150, 150)
    assert (check["p95_wait"], check["emulated"]["p95_wait"]) == (195, 0)
    assert check["error"]["avg_wait"] == -150
    # By slot, history used 0, 2, 1 and 1 of the four GPUs; fifo uses 3, 1, 0 and 0.
    assert check["utilisation"] == {"gpu": {"avg": 0.25, "p50": 0.25, "p95": 0.5}}
    assert check["emulated"]["utilisation"] == {"gpu": {"avg": 0.25, "p50": 0, "p95": 0.75}}
    assert check["mean_absolute_error"] == {"wait": 150, "utilisation": {"gpu": 6 / 16}}


def test_recorded_has_no_error():
    run = emulate(HISTORY, {"clock.slot": 70, "scheduler.policy": "recorded"})
    assert [job["started"] for job in finished_jobs(run).values()] == [100, 200]
    assert run.summary["recorded"]["mean_absolute_error"] == {"wait": 0, "utilisation": {"gpu": 0}}
    assert run.summary["oracle"]


def test_recorded_counts_the_jobs_that_a_smaller_cluster_delays():
    specs = [rigid(name, 0, 3, 10, recorded_start=5) for name in "ab"]
    run = emulate(specs, {"scheduler.policy": "recorded"})
    assert finished_jobs(run)["b"]["started"] == 15
    assert run.summary["counters"] == {"late_starts": 1}


def test_recorded_is_refused_without_history():
    with pytest.raises(InputError, match="real start times"):
        emulate([rigid("a", 0, 1, 1)], {"scheduler.policy": "recorded"})


def test_a_run_cut_short_compares_only_what_it_saw():
    check = emulate(HISTORY, {**SLOT, "clock.until": 150}).finish()["recorded"]
    assert (check["jobs"], check["utilisation"]["gpu"]["avg"]) == (2, 0)
    late = [{**spec, "submit": 10} for spec in HISTORY]
    assert emulate(late, {"clock.until": 5}).finish()["recorded"]["avg_wait"] is None


def test_what_is_left_on_shared_gpus_is_reported():
    run = emulate([rigid("a", 0, 0.6, 100), rigid("b", 0, 0.6, 50), rigid("c", 0, 0.4, 100)], SLOT)
    summary = run.finish()
    # c fills a's device, so only b leaves 0.4 of a GPU over, for half the time.
    assert summary["fragmentation"] == {"avg_gpus": 0.2, "max_gpus": 0.4, "share": 0.05}
    assert run.records.slots[0]["gpu_fragmentation"] == 0.05


def test_a_plain_run_reports_neither():
    assert {"recorded", "fragmentation"}.isdisjoint(emulate([rigid("a", 0, 1, 1)]).finish())
