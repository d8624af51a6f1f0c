import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, cli, cli_process

SCENARIOS = [
    "empty cluster",
    "bursts",
    "jobs that don't fit",
    "cancelled jobs",
    "node loss",
    "reconnection",
    "determinism",
    "ending",
]
CLIENT = [sys.executable, str(ROOT / "examples" / "client.py")]
FLAWED = """
import random
from emulator import Decision, Policy

class Sound(Policy):
    def jobs(self, view):
        return view.waiting

    def decide(self, view):
        plan = view.plan()
        for job in self.jobs(view):
            plan.place(job)
        return plan.decision()

class Unseeded(Sound):
    def jobs(self, view):
        return [view.by_id[name] for name in {job.id for job in view.waiting}]

class CountsFromTheStart(Sound):
    def decide(self, view):
        if view.running and not hasattr(self, "began"):
            raise KeyError("a job that I did not place")
        self.began = True
        return super().decide(view)

class TrustsNodes(Sound):
    def decide(self, view):
        if view.waiting and view.nodes[0].state == "down":
            job = next(iter(view.waiting))
            return Decision({job.id: {"placement": [[0, "worker", job.gpus]]}})
        return super().decide(view)

class Careless(Sound):
    when_idle = True

    def decide(self, view):
        assert "cancelled" not in view.stopped.values(), "a job ended that I did not see complete"
        if view.slot * 5 < view.now and len(view.jobs) == 1 and not view.running:
            return Decision(reject=[job.id for job in view.waiting])
        return super().decide(view)

    def run_ended(self, view, summary):
        assert not view.finished, "I thought that I had heard of every job"
"""


def verdicts(output):
    lines = [line.split("  ", 1) for line in output.splitlines()]
    return {line[1]: line[0] for line in lines if line[0] in ("pass", "FAIL", "skip")}


def test_a_built_in_policy_passes():
    checked = cli("policies", "check", "backfill")
    assert (checked.returncode, verdicts(checked.stdout)) == (0, dict.fromkeys(SCENARIOS, "pass"))


@pytest.mark.parametrize(
    ("policy", "scenario", "detail"),
    [
        ("Unseeded", "determinism", "part at"),
        ("CountsFromTheStart", "reconnection", "a job that I did not place"),
        ("TrustsNodes", "node loss", "node 0 is down"),
    ],
)
def test_each_flaw_fails_its_scenario(policy, scenario, detail):
    Path("flawed.py").write_text(FLAWED)
    checked = cli("policies", "check", f"flawed.py:{policy}")
    assert verdicts(checked.stdout) == dict.fromkeys(SCENARIOS, "pass") | {scenario: "FAIL"}
    assert (checked.returncode, detail in checked.stdout) == (1, True)


def test_flaws_with_jobs_that_end_early_or_last_are_found():
    Path("flawed.py").write_text(FLAWED)
    checked = cli("policies", "check", "flawed.py:Careless")
    found = verdicts(checked.stdout)
    assert [found[name] for name in ("empty cluster", "cancelled jobs", "ending")] == ["FAIL"] * 3
    assert "did not see complete" in checked.stdout and "heard of every job" in checked.stdout
    assert "it rejected or killed 2 of 2 jobs" in checked.stdout


def test_a_scheduler_in_any_language_is_started_by_its_command():
    checked = cli("policies", "check", "--command", " ".join([*CLIENT, "{endpoint}"]))
    assert (checked.returncode, verdicts(checked.stdout)) == (0, dict.fromkeys(SCENARIOS, "pass"))


def test_a_scheduler_that_attaches_once_is_checked_as_far_as_that_allows():
    with cli_process("policies", "check", "--endpoint", "tcp://127.0.0.1:*") as checker:
        subprocess.run([*CLIENT, checker.stdout.readline().split()[-1]], check=True, timeout=120)
        output = checker.stdout.read()
        assert checker.wait() == 0
    assert list(verdicts(output).values()) == ["pass"] * 5 + ["skip"] * 2
