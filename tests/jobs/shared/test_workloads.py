"""The generator and the CSV columns of shared tasks."""

from collections import Counter
from statistics import fmean, pvariance

import pytest

from emulator.runtime.inputs import open_workload
from emulator.runtime.setup import load_params
from emulator.support.errors import InputError
from tests.helpers import csv_rows, run


def tasks(**settings):
    overrides = {f"workload.{key}": value for key, value in settings.items()}
    workload = open_workload(load_params("metanet", overrides))
    specs = list(workload.jobs())
    assert len(specs) == workload.count and specs == list(workload.jobs())
    return specs


def test_batches_are_poisson_with_the_mean_of_their_phase():
    sizes = Counter(spec["submit"] / 5 for spec in tasks(intervals=3000))
    assert set(sizes) <= set(range(3000))
    for phase, mean in enumerate((1.5, 10)):
        batches = [sizes[interval] for interval in range(3000) if interval // 25 % 2 == phase]
        assert fmean(batches) == pytest.approx(mean, rel=0.06)
        assert pvariance(batches) == pytest.approx(mean, rel=0.12)


def test_work_scatters_about_the_estimate_of_its_application():
    specs = tasks(intervals=1000)
    assert sorted({spec["estimate"] for spec in specs}) == [4, 6, 8, 12, 16, 24, 32]
    assert {spec["deadline"] for spec in specs} == {25, 30, 35}
    ratios = [spec["work"] / spec["estimate"] for spec in specs]
    assert fmean(ratios) == pytest.approx(1, abs=0.015)
    assert pvariance(ratios) == pytest.approx(0.0942, rel=0.1)  # exp(σ²) − 1


@pytest.mark.parametrize("count", [7, 2000])
def test_jobs_sets_the_count_and_keeps_the_tasks(count):
    specs, usual = tasks(jobs=count), tasks()
    assert len(specs) == count
    assert specs[: len(usual)] == usual[:count]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch": [0, 0]}, "workload.batch.*at least"),
        ({"batch": [-1, 2]}, "workload.batch.0"),
        ({"applications": [4, 0]}, "workload.applications.1"),
        ({"noise": {"dist": "pareto", "low": 1, "alpha": 1}}, "the mean is infinite"),
        ({"batch": [0, 5], "intervals": 25}, "no task arrives"),
    ],
)
def test_impossible_settings_name_their_key(settings, message):
    with pytest.raises(InputError, match=message):
        tasks(**settings)


def test_a_trace_gives_work_application_and_deadline(tmp_path):
    trace = tmp_path / "tasks.csv"
    trace.write_text("id,submit,work,application,deadline\na,0,12,resize,9\nb,1.5,6,,\n")
    result = run("metanet", {"workload.trace": trace, "scheduler.policy": "least-loaded"})
    rows = {row["id"]: row for row in csv_rows(result.folder / "jobs.csv")}
    assert [float(rows[name]["finished"]) for name in "ab"] == [12 / 1.2, 1.5 + 6 / 1.2]
    assert [rows[name]["missed_deadline"] for name in "ab"] == ["1", ""]
    assert rows["a"]["application"] == "resize"


def test_negative_work_names_its_line(tmp_path):
    (tmp_path / "tasks.csv").write_text("id,submit,work\na,0,1\nb,0,-2\n")
    with pytest.raises(InputError, match=r"tasks\.csv: line 3: work '-2' is negative"):
        tasks(trace="tasks.csv")
