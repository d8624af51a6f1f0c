import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from emulator.analysis.sweep.axes import parse_values
from emulator.analysis.sweep.folder import PointResult
from emulator.analysis.sweep.search import Target, smallest
from tests.helpers import ROOT, cli_process, csv_rows, run, wait_for, without_wall_times

SMALL = ("demo", "--set", "workload.jobs=40", "--workers", 1)

# Stands still at three nodes while the file `gate` is missing, and says who is running it.
POLICY = """
import os, time
from pathlib import Path
from emulator.policies.rigid.simple import Fifo
from beside import FAILS, GATE

class Mine(Fifo):
    def decide(self, view):
        nodes = len(view.nodes)
        if nodes == 3 and GATE and not Path(GATE).exists():
            Path(GATE + ".draft").write_text(f"{os.getppid()} {os.getpid()} {__file__}")
            os.replace(GATE + ".draft", GATE + ".reached")
            while True:
                time.sleep(0.05)
        if FAILS and nodes == 5:
            raise ValueError("=no good")
        if FAILS and nodes == 6:
            os._exit(9)
        return super().decide(view)
"""


def own_policy(*, fails=False, gate=""):
    Path("mine.py").write_text(POLICY)
    Path("beside.py").write_text(f"FAILS, GATE = {fails}, {str(gate)!r}\n")
    sys.modules.pop("beside", None)
    return "--set", "scheduler.policy=mine.py:Mine"


def results(folder):
    return [without_wall_times(row) for row in csv_rows(Path(folder, "results.csv"))]


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] in ("", "Z")


@pytest.fixture(autouse=True)
def _forget_the_policys_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])


def test_values_split_at_commas_outside_brackets_and_quotes():
    values = parse_values('1..3, 0.5,[1,2],{a=1,b=2},"x,y",fair-share', "")
    assert values == [1, 2, 3, 0.5, [1, 2], {"a": 1, "b": 2}, "x,y", "fair-share"]


def test_each_point_is_the_run_that_its_values_give_and_is_done_once(command):
    vary = ("--vary", "scheduler.policy=fifo,las", "--out", "out", "--vary")
    assert command("sweep", *SMALL, *vary, "cluster.nodes=4,6").status == 0
    rows = results("out")
    points = [(row["scheduler.policy"], int(row["cluster.nodes"])) for row in rows]
    assert points == [("fifo", 4), ("fifo", 6), ("las", 4), ("las", 6)]
    for row, (policy, nodes) in zip(rows, points, strict=True):
        alone = run(
            "demo", {"workload.jobs": 40, "scheduler.policy": policy, "cluster.nodes": nodes}
        )
        assert float(row["avg_jct"]) == alone.summary["avg_jct"]
        kept = Path("out", row["run"], "jobs.csv").read_bytes()
        assert kept == (alone.folder / "jobs.csv").read_bytes()
    assert 'id="avg_jct"' in Path("out/report.html").read_text()

    log = Path("out", rows[0]["run"], "run.log").read_text()
    shutil.rmtree(Path("out", rows[1]["run"]))
    again = command("sweep", *SMALL, *vary, "cluster.nodes=4,6,8")
    assert "6 runs, of which 3 had been done before" in again.out
    assert Path("out", rows[0]["run"], "run.log").read_text() == log
    assert results("out")[:2] == rows[:2]

    other = command("sweep", *SMALL, *vary, "cluster.nodes=4", "--set", "cluster.gpu=8")
    assert other.status == 2 and "another cluster.gpu" in other.err


def test_a_changed_trace_is_run_again_and_the_old_run_kept(command):
    arguments = ("replay", "--set", "workload.trace=t.csv", "--seeds", 1, "--out", "out")
    for duration in (10, 20):
        Path("t.csv").write_text(f"id,submit,gpus,duration\na,0,1,{duration}\n")
        assert command("sweep", *arguments).status == 0
        assert float(results("out")[0]["avg_jct"]) == duration
    assert csv_rows("out/earlier/seed=1-1/jobs.csv")[0]["jct"] == "10.000000"


def test_a_failed_point_is_a_row_and_the_rest_go_on(command):
    arguments = ("sweep", *SMALL, "--vary", "cluster.nodes=4..7", "--out", "out")
    assert command(*arguments, *own_policy(fails=True)).status == 1
    rows = results("out")
    assert [row["status"] for row in rows] == ["finished", "failed", "failed", "finished"]
    assert rows[1]["error"].endswith("ValueError: =no good")
    assert "died with status 9" in rows[2]["error"]
    assert "2 runs failed" in Path("out/report.html").read_text()
    assert command(*arguments, *own_policy(fails=False)).status == 0


def test_values_that_fail_only_together_are_a_failed_point(command):
    vary = ("--vary", "cluster.nodes=4,8", "--vary", "cluster.max_nodes=6,8")
    assert command("sweep", *SMALL, *vary, "--out", "out").status == 1
    assert [row["status"] for row in results("out")] == ["finished"] * 2 + ["failed", "finished"]


