import shutil
from pathlib import Path

import pytest

import emulator
from emulator.outputs.folder import SUMMARY
from tests.helpers import ROOT, cli, results_of, run

GIVEN = {"workload.trace": "jobs.csv", "cluster.node_list": "nodes.csv", "trace.first": 200}
MOVED = ["--set", "workload.trace=new/jobs.csv", "--set", "cluster.node_list=new/nodes.csv"]


@pytest.fixture
def stopped():
    """A run that was killed before it wrote its summary, and what it would have given."""
    shutil.copy(ROOT / "traces" / "rigid.csv", "jobs.csv")
    Path("nodes.csv").write_text("name,gpu\n" + "".join(f"gpu{n},8\n" for n in range(16)))
    folder = run("replay", GIVEN).folder
    expected = results_of(folder)
    (folder / SUMMARY).unlink()
    journal = folder / "journal.bin"
    journal.write_bytes(journal.read_bytes()[:2000])
    Path("new").mkdir()
    for name in ("jobs.csv", "nodes.csv"):
        shutil.move(name, "new")
    return folder, expected


def test_a_run_resumes_replays_and_branches_from_where_its_inputs_are_now(stopped):
    folder, expected = stopped
    lost = cli("resume", folder)
    assert (lost.returncode, "--set workload.trace=PATH" in lost.stderr) == (2, True)
    assert cli("resume", folder, *MOVED).returncode == 0
    assert results_of(folder) == expected
    assert "is identical" in cli("replay", folder, *MOVED).stdout
    assert cli("resume", folder, *MOVED, "--at", "1h", "--out", "branch").returncode == 0
    assert "is identical" in cli("replay", "branch").stdout


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [("jobs.csv", "\n", "the trace changed"), ("nodes.csv", "extra,8\n", "the nodes changed")],
)
def test_another_file_is_refused(stopped, name, row, cause):
    with Path("new", name).open("a") as file:
        file.write(row)
    ended = cli("resume", stopped[0], *MOVED)
    assert (ended.returncode, cause in ended.stderr) == (2, True)


def test_a_replay_takes_no_other_change(stopped):
    ended = cli("replay", stopped[0], *MOVED, "--set", "seed=2")
    assert (ended.returncode, "--set seed" in ended.stderr) == (2, True)


def test_a_branch_may_have_a_longer_node_list_and_another_plug_in():
    Path("nodes.csv").write_text("name,gpu\na,8\nb,8\n")
    Path("more.csv").write_text("name,gpu\na,8\nb,8\nc,8\n")
    Path("extra.py").write_text("def register(registry): ...\n")
    folder = run("demo", {"cluster.node_list": "nodes.csv", "workload.jobs": 40}).folder
    changes = ["--set", "cluster.node_list=more.csv", "--set", "plugins=extra.py"]
    assert cli("resume", folder, *changes, "--at", "1h", "--out", "branch").returncode == 0
    branch = emulator.load("branch")
    assert branch.nodes.query("name == 'c'")["time"].tolist() == [3600]
    assert "plugins" in branch.params and "plugins" not in branch.about["history"][0]["params"]
    assert "would change the results" in cli("resume", folder, *changes[2:]).stderr
