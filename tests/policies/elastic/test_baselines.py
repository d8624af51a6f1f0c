"""`tiresias` and `optimus-oracle`."""

from statistics import mean

import pytest
from pytest import approx

from emulator import Emulation
from tests.helpers import csv_rows, emulate, finished_jobs, rigid
from tests.jobs.elastic.cases import elastic, reference_inputs, toy_params

TIRESIAS = {"scheduler.policy": "tiresias", "clock.slot": 60}


def sizes_after(run, decisions=2):
    for _ in range(decisions):
        run.next_decision()
        run.decide()
    return {job.id: job.count() for job in run.next_decision().jobs}


@pytest.mark.parametrize("load", ["0.5", "1.0"])
@pytest.mark.parametrize("policy", ["tiresias", "optimus-oracle"])
def test_every_published_jct_is_met_exactly(data, load, policy):
    rows = csv_rows(data / "pollux" / "expected" / "jct_per_job.csv")
    for number in range(1, 9):
        wanted = (load, f"workload-{number}", policy.removesuffix("-oracle"))
        expected = {
            row["job"]: float(row["jct"])
            for row in rows
            if (row["load"], row["workload"], row["policy"]) == wanted
        }
        run = Emulation(
            "pollux", reference_inputs(data, load, number) | {"scheduler.policy": policy}
        )
        assert {name: job["jct"] for name, job in finished_jobs(run).items()} == expected


def test_the_catalogue_keeps_the_published_order_and_means(data):
    rows, means = csv_rows(data / "pollux" / "expected" / "avg_jct_by_load.csv"), []
    for policy in ("pollux", "tiresias", "optimus-oracle"):
        ours, theirs = [], []
        for row in rows:
            wanted = row["load"] == "0.5" and row["policy"] == policy.removesuffix("-oracle")
            if wanted and row["workload"] <= "workload-4":
                trace = reference_inputs(data, "0.5", row["workload"][-1])["workload.trace"]
                run = Emulation("pollux", {"workload.trace": trace, "scheduler.policy": policy})
                ours.append(run.finish()["avg_jct"])
                theirs.append(float(row["avg_jct"]))
        assert mean(ours) == approx(mean(theirs), rel=0.15)
        means.append(mean(ours))
    assert means == sorted(means)


def test_tiresias_demotes_a_rigid_job_at_the_threshold_and_never_promotes_it():
    specs = [rigid("long", 0, 4, 1000), rigid("short", 70, 4, 100)]
    jobs = finished_jobs(emulate(specs, TIRESIAS | {"scheduler.options.threshold": 720}))
    # The long job starts at 60 and has 720 GPU-seconds at 240. It resumes at the slot after 340.
    assert (jobs["short"]["started"], jobs["long"]["finished"]) == (240, 360 + 820)


def test_tiresias_skips_a_job_that_does_not_fit_and_preempts_for_it_later():
    specs = [rigid("a", 0, 3, 100), rigid("wide", 1, 4, 60), rigid("small", 2, 1, 500)]
    jobs = finished_jobs(emulate(specs, TIRESIAS))
    assert [jobs[name]["started"] for name in ("a", "small", "wide")] == [60, 60, 180]
    assert (jobs["small"]["restarts"], jobs["small"]["finished"]) == (1, 620)


def test_tiresias_counts_fractions_of_gpus():
    jobs = finished_jobs(emulate([rigid(f"j{n}", 0, 0.5, 200) for n in range(9)], TIRESIAS))
    assert sorted(job["finished"] for job in jobs.values()) == [260] * 8 + [500]


def test_tiresias_lends_out_the_share_of_a_job_that_lacks_cores():
    specs = [rigid("a", 0, 1, 500, cpus=8), rigid("b", 1, 3, 60, cpus=3), rigid("c", 2, 3, 60)]
    assert finished_jobs(emulate(specs, TIRESIAS | {"cluster.cpu": 8}))["c"]["started"] == 60


def test_tiresias_regrows_a_job_that_the_cluster_shrank():
    run = emulate([elastic("a", gpus=4, batch=160)], params=toy_params("tiresias"))
    assert sizes_after(run) == {"a": 4}
    run.decide()
    run.world.move(run.world.jobs["a"], ((0, "worker", 1),), "taken back")
    assert (sizes_after(run, 0), sizes_after(run, 1)) == ({"a": 1}, {"a": 4})


@pytest.mark.parametrize("policy", ["tiresias", "optimus-oracle"])
def test_row_order_beats_submission_order(policy):
    specs = [elastic("first", 5, row=2), elastic("second", 9, row=1)]
    run = emulate(specs, {"cluster": {"nodes": 1, "gpu": 1}}, params=toy_params(policy))
    assert sizes_after(run, 1) == {"first": 0, "second": 1}


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        ("tiresias", "rejected"),
        ("fifo", "rejected"),
        ("optimus-oracle", "completed"),
        ("pollux", "completed"),
    ],
)
def test_a_request_beyond_the_cluster_is_rejected_only_where_it_is_fixed(policy, status):
    specs = [elastic("huge", gpus=9, batch=160), elastic("small")]
    jobs = finished_jobs(emulate(specs, params=toy_params(policy)))
    assert (jobs["huge"]["status"], jobs["small"]["status"]) == (status, "completed")


def test_optimus_stops_at_the_first_size_that_is_no_faster_or_at_the_batchs_limit():
    # At a batch of 40, steps take 0.4, 0.3, 0.24, 0.2 and then 0.38 s. At 10, 0.1 and 0.15 s.
    run = emulate([elastic("a", batch=40), elastic("b")], params=toy_params("optimus-oracle"))
    assert sizes_after(run) == {"a": 4, "b": 1}
    assert run.finish()["oracle"]


def test_optimus_gives_a_spare_gpu_to_the_greater_saving():
    # A second GPU saves 0.1 s on 875 steps, or 0.7 s on 594.
    specs = [elastic("a", batch=40), elastic("b", batch=160)]
    run = emulate(specs, {"cluster": {"nodes": 1, "gpu": 3}}, params=toy_params("optimus-oracle"))
    assert sizes_after(run) == {"a": 1, "b": 2}


def test_counting_the_current_epoch_gives_the_known_mean(data):
    options = {"scheduler.policy": "optimus-oracle", "scheduler.options.count_current_epoch": True}
    runs = [Emulation("pollux", reference_inputs(data, "1.0", n) | options) for n in range(1, 9)]
    assert mean(run.finish()["avg_jct"] for run in runs) == approx(5503.8, abs=0.05)
