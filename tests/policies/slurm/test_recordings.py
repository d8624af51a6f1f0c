"""Quick versions of `python -m benchmarks results.slurm`, and the policy beside other features."""

import json

import pytest

from benchmarks.results import slurm as bench
from benchmarks.results.slurm_factors import comparisons
from emulator import Emulation
from emulator.analysis.explain.diagnosis import Diagnosis
from emulator.analysis.explain.render import as_data, as_text
from emulator.analysis.results import load
from emulator.runtime.resume import Branch
from emulator.support.errors import InputError
from tests import helpers
from tests.policies.slurm.test_preemption import BY_TIER
from tests.slurm.replays import conf, job, site


def test_waits_are_those_of_a_real_slurm(data):
    errors = []
    for name in "ABCDE":
        folder = data / "slurm" / name
        real, ours = bench.real_runs(folder), [bench.emulated_waits(folder, 1)]
        assert bench.mean_wait(ours) == pytest.approx(bench.mean_wait(real), rel=0.2), name
        errors.append(bench.job_error(ours, real))
    assert sum(errors) / 5 < 11


def test_a_what_if_has_its_real_effect(data):
    folder = data / "slurm" / "C"
    real = bench.mean_wait([bench.real_waits(folder / "what-if-cap" / "jobs.psv")])
    ours = bench.mean_wait([bench.emulated_waits(folder, 1, folder / "what-if-cap")])
    assert ours == pytest.approx(real, rel=0.2)


@pytest.mark.parametrize("name", "BE")
def test_factors_equal_those_that_slurm_printed(data, name):
    found = list(comparisons(data / "slurm" / name))
    assert len(found) > 150 and all(equal for _, equal in found)


@pytest.mark.parametrize("name", "ABCDE")
def test_recorded_repeats_history(data, name):
    late, jobs = bench.late_starts(data / "slurm" / name)
    assert late <= 0.02 * jobs


def busy_site():
    """With priorities that change, a limit, a throttle, dependencies and preemption."""
    rows = [job(f"1_{n}", 0, 70, "--array=1-4%2", cpus=2) for n in (1, 2, 3, 4)]
    rows += [job(9, 20, 200, "-n6", cpus=6, User="bob"), job(10, 30, 40, "-d after:9+1")]
    rows += [job(11, 100, 50, Partition="urgent"), job(12, 110, 700, "-d afterok:1", User="bob")]
    weights = "PriorityWeightAge=100\nPriorityWeightFairshare=100\nPriorityCalcPeriod=1"
    lines = (
        BY_TIER,
        "PriorityType=priority/multifactor",
        weights,
        "AccountingStorageEnforce=limits",
    )
    return site(rows, conf(*lines, partition="GraceTime=10"), qos_psv="Name|MaxJobsPU\nnormal|3\n")


def test_it_goes_on_from_a_snapshot_as_if_unbroken():
    helpers.assert_restores(Emulation(busy_site()), every=3)


def test_it_decides_the_same_when_attached():
    helpers.assert_same_everywhere(busy_site(), {}, "slurm")


@pytest.mark.parametrize("policy", ["slurm", "backfill", "srtf"])
def test_a_site_and_faults_go_together(policy):
    faults = {
        "faults.failure_interval": 400,
        "faults.crash_interval": 900,
        "faults.repair_time": 50,
    }
    with helpers.validating():
        helpers.assert_sound(Emulation(busy_site(), {**faults, "scheduler.policy": policy}))


def test_it_takes_over_from_a_caller_who_has_decided_in_its_place():
    run = Emulation(busy_site())
    for number in range(12):
        view = run.next_decision()
        plan = view.plan()
        for each in list(view.waiting)[:1] if number % 2 else ():
            plan.place(each)
        run.decide(plan.decision(view.now + 7) if number % 2 else None)
    assert helpers.assert_sound(run)["jobs"] == 8


def test_it_takes_over_in_a_branch_which_may_not_change_the_site():
    folder = helpers.run(busy_site(), {"scheduler.policy": "fifo"}).folder
    branch = Branch(folder, 105, {"scheduler.policy": "slurm"}, helpers.new_folder()).run()
    assert (branch.summary["completed"], branch.summary["refused"]) == (8, 0)
    with pytest.raises(InputError, match=r"slurm.*cannot change"):
        Branch(folder, 105, {"slurm.set.PriorityWeightAge": 5}, helpers.new_folder())


def test_without_a_site_it_has_slurms_defaults():
    specs = [helpers.rigid("a", 0, 3, 500, estimate=600), helpers.rigid("b", 9, 4, 9, estimate=60)]
    specs += [helpers.rigid("c", 20, 0.5, 9, estimate=60), helpers.rigid("d", 20, 0.5, 9)]
    jobs = helpers.finished_jobs(helpers.emulate(specs, {"scheduler.policy": "slurm"}))
    assert jobs["c"]["started"] <= 50 and 500 < jobs["b"]["started"] < jobs["d"]["started"]


def test_it_is_told_neither_run_times_nor_recorded_starts(data):
    run = Emulation("slurm", {"slurm.site": data / "slurm" / "E"})
    view = run.next_decision()
    told = json.dumps([[each.fields for each in view.jobs], view.services])
    assert not any(word in told for word in ("duration", "record", "truth", "fate", "stop_after"))


def test_explain_gives_slurms_reasons_and_the_parts_of_the_priority():
    diagnosis = Diagnosis(load(helpers.run(busy_site()).folder), "12")
    told = as_data(diagnosis)["slurm"]
    assert told["reasons"][0]["start"] == 110 and told["reasons"][0]["reason"] == "Dependency"
    assert told["reasons"][-1]["end"] == diagnosis.job["started"]
    assert "fairshare" in told["priority"][-1]["parts"]
    assert "waiting for other jobs" in as_text(diagnosis)
