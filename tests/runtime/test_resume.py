import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import emulator
from emulator import InputError, RunError
from emulator.outputs.checkpoints import checkpoint_files
from emulator.runtime.replay import replay
from emulator.runtime.resume import Branch, Resume
from tests.helpers import (
    FAULTS,
    ROOT,
    TRANSPORTS,
    cli,
    cli_process,
    csv_rows,
    external_run,
    new_folder,
    results_of,
    run,
    run_attached,
    settings,
    slots_written,
    stats_lines,
    summary_of,
    wait_for,
)

BASE = {"workload.jobs": 200, "cluster.restart_delay": 30, "checkpoint.interval": 0, **FAULTS}
SLOW = {"clock.speed": 20_000}
FAST = {"clock.speed": "max"}

BOOKKEEPER = '''
import os
from emulator import Policy

class Bookkeeper(Policy):
    """Keeps its own queue of job objects and a count, and has no snapshot method."""

    def start(self):
        self.queue, self.rounds = [], 0

    def decide(self, view):
        self.rounds += 1
        if self.rounds == int(os.environ.get("FAIL_AT", 0)):
            raise ValueError("not today")
        self.queue = [j for j in self.queue + view.arrived if j.id in view.by_id]
        plan = view.plan()
        for job in self.queue[:: 1 if self.rounds % 2 else -1]:
            if not job.placement:
                plan.place(job)
        return plan.decision()
'''


def stopped_run(overrides, how=signal.SIGKILL, slots=25):
    folder = new_folder()
    with cli_process("run", "demo", *settings({**overrides, **SLOW}), "--out", folder) as process:
        wait_for(lambda: slots_written(folder) >= slots)
        process.send_signal(how)
        assert process.wait() == (-how if how == signal.SIGKILL else 130)
    return folder


def failed_run(monkeypatch, overrides=None):
    """A run that stopped in its 300th round, and the overrides for an unbroken one."""
    Path("keeper.py").write_text(BOOKKEEPER)
    overrides = {**BASE, "scheduler.policy": "keeper.py:Bookkeeper", **(overrides or {})}
    folder = new_folder()
    with monkeypatch.context() as patch, pytest.raises(RunError, match="not today"):
        patch.setenv("FAIL_AT", "300")
        emulator.run("demo", overrides, out=folder)
    return folder, overrides


@pytest.mark.parametrize(
    ("transport", "policy", "how"),
    list(zip(TRANSPORTS, ("fair-share", "las", "backfill"), (9, 9, signal.SIGINT), strict=True)),
)
def test_a_killed_or_interrupted_run_resumes_to_the_unbroken_results(transport, policy, how):
    overrides = {**BASE, "hub.transport": transport, "scheduler.policy": policy}
    folder = stopped_run(overrides, how)
    assert checkpoint_files(folder)
    resumed = cli("resume", folder, *settings(FAST))
    assert resumed.returncode == 0, resumed.stderr
    unbroken = run("demo", overrides).folder
    assert results_of(folder) == results_of(unbroken)
    assert (folder / "journal.bin").read_bytes() == (unbroken / "journal.bin").read_bytes()


def test_a_run_killed_before_any_checkpoint_resumes_from_the_start():
    folder = stopped_run({**BASE, "checkpoint.interval": 1000})
    assert not checkpoint_files(folder)
    with (folder / "journal.bin").open("ab") as journal:
        journal.write(b"\x93\xcb\x40")  # a torn entry
    Resume(folder, FAST).run().check()
    assert results_of(folder) == results_of(run("demo", BASE).folder)


def test_a_policy_without_a_snapshot_goes_on_after_its_failure(monkeypatch):
    folder, overrides = failed_run(monkeypatch)
    assert checkpoint_files(folder)
    Resume(folder).run().check()
    assert results_of(folder) == results_of(run("demo", overrides).folder)


@pytest.mark.parametrize("damaged", [1, 2])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(damaged):
    folder = stopped_run({**BASE, "checkpoint.keep": 2}, signal.SIGTERM, slots=50)
    for path in checkpoint_files(folder)[:damaged]:
        path.write_bytes(path.read_bytes()[:-9] + b"corrupted")
    resume = Resume(folder, FAST)
    resume.run().check()
    assert sum("is damaged" in remark for remark in resume.remarks) == damaged
    assert results_of(folder) == results_of(run("demo", BASE).folder)


def test_a_full_disk_ends_a_run_that_records_its_messages():
    full = subprocess.run(
        [sys.executable, "-B", ROOT / "run_emulator.py", "demo", "--set", "hub.record=true"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000)),
        capture_output=True,
        text=True,
    )
    assert (full.returncode, "messages.bin: cannot be written" in full.stderr) == (1, True)


