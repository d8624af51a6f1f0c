from itertools import islice
from pathlib import Path
from statistics import fmean

import pytest

from emulator import Emulation, InputError
from emulator.jobs.redundant.generator import arrival_rate
from emulator.runtime.setup import Setup, load_params
from tests.helpers import cli, csv_rows, run


def rate_of(name, overrides=None):
    params = load_params(name, overrides)
    return arrival_rate(params.workload, params)


def test_the_load_sets_the_arrival_rate():
    assert rate_of("redundancy", {"workload.load": 0.7}) == pytest.approx(2.60353 * 0.7, rel=1e-5)
    work = 1.1 * 10 * (1 - 0.01**0.1) / (0.1 * (1 - 0.01**1.1))
    assert rate_of("redundancy-nodes") == pytest.approx(0.4 * 50 / work)
    assert rate_of("redundancy", {"cluster.speed": 2}) == pytest.approx(2.60353, rel=1e-5)


def test_the_detailed_jobs_reserve_more_than_their_nominal_rate():
    jobs = list(islice(Setup.of(load_params("redundancy-nodes")).workload.jobs(), 20_000))
    assert fmean(job["task_cpus"] for job in jobs) == pytest.approx(1.109004 * 0.399, rel=0.03)
    work = [job["task_cpus"] * job["base_duration"] for job in jobs]
    assert 10 <= min(work) < 10.01
    assert 900 < max(work) <= 1000


def test_arrivals_go_on_and_only_the_first_jobs_are_reported():
    emulation = Emulation("redundancy", {"workload.jobs": 50})
    summary = emulation.finish()
    assert {job["id"] for job in emulation.records.jobs} == {f"j{n + 1}" for n in range(50)}
    assert (summary["jobs"], summary["completed"]) == (50, 50)
    assert emulation.world.submitted > 80
    mean = fmean(job["jct"] / job["base_duration"] for job in emulation.records.jobs)
    assert summary["by_kind"]["redundant"]["avg_slowdown"] == pytest.approx(mean, abs=1e-4)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"cluster.nodes": 9}, "workload.tasks: 10 tasks need a node each, .* 9 nodes"),
        ({"workload.tasks": [0, 1]}, "workload.tasks.*whole numbers from 1"),
        ({"workload.tasks": {"dist": "exponential", "mean": 2}}, "workload.tasks.*whole"),
        ({"workload.task_cpus": 11}, "workload.task_cpus.*11 cores.*largest node has 10"),
        ({"workload.base_duration": 0}, "workload.base_duration.*above 0"),
        ({"workload.load": 0}, "workload.load"),
        ({"cluster.cpu": None}, "cluster.cpu.*is required"),
        ({"stragglers.slowdown.alpha": 0.9}, "stragglers.slowdown.alpha.*mean is infinite"),
        ({"stragglers.slowdown": 0}, "stragglers.slowdown.*above 0"),
        (
            {"stragglers": {"model": "nodes", "straggling_time": 0, "normal_time": 0}},
            "stragglers.straggling_time",
        ),
    ],
)
def test_impossible_workloads_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        Emulation("redundancy", overrides)


def test_too_many_tasks_give_status_2_and_write_nothing():
    done = cli("run", "redundancy", "--set", "workload.tasks=21", "--out", "out")
    assert (done.returncode, Path("out").exists()) == (2, False)
    assert "21 tasks need a node each" in done.stderr


def test_a_trace_gives_redundant_jobs():
    Path("jobs.csv").write_text("id,submit,tasks,base_duration,task_cpus\na,0,3,10,2.5\nb,4,1,6,\n")
    result = run("redundancy", {"workload.trace": "jobs.csv", "stragglers.slowdown": 2})
    rows = {row["id"]: row for row in csv_rows(result.folder / "jobs.csv")}
    found = [float(rows[name][key]) for name in "ab" for key in ("finished", "cpu_seconds")]
    assert found == [20, 150, 16, 12]
    assert (rows["a"]["kind"], rows["a"]["slowdown"]) == ("redundant", "2.000000")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,0,21,10,1", "line 2: 21 tasks need a node each"),
        ("a,0,0,10,1", "line 2: tasks should be at least 1"),
        ("a,0,1.5,10,1", "line 2: tasks '1.5' is not a whole number"),
        ("a,0,1,0,1", "line 2: base_duration should be above 0"),
        ("a,0,1,5,0", "line 2: task_cpus should be above 0"),
    ],
)
def test_a_bad_row_is_named(row, message):
    Path("jobs.csv").write_text(f"id,submit,tasks,base_duration,task_cpus\n{row}\n")
    with pytest.raises(InputError, match=message):
        Emulation("redundancy", {"workload.trace": "jobs.csv"})
