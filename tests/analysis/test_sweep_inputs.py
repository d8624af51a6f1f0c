"""Editing any file that a run read makes a sweep do that run again."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import emulator
from emulator.analysis.sweep.folder import SweepFolder
from emulator.analysis.sweep.grid import Grid
from tests.analysis.test_evaluation import own_policy
from tests.helpers import ROOT, csv_rows

# It starts a job only once the time in one file, plus that in another, has come.
POLICY = """
from pathlib import Path
from emulator.policies.rigid.simple import Fifo

class Late(Fifo):
    triggers = {"slot", "arrival", "completion"}
    head_of_line = False

    def input_files(self):
        return ["declared.txt"]

    def start(self):
        super().start()
        self.wait = sum(int(file.read_text()) for file in Path().glob("*declared.txt"))

    def decide(self, view):
        return super().decide(view) if view.now >= self.wait else view.plan().decision()
"""


@pytest.fixture(autouse=True)
def _forget_the_policys_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])


@pytest.fixture(scope="module")
def dask():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["pool", "dask"])
def sweep(request, command):
    """Sweeps one point into `out`. Gives its row, and whether it had been done before."""
    where = ("--dask", request.getfixturevalue("dask")) if request.param == "dask" else ()

    def call(params, *overrides):
        settings = [part for each in overrides for part in ("--set", each)]
        done = command("sweep", params, *settings, "--seeds", 1, "--out", "out", *where)
        assert done.status == 0, done.err
        return csv_rows("out/results.csv")[0], "of which 1 had" in done.out

    call.on_dask = bool(where)
    return call


def test_the_task_table_beside_a_job_table_and_a_policys_files_are_inputs(sweep):
    def write_tasks(end):
        Path("pai_task_table.csv").write_text(f"j,worker,1.0,Terminated,0,{end},100,2,100,T4\n")

    def jct():
        row, reused = sweep(
            "replay", "workload.trace=pai_job_table.csv", "scheduler.policy=late.py:Late"
        )
        return float(row["avg_jct"]), reused

    Path("pai_job_table.csv").write_text("j,i,u,Terminated,0,500\n")
    Path("late.py").write_text(POLICY)
    Path("declared.txt").write_text("0")
    Path("undeclared.txt").write_text("0")
    write_tasks(100)
    assert jct() == (100, False)
    assert jct() == (100, True)
    write_tasks(200)
    Path("declared.txt").write_text("0")
    assert jct() == (200, False)
    slot = json.loads(Path("out/seed=1/point.json").read_text())["params"]["clock"]["slot"]
    Path("declared.txt").write_text(f"{slot:.0f}")
    assert jct() == (200 + slot, False)
    if not sweep.on_dask:  # A Dask worker is not sent a file that nobody has declared.
        Path("undeclared.txt").write_text(f"{slot:.0f}")
        assert jct() == (200 + 2 * slot, False)


def slurm_site():
    shutil.copytree(ROOT / "traces" / "slurm-site", "site")
    Path("site/more.conf").touch()
    with Path("site/slurm.conf").open("a") as conf:
        conf.write("\nInclude more.conf\n")
    edited = ["site/jobs.psv", "site/qos.psv", "site/more.conf", "site/added.cfg"]
    return "slurm", {"slurm.site": "site", "clock.until": 600}, edited


def plug_in():
    shutil.copytree(ROOT / "examples" / "plugins", "plugins")
    return "plugins/streaming.toml", {"workload.jobs": 3}, ["plugins/streaming.py"]


def topology():
    Path("topology.conf").write_text("SwitchName=s Nodes=n[1-2]\n")
    cluster = {"groups": [{"nodes": 2, "gpu": 8, "names": ["n1", "n2"]}]}
    tables = {"cluster": cluster, "topology": {"file": "topology.conf"}, "workload": {"jobs": 3}}
    return tables, {}, ["topology.conf"]


def is_done(params, overrides):
    grid = Grid(params, overrides, {"seed": [1]})
    point = grid.point({"seed": 1})
    return not point.error and SweepFolder(Path("out"), grid).finished(point) is not None


@pytest.mark.parametrize("case", [slurm_site, plug_in, topology])
def test_each_sort_of_input_travels_to_dask_and_outdates_its_run(case, dask):
    params, overrides, edited = case()
    frame = emulator.sweep(params, overrides, seeds=1, out="out", dask=dask)
    assert frame["status"].tolist() == ["finished"]
    # The worker shares our disk, so a file that it had not been sent would be listed here.
    assert json.loads(Path("out/seed=1/point.json").read_text())["opened"] == {}
    for file in map(Path, edited):
        assert is_done(params, overrides)
        before = file.read_bytes() if file.exists() else None
        file.write_bytes((before or b"") + b"\n")
        assert not is_done(params, overrides), file
        file.unlink() if before is None else file.write_bytes(before)


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ("kube-scheduler", {"binary": "sh", "config": "mine"}),
        ("batsim", {"command": "sh mine {endpoint}"}),
    ],
)
def test_an_outside_schedulers_own_file_is_an_input(policy, options):
    Path("mine").touch()
    grid = Grid("demo", {"scheduler": {"policy": policy, "options": options}}, {"seed": [1]})
    assert grid.point({"seed": 1}).files == [Path("mine").resolve()]


def test_a_policy_that_no_file_holds_runs_on_dask(dask):
    small = {"workload.jobs": 20}
    frame = emulator.sweep("demo", small, policies=[own_policy()], dask=dask)
    alone = emulator.run("demo", small, policy=own_policy())
    assert frame["avg_jct"].tolist() == [alone.summary["avg_jct"]]