@pytest.mark.parametrize("transport", ["inline", "threads"])
def test_a_full_disk_ends_the_run_with_whole_lines_and_leaves_it_resumable(transport):
    folder, overrides = new_folder(), {**BASE, "hub.transport": transport}
    full = subprocess.run(
        [
            sys.executable,
            "-B",
            ROOT / "run_emulator.py",
            "demo",
            *settings(overrides),
            "--out",
            folder,
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (45_000, 45_000)),
        capture_output=True,
        text=True,
    )
    assert full.returncode == 1
    assert "cannot write the run folder" in full.stderr
    assert "Traceback" not in full.stderr
    assert stats_lines(folder)[-1]["makespan"] == -1
    Resume(folder).run().check()
    assert results_of(folder) == results_of(run("demo", overrides).folder)


def test_an_external_run_keeps_its_past_and_takes_a_scheduler_again():
    with external_run("demo", {**BASE, "scheduler.timeout": 3}) as (endpoint, outcome):
        Path("keeper.py").write_text(BOOKKEEPER.replace("[:: 1 if self.rounds % 2 else -1]", ""))
        os.environ["FAIL_AT"] = "300"
        try:
            with pytest.raises(RunError, match="not today"):
                emulator.attach("keeper.py:Bookkeeper", endpoint)
        finally:
            del os.environ["FAIL_AT"]
        folder = outcome.result().folder
    assert "scheduler.timeout" in summary_of(folder)["reason"]
    resume = Resume(folder, {"scheduler.timeout": 60})
    with ThreadPoolExecutor(1) as pool:
        endpoint, outcome = resume.endpoint, pool.submit(resume.run)
        emulator.attach("keeper.py:Bookkeeper", endpoint)
        outcome.result().check()
    assert results_of(folder) == results_of(run_attached("demo", BASE, "keeper.py:Bookkeeper"))
    assert replay(folder).difference is None


def test_the_lock_keeps_a_second_process_out():
    folder = new_folder()
    with cli_process("run", "realtime", "--out", folder):
        wait_for(lambda: (folder / "status.json").exists())
        second = cli("resume", folder)
    assert (second.returncode, "another process" in second.stderr) == (2, True)


def test_a_changed_trace_is_refused(monkeypatch):
    trace = Path(shutil.copy(ROOT / "traces" / "rigid.csv", "trace.csv"))
    folder, _ = failed_run(monkeypatch, {"workload.trace": trace})
    trace.write_text("id,submit,gpus,duration\na,0,1,5\n")
    with pytest.raises(InputError, match=r"trace\.csv: the trace changed"):
        Resume(folder)


@pytest.mark.parametrize("stored", ["run.json", "journal.bin", "checkpoint"])
def test_a_newer_format_is_refused(monkeypatch, stored):
    folder, _ = failed_run(monkeypatch)
    path = checkpoint_files(folder)[0] if stored == "checkpoint" else folder / stored
    content = path.read_bytes().replace(b'"format": 1', b'"format": 7', 1)
    path.write_bytes(content.replace(b"format\x01", b"format\x07", 1))
    before = results_of(folder)
    with pytest.raises(InputError, match="format 7 is newer"):
        Resume(folder).run()
    assert results_of(folder) == before


def test_a_run_that_no_longer_repeats_its_journal_is_left_as_it_is(monkeypatch):
    folder, _ = failed_run(monkeypatch, {"checkpoint.enabled": False})
    params = folder / "params.toml"
    params.write_text(params.read_text().replace("seed = 1", "seed = 2"))
    before = results_of(folder)
    with pytest.raises(RunError, match="left as it is"):
        Resume(folder).run()
    assert results_of(folder) == before


def test_resuming_in_place_refuses_a_change_of_results(monkeypatch):
    folder, _ = failed_run(monkeypatch)
    with pytest.raises(InputError, match="make a branch"):
        Resume(folder, {"cluster.nodes": 9})


def test_resuming_a_finished_run_changes_nothing():
    folder = run("demo").folder
    before = results_of(folder)
    again = cli("resume", folder)
    assert (again.returncode, "finished already" in again.stdout) == (0, True)
    assert results_of(folder) == before


def branch(source, at, overrides=None):
    outcome = Branch(source, at, overrides, new_folder()).run()
    outcome.check()
    return outcome.folder


@pytest.mark.parametrize("at", [0, 6000, 20_000.5])
@pytest.mark.parametrize("policy", ["fair-share", "las"])
def test_a_branch_with_no_change_ends_as_its_source(policy, at):
    source = run("demo", {**BASE, "scheduler.policy": policy}).folder
    assert results_of(branch(source, at)) == results_of(source)


def test_a_branch_adds_nodes_at_its_time_and_leaves_the_source_untouched():
    Path("two.csv").write_text("id,submit,gpus,duration\na,0,4,1000\nb,10,4,100\n")
    source = run("demo", {"workload.trace": "two.csv", "cluster.nodes": 1}).folder
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    done = cli("resume", source, "--at", "5m", "--set", "cluster.nodes=2", "--out", "more")
    assert done.returncode == 0, done.stderr
    assert {row["id"]: float(row["started"]) for row in csv_rows("more/jobs.csv")} == {
        "a": 0,
        "b": 300,
    }
    assert summary_of("more")["node_hours"] == round((1000 + 700) / 3600, 3)
    assert {path: path.read_bytes() for path in source.rglob("*") if path.is_file()} == before


