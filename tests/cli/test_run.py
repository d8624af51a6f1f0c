import ast
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from emulator.outputs.control import read_status
from tests.helpers import (
    RIGID_POLICIES,
    ROOT,
    TRANSPORTS,
    cli,
    cli_process,
    csv_rows,
    results_of,
    settings,
    slots_written,
    stats_lines,
    summary_of,
    wait_for,
)

POLICIES = """
import time
from pathlib import Path
from emulator import Policy

def helper(view):
    return 1 / (view.now < 3000)

class Raises(Policy):
    def decide(self, view):
        helper(view)
        plan = view.plan()
        for job in view.waiting:
            plan.place(job)
        return plan.decision()

class Hangs(Raises):
    def decide(self, view):
        if view.now > 2000:
            Path("hanging").touch()
            time.sleep(1000)
        return super().decide(view)

class ReturnsNothing(Policy):
    def decide(self, view):
        pass
"""


def assert_whole(folder, status):
    summary, jobs = summary_of(folder), csv_rows(Path(folder) / "jobs.csv")
    assert summary["status"] == status
    assert len(jobs) == summary["jobs"] == stats_lines(folder)[-1]["num_submit_jobs"]
    assert sum(job["status"] == "unfinished" for job in jobs) == summary["unfinished"]


def test_a_run_goes_to_a_new_folder_that_latest_points_at():
    for _ in range(2):
        done = cli("run", "demo")
    assert (done.returncode, done.stderr, "\x1b" in done.stdout) == (0, "", False)
    folder = Path(done.stdout.split()[-1])
    assert f"tail -f {folder}/exp-stats.txt" in done.stdout
    assert Path("logs/latest").resolve() == folder.resolve()
    assert len(list(Path("logs").iterdir())) == 3
    assert summary_of(folder)["avg_wait"] > 0
    for line in (folder / "exp-stats.txt").read_text().splitlines():
        assert json.loads(line) == ast.literal_eval(line)
    events = [json.loads(line)["event"] for line in (folder / "run.log").read_text().splitlines()]
    assert (events[0], events[-1]) == ("run started", "run ended")


def test_the_resolved_params_repeat_the_run_from_anywhere():
    Path("in").mkdir()
    Path("in/mine.py").write_text((ROOT / "examples" / "smallest_first.py").read_text())
    Path("in/t.csv").write_text("id,submit,gpus,duration\na,0,2,10\nb,0,1,20\n")
    Path("in/p.toml").write_text(
        'cluster = {nodes = 1, gpu = 2}\nworkload.trace = "t.csv"\n'
        'scheduler.policy = "mine.py:SmallestFirst"'
    )
    script = [sys.executable, ROOT / "run_emulator.py"]
    subprocess.run([*script, "in/p.toml", "--out", "first"], check=True)
    assert cli("run", "first/params.toml", "--out", "second").returncode == 0
    assert results_of(Path("first")) == results_of(Path("second"))


def test_a_terminal_gets_a_progress_bar():
    primary, secondary = pty.openpty()
    command = [sys.executable, ROOT / "run_emulator.py", "demo", "--set", "clock.speed=100000"]
    with subprocess.Popen(command, stdout=secondary, env=os.environ | {"TERM": "xterm"}) as process:
        shown = b""
        while b"Results" not in shown:
            shown += os.read(primary, 65536)
    os.close(primary)
    os.close(secondary)
    assert (process.returncode, b"/500" in shown, b"emulated" in shown) == (0, True, True)


def test_a_dry_run_writes_nothing():
    done = cli("run", "replay", "--dry-run")
    assert (done.returncode, list(Path().iterdir())) == (0, [])
    assert done.stdout.startswith("Would run 1,000 rigid jobs on 64 nodes under fifo")


