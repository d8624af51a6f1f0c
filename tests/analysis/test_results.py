import json
import shutil
from pathlib import Path

import pytest

import emulator
from emulator import InputError
from tests.helpers import cli_process, csv_rows, stats_lines, summary_of, wait_for

# As Python 2 prints the dicts of the original Optimus.
OPTIMUS = """\
{'JOB_SCHEDULER': 'UTIL_Scheduler', 'timeslot': 1, 'num_submit_jobs': 2, 'num_completed_jobs': 0, \
'num_uncompleted_jobs': 2, 'cluster_gpu_util': 0.25, 'cluster_cpu_util': 0.5, \
'tot_num_running_tasks': [4L, 6L], 'ps_cpu_usage': [0.2, 0.4], 'worker_cpu_usage': [], \
'avg_completion_time': -1, 'runtime': 600.0, 'makespan': -1}
{'JOB_SCHEDULER': u'UTIL_Scheduler', 'timeslot': 2, 'num_submit_jobs': 2, 'num_completed_jobs': 2, \
'num_uncompleted_jobs': 0, 'cluster_gpu_util': 1.0, 'cluster_cpu_util': 0.5, \
'tot_num_running_tasks': [], 'ps_cpu_usage': [], 'worker_cpu_usage': [], \
'avg_completion_time': 700.5, 'runtime': 900.0, 'makespan': 900.0}
"""


def test_a_finished_run_loads_as_its_files_say(demo):
    result = emulator.load(demo)
    assert result.summary == summary_of(demo)
    assert result.jobs["jct"].tolist() == [float(j["jct"]) for j in csv_rows(demo / "jobs.csv")]
    assert result.stats["backlog"].tolist() == [line["backlog"] for line in stats_lines(demo)]
    assert len(result.allocations) == 1000
    assert result.nodes["capacity.gpu"].tolist() == [4] * 8
    assert result.params["cluster"]["nodes"] == 8


def test_names_stay_the_strings_that_they_were(replay):
    result = replay([("007", 0, 1, 1, "NA"), ("1e3", 0, 1, 2, "")], columns=["tenant"])
    assert result.jobs[["id", "tenant"]].values.tolist() == [["007", "NA"], ["1e3", ""]]
    assert result.allocations["job"].tolist() == ["007", "1e3"] * 2


def test_without_a_summary_the_figures_come_from_the_records(demo):
    shutil.copytree(demo, "cut")
    Path("cut/summary.json").unlink()
    summary, expected = emulator.load("cut").summary, summary_of(demo)
    assert summary["status"] == "incomplete"
    for key in ("jobs", "completed", "avg_jct", "p95_wait", "makespan"):
        assert summary[key] == pytest.approx(expected[key])
    assert summary["utilisation"]["gpu"] == pytest.approx(expected["utilisation"]["gpu"], abs=1e-3)


@pytest.mark.parametrize("tail", ["j9,rigid,compl", '"two\nlines', "\0\0\0"])
def test_a_half_written_last_line_is_left_out(demo, tail):
    shutil.copytree(demo, "cut")
    for name, text in (("jobs.csv", tail), ("exp-stats.txt", '{"timeslot": 168, "ti')):
        with Path("cut", name).open("a") as file:
            file.write(text)
    result = emulator.load("cut")
    assert (len(result.jobs), len(result.stats)) == (500, len(stats_lines(demo)))


def test_a_running_run_loads_and_says_so():
    with cli_process("run", "realtime", "--set", "workload.jobs=2000", "--out", "live"):
        wait_for(Path("live/exp-stats.txt").exists)
        wait_for(lambda: "completed" in set(emulator.load("live").jobs["status"]))
        summary = emulator.load("live").summary
        assert summary["status"] == "running"
        assert 0 < summary["completed"] <= summary["jobs"] < 2000
    wait_for(lambda: emulator.load("live").summary["status"] == "incomplete")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_stats_of_the_original_optimus_load(command, encoding):
    Path("exp-stats.txt").write_text(OPTIMUS, encoding, newline="\r\n")
    for path in (".", "exp-stats.txt"):
        result = emulator.load(path)
        assert result.stats["tot_num_running_tasks"].tolist() == [[4, 6], []]
        assert result.stats["time"].tolist() == [600, 900]
        assert result.jobs.empty
    summary = result.summary
    assert (summary["status"], summary["completed"], summary["avg_jct"]) == ("finished", 2, 700.5)
    assert summary["utilisation"]["gpu"] == (0.25 * 600 + 1.0 * 300) / 900
    assert command("report", "exp-stats.txt").status == 0
    assert 'id="ps-cpu"' in Path("report.html").read_text()
    assert encoding == "utf-16" or "2 completed" in command("watch", ".", "--once").out


def test_a_line_of_stats_is_never_executed():
    Path("exp-stats.txt").write_text("{'timeslot': open('made', 'w')}\n" + OPTIMUS)
    with pytest.raises(InputError, match=r"exp-stats.txt: line 1: should be one dict"):
        _ = emulator.load(".").stats
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("jobs.csv", lambda text: text.replace("jct", "time", 1), "line 1: there is no column jct"),
        ("jobs.csv", lambda text: text.replace(",0,", ",x,", 1), "line 2: restarts is not a"),
        ("summary.json", lambda text: text[:50], "not valid JSON"),
        ("summary.json", lambda text: json.dumps({"format": 99}), "format 99 needs a newer"),
        ("allocations.csv", lambda text: text.replace("0:worker", "99:worker"), "not a placement"),
    ],
)
def test_a_damaged_file_is_named(demo, command, name, change, message):
    shutil.copytree(demo, "run")
    Path("run", name).write_text(change(Path("run", name).read_text()))
    done = command("report", "run", "--out", "page.html")
    assert done.status == 2
    assert name in done.err and message in done.err
    assert not Path("page.html").exists()


def test_what_is_no_run_is_refused():
    Path("notes.txt").write_text("hello\n")
    for path, message in (("gone", "no such"), (".", "has no exp-stats"), ("notes.txt", "neither")):
        with pytest.raises(InputError, match=message):
            emulator.load(path)