def test_a_branch_changes_policy_at_its_time():
    Path("three.csv").write_text("id,submit,gpus,duration\na,0,3,1000\nb,1,4,100\nc,2,1,50\n")
    source = run("demo", {"workload.trace": "three.csv", "cluster.nodes": 1}).folder
    folder = branch(source, 400, {"scheduler.policy": "sjf"})
    starts = {row["id"]: float(row["started"]) for row in csv_rows(folder / "jobs.csv")}
    assert starts == {"a": 0, "b": 1000, "c": 400}


def test_a_branch_of_a_branch_shares_its_past_and_replays():
    source = run("demo", {"workload.jobs": 200}).folder
    first = branch(source, 10_000, {"scheduler.policy": "srtf", **FAULTS})
    second = branch(first, 20_000, {"cluster.nodes": 5})

    def until(folder, time):
        return [row for row in csv_rows(folder / "allocations.csv") if float(row["time"]) < time]

    assert until(second, 10_000) == until(source, 10_000)
    assert until(second, 20_000) == until(first, 20_000) != until(source, 20_000)
    later = csv_rows(second / "allocations.csv")[len(until(second, 20_000)) :]
    assert max(int(e.split(":")[0]) for row in later for e in row["placement"].split()) == 4
    assert summary_of(second)["completed"] == 200
    assert replay(second).difference is None


@pytest.mark.parametrize(
    ("at", "overrides", "cause"),
    [
        (1e9, {}, "covers 0 to"),
        (100, {"seed": 2}, "seed"),
        (100, {"workload.jobs": 3}, "workload"),
        (100, {"cluster.gpu": 8}, "node 0 would change"),
    ],
)
def test_an_impossible_branch_is_refused_before_anything_is_written(at, overrides, cause):
    source = run("demo", {"workload.jobs": 20}).folder
    with pytest.raises(InputError, match=cause):
        Branch(source, at, overrides, Path("branch"))
    assert not Path("branch").exists()


def test_replay_needs_no_scheduler(monkeypatch):
    stopped, overrides = failed_run(monkeypatch)
    finished = run("demo", overrides).folder
    Path("keeper.py").unlink()
    assert replay(stopped).difference is None
    done = cli("replay", finished, "--out", "again")
    assert (done.returncode, "identical" in done.stdout) == (0, True), done.stderr
    assert results_of(Path("again")) == results_of(finished)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_live_run_replays_and_branches(transport):
    live = {"scheduler.sync": "live", "clock.speed": 60_000, "hub.transport": transport}
    folder = run_attached("demo", {**BASE, **live}, "srtf")
    jobs = csv_rows(folder / "jobs.csv")
    assert all(float(job["wait"]) > 0 for job in jobs), "decisions took no time"
    assert replay(folder).difference is None
    other = branch(folder, 15_000, {"scheduler.policy": "fifo"})
    assert replay(other).difference is None
    assert summary_of(other)["completed"] == 200


def test_a_killed_live_run_keeps_the_decisions_that_it_made():
    folder = stopped_run({**BASE, "scheduler.sync": "live"})
    before = csv_rows(folder / "allocations.csv")[:50]
    Resume(folder, {"clock.speed": 100_000}).run().check()
    assert csv_rows(folder / "allocations.csv")[:50] == before
    assert sorted(row["id"] for row in csv_rows(folder / "jobs.csv")) == sorted(
        f"j{n}" for n in range(1, 201)
    )
    assert replay(folder).difference is None


def test_replay_names_the_first_point_of_difference():
    Path("one.csv").write_text("id,submit,gpus,duration\na,0,4,1000\nb,2000,4,100\n")
    folder = run("demo", {"workload.trace": "one.csv"}).folder
    params = folder / "params.toml"
    params.write_text(params.read_text().replace("\nstart_delay = 0.0", "\nstart_delay = 700.0"))
    differs = cli("replay", folder)
    assert differs.returncode == 1
    assert (
        "exp-stats.txt line 1: scaling_overhead was 0.0, and is now 600.0, at 600 s"
        in differs.stderr
    )


def test_recorded_messages_are_printed_readably():
    folder = run("demo", {"workload.jobs": 3, "hub.record": True}).folder
    lines = cli("replay", folder, "--messages", "--width", 0).stdout.splitlines()
    decisions = [line for line in lines if "scheduler -> progressor  decision" in line]
    assert len(decisions) == summary_of(folder)["decisions"]
    assert "j1" in json.loads(decisions[0].partition("decision")[2])["allocate"]