def test_bad_input_gets_one_line_and_status_2():
    refused = cli("run", "demo", "--set", "cluster.nodez=3")
    assert (refused.returncode, refused.stdout, list(Path().iterdir())) == (2, "", [])
    assert refused.stderr.endswith(
        'cluster.nodez (from --set): unknown key; did you mean "nodes"?\n'
    )
    assert refused.stderr.count("\n") == 1


def test_a_folder_that_holds_a_run_is_refused_and_kept():
    assert cli("run", "demo", "--out", "out").returncode == 0
    before = results_of(Path("out"))
    refused = cli("run", "demo", "--set", "seed=2", "--out", "out")
    assert (refused.returncode, "already holds a run" in refused.stderr) == (2, True)
    assert results_of(Path("out")) == before


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_policys_exception_shows_the_users_own_traceback_once(transport):
    Path("mine.py").write_text(POLICIES)
    overrides = {"scheduler.policy": "mine.py:Raises", "hub.transport": transport}
    failed = cli("run", "demo", *settings(overrides), "--out", "out")
    assert failed.returncode == 1
    frames = [line for line in failed.stderr.splitlines() if line.startswith("  File")]
    assert [frame.split()[-1] for frame in frames] == ["decide", "helper"]
    assert failed.stderr.count("ZeroDivisionError") == 1
    assert_whole("out", "failed")
    assert slots_written("out") >= 5


def test_a_policy_that_returns_no_decision_is_told_so():
    Path("mine.py").write_text(POLICIES)
    failed = cli("run", "demo", "--set", "scheduler.policy=mine:ReturnsNothing")
    assert (failed.returncode, "should return a Decision" in failed.stderr) == (1, True)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_signal_stops_a_run_whose_policy_hangs(transport):
    Path("mine.py").write_text(POLICIES)
    overrides = {"scheduler.policy": "mine.py:Hangs", "hub.transport": transport}
    with cli_process("run", "demo", *settings(overrides), "--out", "out") as process:
        wait_for(lambda: Path("hanging").exists() and slots_written("out") == 3)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, "")
    assert_whole("out", "interrupted")


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("speed", ["max", 3000])
def test_sigterm_stops_a_run_with_its_outputs_whole(transport, speed):
    overrides = {"workload.jobs": 10**8, "clock.speed": speed, "hub.transport": transport}
    with cli_process("run", "demo", *settings(overrides), "--out", "out") as process:
        wait_for(lambda: slots_written("out") > 1)
        process.terminate()
        assert (process.wait(60), process.stderr.read()) == (130, "")
    assert_whole("out", "interrupted")


@pytest.mark.parametrize("transport", ["inline", "threads"])
def test_a_paced_run_is_paused_continued_and_sped_up_by_hand(transport):
    overrides = {"clock.speed": 1000, "hub.transport": transport}
    with cli_process("run", "demo", *settings(overrides), "--out", "out") as process:
        wait_for(lambda: slots_written("out"))
        assert cli("pace", "out", "pause").stdout.startswith("Paused")
        paused = read_status(Path("out"))
        wait_for(lambda: read_status(Path("out"))["wall_time"] > paused["wall_time"] + 0.7)
        lines = slots_written("out")
        assert lines <= paused["time"] // 600 + 1
        assert cli("pace", "out", "continue").stdout.startswith("Going at speed 1000")
        wait_for(lambda: slots_written("out") > lines)
        assert cli("pace", "out", "max").returncode == 0
        assert process.wait(60) == 0
    assert cli("run", "demo", "--out", "unpaced").returncode == 0
    assert results_of(Path("out")) == results_of(Path("unpaced"))
    assert cli("pace", "out", "pause").returncode == 2


def test_policies_and_params_are_listed():
    names = [line.split()[0] for line in cli("policies").stdout.splitlines()]
    assert set(RIGID_POLICIES) <= set(names)
    assert "half_life = 604800" in cli("policies", "show", "fair-share").stdout
    (slot,) = [line for line in cli("params").stdout.splitlines() if line.startswith("  slot =")]
    assert slot.split()[:4] == ["slot", "=", "600", "[s]"]