def test_an_interrupted_sweep_keeps_its_rows_and_leaves_no_process():
    policy = own_policy(gate=Path("gate").absolute())
    with cli_process(
        "sweep", *SMALL, *policy, "--vary", "cluster.nodes=4,3", "--out", "out"
    ) as sweep:
        wait_for(lambda: Path("gate.reached").exists() and Path("out/cluster.nodes=4").exists())
        sweep.send_signal(signal.SIGINT)
        assert sweep.wait() == 130
    assert [row["cluster.nodes"] for row in results("out")] == ["4"]
    assert is_gone(Path("gate.reached").read_text().split()[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--vary", "cluster.node=1,2"],
            'cluster.node (from --vary): unknown key; did you mean "n',
        ),
        (["--vary", "cluster.nodes=4,many"], "cluster.nodes (from --vary): should be a valid int"),
        (["--vary", "scheduler.options.plaser=a,b"], "unknown key"),
        (["--vary", "scheduler.policy=fifo,external"], "nothing can attach"),
        (["--vary", "workload.trace=gone.csv"], "gone.csv: no such file"),
        (["--vary", "cluster.nodes"], "should be KEY=A,B,C"),
        (["--vary", "seed=1,,2"], "a value is empty"),
        (["--vary", "seed=1,1"], "given twice"),
        (["--vary", "seed=1..1000", "--vary", "cluster.nodes=1..1000"], "too many"),
        (["--vary", "seed=1,2", "--set", "seed=3"], "--set cannot fix it"),
        (["--vary", "seed=1,2", "--workers", 0], "--workers"),
        (["--find", "p95_wiat<=10"], 'did you mean "p95_wait"'),
        (["--find", "p95_wait"], "should be like"),
        ([], "give --vary"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(command, arguments, message):
    done = command("sweep", "demo", *arguments, "--out", "out")
    assert done.status == 2
    assert message in done.err
    assert not Path("out").exists()


def test_a_folder_with_other_results_is_refused(command):
    Path("results.csv").write_text("mine")
    assert command("sweep", *SMALL, "--seeds", 1, "--out", ".").status == 2
    assert os.listdir() == ["results.csv"]


def test_a_sweep_of_format_1_is_read(command):
    point = {"values": {"seed": 1}, "run": "", "error": "it broke"}
    sweep = {"format": 1, "keys": ["seed"], "targets": [], "findings": [], "points": [point]}
    Path("sweep.json").write_text(json.dumps(sweep))
    assert command("report", ".").status == 0
    assert "it broke" in Path("report.html").read_text()


@pytest.mark.parametrize("start", [1, 7, 40])
def test_the_search_finds_every_threshold_in_few_steps(start):
    for needed in range(1, 42):
        search, tried = smallest(range(1, 41), start, [Target.parse("avg_wait<1min")]), []
        with pytest.raises(StopIteration) as stop:
            size = next(search)
            while True:
                tried.append(size)
                size = search.send(
                    [PointResult({}, "", {"avg_wait": 59 if size >= needed else 60})]
                )
        assert stop.value.value == (needed if needed <= 40 else None)
        assert len(tried) == len(set(tried)) <= 11


def test_find_gives_the_fewest_nodes_that_turn_no_job_away(command):
    def find(rows, out, *more):
        Path(f"{out}.csv").write_text("id,submit,gpus,duration\n" + rows)
        Path("p.toml").write_text(f'cluster = {{nodes = 2, gpu = 8}}\nworkload.trace = "{out}.csv"')
        return command(
            "sweep", "p.toml", "--workers", 1, "--find", "max_wait<=100s", "--out", out, *more
        )

    # Ten jobs of a node each for 100 s need two turns at most.
    ten = "".join(f"j{n},0,8,100\n" for n in range(10))
    assert "has 5 nodes: 100 s at 5; 3.33 min at 4." in find(ten, "a").out
    assert "has 3 nodes" in find("small,0,1,5\nwide,10,24,5\nhopeless,10,9999,5\n", "b").out
    short = find(ten, "c", "--vary", "cluster.nodes=1,4")
    assert short.status == 1 and "No size tried meets" in short.out


@pytest.fixture
def dask(tmp_path):
    """The address of a scheduler on loopback, and its two workers, each in a folder of its own."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with ExitStack() as stack:

        def start(name, program, *arguments):
            (tmp_path / name).mkdir()
            log = stack.enter_context((tmp_path / name / "log").open("w"))
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments]
            command += [
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            own = environment | {"TMPDIR": str(tmp_path / name)}
            process = subprocess.Popen(command, cwd=tmp_path / name, env=own, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "address.json")
        file = tmp_path / "scheduler" / "address.json"
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"), 120)
        address = json.loads(file.read_text())["address"]
        options = (address, "--nthreads", "1", "--no-nanny")
        yield address, [start(name, "worker", *options) for name in ("one", "two")]


def test_dask_runs_on_a_worker_that_has_a_nanny(command):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        address = cluster.scheduler_address
        done = command("sweep", *SMALL[:3], "--seeds", 1, "--dask", address, "--out", "out")
    assert done.status == 0, done.out + done.err


def test_dask_gives_the_pools_results_though_a_worker_is_killed(dask, command):
    address, workers = dask
    shutil.copy(ROOT / "traces" / "rigid.csv", "trace.csv")
    arguments = ["sweep", "replay", *own_policy(gate=Path("gate").absolute())]
    arguments += ["--set", "workload.trace=trace.csv", "--vary", "cluster.nodes=16,3,32,64"]
    with cli_process(*arguments, "--dask", address, "--out", "dask") as sweep:
        wait_for(lambda: Path("gate.reached").exists() or sweep.poll() is not None, 200)
        worker, runner, policy_file = Path("gate.reached").read_text().split()
        Path("gate").touch()
        next(each for each in workers if each.pid == int(worker)).kill()
        assert sweep.wait() == 0, sweep.stderr.read()
    # The worker had its own copy of the inputs, which goes when it does.
    assert policy_file != str(Path("mine.py").resolve())
    wait_for(lambda: is_gone(runner) and not Path(policy_file).exists())

    assert command(*arguments, "--out", "pool").status == 0
    assert results("dask") == results("pool")
    assert [row["status"] for row in results("dask")] == ["finished"] * 4
    for name in ("params.toml", "jobs.csv"):
        first, second = (Path(out, "cluster.nodes=3", name).read_text() for out in ("dask", "pool"))
        assert first == second
