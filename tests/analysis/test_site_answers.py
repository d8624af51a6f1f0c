"""What an administrator is told of a site's replay and of a what-if."""

import csv
import shutil
from pathlib import Path

import pytest

import emulator
from emulator.analysis.report.run_page import run_page
from emulator.cli.closing import closing_lines
from tests.helpers import assert_restores, run
from tests.slurm.sites import write_site

CONF = """\
SelectType=select/cons_tres
AccountingStorageEnforce=limits
SchedulerParameters=batch_sched_delay=1
Licenses=matlab:2
NodeName=n1 CPUs=8
NodeName=g1 CPUs=8 Gres=gpu:1
PartitionName=cpu Nodes=n1
PartitionName=gpu Nodes=g1
"""
# One job a user in cpu, and one GPU in gpu, so that in each the second job waits for the first.
JOBS = [
    ("ann", "bio", "cpu", "cpu=2", 0, 0, 600),
    ("bob", "cs", "gpu", "cpu=1,gres/gpu=1", 0, 0, 100),
    ("ann", "bio", "cpu", "cpu=2", 10, 600, 700),
    ("eve", "cs", "gpu", "cpu=1,gres/gpu=1", 10, 100, 200),
]
MORE_GPUS = {"slurm.set.node.g2.Like": "g1"}


@pytest.fixture
def site():
    def date(seconds):
        return f"2025-03-01T00:{seconds // 60:02}:{seconds % 60:02}"

    rows = ["JobID|User|Account|Partition|ReqTRES|Submit|Start|End|QOS|State|Timelimit"]
    for number, job in enumerate(JOBS, 1):
        cells = [str(number), *job[:4], *map(date, job[4:]), "normal", "COMPLETED", "00:20:00"]
        rows.append("|".join(cells))
    files = {
        "jobs_psv": "\n".join(rows),
        "qos_psv": "Name|MaxJobsPU\nnormal|1\n",
        "assoc_psv": "Account|User|ParentName\nbio||root\nbio|ann|\ncs||root\ncs|bob|\ncs|eve|\n",
    }
    return write_site(Path("site").resolve(), CONF, **files)


def replay(site, **changes):
    return run("slurm", {"slurm.site": site, **changes})


def closing(result):
    return " ".join(" ".join(closing_lines(result.summary)).split())


def tables_of(results):
    (section,) = (s for s in run_page(results).sections if s.title == "Waits at the site")
    return section.tables


def test_a_close_replay_gives_each_partitions_waits_and_no_alarm(site):
    result = replay(site)
    cpu, gpu = result.summary["by_partition"].values()
    assert (cpu["recorded"]["avg_wait"], gpu["recorded"]["avg_wait"]) == (295, 45)
    assert [cpu["avg_first_wait"], gpu["avg_first_wait"]] == pytest.approx([295, 45], abs=3)
    assert result.summary["avg_first_wait"] == pytest.approx(170, abs=3)
    assert "far from history" not in closing(result)
    tables = tables_of([result])
    assert [row[:3] for row in tables["Mean wait by account under slurm"].rows] == [
        ["bio", "2", "4.92 min"],
        ["cs", "2", "45 s"],
    ]
    assert [row[0] for row in tables["Mean wait by size under slurm"].rows] == [
        "1 CPU",
        "2 to 4 CPUs",
    ]
    assert run_page([result]).warnings == ["These Slurm settings are not modelled: Licenses."]


def test_a_replay_far_from_history_names_the_partition_and_the_missing_file(site):
    (site / "qos.psv").unlink()
    result = replay(site)
    for text in (closing(result), run_page([result]).warnings[0]):
        assert "far from history" in text
        assert "in partition cpu" in text
        assert "likeliest cause is that the site has no qos.psv" in text


def test_jobs_that_really_ran_and_now_cannot_are_not_hidden_by_the_mean(site):
    (site / "slurm.conf").write_text(CONF.replace(" Gres=gpu:1", ""))
    assert "2 jobs that really ran never started, 2 of them in partition gpu" in closing(
        replay(site)
    )


def test_a_what_if_is_not_blamed_for_differing_from_history(site):
    text = closing(replay(site, **{"slurm.set.qos.normal.MaxJobsPU": -1}))
    assert "real wait mean 2.8 min" in text
    assert "far from" not in text
    assert "off by" not in text


def test_the_measuring_window_bounds_both_sides_of_the_check(site):
    summary = replay(site, **{"measure.warm_up": 5}).summary
    assert summary["recorded"]["avg_wait"] == 340
    assert summary["avg_first_wait"] == pytest.approx(340, abs=3)


def test_the_report_says_who_gains_from_a_what_if(site):
    runs = [replay(site, seed=seed, **change) for change in ({}, MORE_GPUS) for seed in (1, 2, 3)]
    table = tables_of(runs)["Who gains and who loses under slurm node.g2.Like=g1, against slurm"]
    verdicts = {row[1]: row[-1] for row in table.rows}
    assert [verdicts[name] for name in ("gpu", "cs", "1 CPU")] == ["gains"] * 3
    assert {verdicts["cpu"], verdicts["bio"]} <= {"same", "noise"}


def test_more_gpu_nodes_are_no_clear_gain_overall_and_a_gain_in_their_partition(data, command):
    folder = data / "slurm/A"
    done = command(
        *("compare", "slurm", "--set", f"slurm.site={folder}", "--seeds", 5, "--workers", 1),
        *("--what-if", f"slurm.config={folder}/what-if-gpus", "--format", "csv", "--out", "sweep"),
    )
    assert (done.status, "warning" in done.err) == (0, False)
    verdicts = {row["figure"]: row["verdict"] for row in csv.DictReader(done.out.splitlines())}
    assert verdicts["avg_first_wait"] == "noise"
    assert verdicts["by_partition.gpu.avg_first_wait"] == "best"
    assert command("report", "sweep").status == 0
    assert "Who gains and who loses" in Path("sweep/report.html").read_text("utf-8")


def test_one_seed_gives_no_verdict_since_a_second_can_reorder_the_queue(data, command):
    done = command(
        *("compare", "slurm", "--set", f"slurm.site={data / 'slurm/A'}", "--seeds", 1),
        *("--what-if", "slurm.set.bf_interval=4", "--format", "csv", "--workers", 1),
    )
    verdicts = {row["verdict"] for row in csv.DictReader(done.out.splitlines())}
    assert (done.status, verdicts) == (0, {"baseline", ""})


def test_the_waits_survive_a_checkpoint(site):
    assert_restores(emulator.Emulation("slurm", {"slurm.site": site}), every=2)


@pytest.mark.parametrize(
    ("name", "cause"), [("qos.psv", "its files changed"), ("jobs.psv", "the jobs changed")]
)
def test_a_run_is_repeated_only_on_the_files_that_it_began_with(site, command, name, cause):
    folder = replay(site).folder
    moved = Path(shutil.move(site, "moved"))
    assert command("replay", folder, "--set", "slurm.site=moved", "--out", "again").status == 0
    (moved / name).write_text((moved / name).read_text().replace("normal|", "high|"))
    refused = command("replay", folder, "--set", "slurm.site=moved", "--out", "third")
    assert (refused.status, cause in refused.err) == (2, True)


def test_a_plain_sacct_replay_of_several_partitions_points_to_the_site(site):
    notes = run("replay", {"workload.trace": site / "jobs.psv"}).summary["notes"]
    assert any("2 partitions share all nodes" in n and "emulator slurm script" in n for n in notes)
