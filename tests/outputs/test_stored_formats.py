"""What a release stored still opens. The samples are never written again."""

import json
import shutil
from pathlib import Path

import pytest

import emulator
from emulator.runtime.replay import replay
from emulator.runtime.resume import Resume
from tests.helpers import cli, csv_rows, settings, summary_of

SAMPLES = Path(__file__).parent / "samples"


def resumed(sample):
    folder = Path(shutil.copytree(sample, "run"))
    resume = Resume(folder, {"clock.speed": "max"})
    resume.run().check()
    assert not any("falling back" in remark for remark in resume.remarks)
    assert replay(folder).difference is None
    return folder


def test_a_run_stored_in_format_1_resumes_and_replays():
    """The sample is a killed run of 40 demo jobs under fair-share, with faults."""
    folder = resumed(SAMPLES / "format-1")
    expected = json.loads((SAMPLES / "format-1-summary.json").read_text())
    assert {key: summary_of(folder)[key] for key in expected} == expected
    assert len(csv_rows(folder / "jobs.csv")) == 40


@pytest.mark.parametrize("kind", ["ps", "elastic", "inference", "redundant", "shared"])
def test_each_kinds_checkpoint_in_format_1_resumes_to_the_unbroken_figures(kind):
    summary = summary_of(resumed(SAMPLES / "format-1-kinds" / kind))
    expected = json.loads((SAMPLES / "format-1-kinds" / "summaries.json").read_text())[kind]
    assert {key: summary[key] for key in expected} == pytest.approx(expected)


def test_a_sweep_and_its_recorded_messages_in_format_1_open():
    shutil.copytree(SAMPLES / "format-1-sweep", "sweep")
    given = settings({"workload.jobs": 3, "cluster.nodes": 4, "hub.record": "true"})
    again = cli("sweep", "demo", *given, "--vary", "scheduler.policy=fifo,sjf", "--out", "sweep")
    assert "2 runs, of which 1 had been done before" in again.stdout
    folder = Path("sweep", "scheduler.policy=fifo")
    printed = cli("replay", folder, "--messages").stdout
    assert printed.count("scheduler -> progressor  decision") == summary_of(folder)["decisions"] > 0


def test_a_run_that_met_a_corrected_fault_opens_and_only_repeating_it_is_refused():
    """In the sample, a job grew beyond its tenant's quota of 8 GPUs."""
    folder = Path(shutil.copytree(SAMPLES / "format-1-corrected", "run"))
    assert emulator.load(folder).allocations["gpus"].max() > 8
    assert cli("report", folder).returncode == cli("explain", folder, "cifar10-0").returncode == 0
    replayed = cli("replay", folder)
    assert replayed.returncode == 1
    assert "version 0.1.0 made this run, before these corrections: quotas bind" in replayed.stderr
