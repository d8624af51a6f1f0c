"""What a plain `workload.trace` makes of sacct's totals and times."""

import json
from pathlib import Path

import pytest

from emulator import Emulation
from tests.helpers import finished_jobs

TWO_NODES = "g1|32|192017|gpu:a100:4(S:0-1)\ng2|32|192017|gpu:a100:4(S:0-1)\n"
HEADER = "JobID|State|Submit|Start|End|NNodes|NCPUS|ReqTRES|AllocTRES"


def replay(text, nodes=None):
    Path("jobs.psv").write_text(text)
    cluster = {"nodes": 1, "cpu": 64}
    if nodes:
        Path("nodes.txt").write_text(nodes)
        cluster = {"node_list": "nodes.txt"}
    return Emulation({"cluster": cluster, "workload": {"trace": "jobs.psv"}})


def hour_long(*sizes):
    """Jobs that are all submitted at once."""
    times = "2025-03-03T08:00:00|2025-03-03T08:00:00|2025-03-03T09:00:00"
    rows = [
        f"{number}|COMPLETED|{times}|{nodes}|{cpus}" + f"|cpu={cpus},{more},node={nodes}" * 2
        for number, (nodes, cpus, more) in enumerate(sizes, 1)
    ]
    return "\n".join([HEADER, *rows, ""])


@pytest.mark.parametrize(
    ("start", "end", "columns", "cells"),
    [
        ("03-03T08:00", "03-03T13:00", "Elapsed|Suspended", "01:00:00|04:00:00"),
        ("03-03T08:00", "03-03T13:00", "Suspended", "04:00:00"),
        ("03-30T01:30", "03-30T03:30", "ElapsedRaw", "3600"),
        ("10-26T02:10", "10-26T02:10", "Elapsed", "01:00:00"),
        ("03-03T08:00", "03-03T09:00", "Elapsed", "01:00"),  # a spreadsheet cut off the seconds
    ],
)
def test_suspended_time_and_changes_of_the_clocks_are_no_run_time(start, end, columns, cells):
    times = f"2025-{start}:00|2025-{start}:00|2025-{end}:00"
    run = replay(f"JobID|Submit|Start|End|NCPUS|{columns}\n1|{times}|8|{cells}\n")
    assert finished_jobs(run)["1"]["run_time"] == 3600


def test_json_has_the_same_run_times_and_ids_as_text():
    time = {"submission": 1740988800, "start": 1740988800, "end": 1741006800, "suspended": 14400}
    common = {"time": time, "tres": {"allocated": [{"type": "cpu", "count": 8}]}}
    jobs = [{"job_id": 9, "array": {"job_id": 7, "task_id": 0}, **common}]
    jobs += [{"job_id": 5, "het": {"job_id": 4, "job_offset": 1}, **common}]
    ended = finished_jobs(replay(json.dumps({"jobs": jobs})))
    assert {name: job["run_time"] for name, job in ended.items()} == {"7_0": 3600, "4+1": 3600}


@pytest.mark.parametrize(
    "size",
    [
        (2, 64, "gres/gpu=3,mem=100G"),
        (2, 3, "mem=384034M"),
        (2, 64, "gres/gpu=8,mem=384034M"),
        (1, 31, "gres/gpu=3,mem=192017M"),
        (1, 32, "mem=187.52G"),
    ],
)
def test_a_job_that_really_ran_fits_the_listed_nodes(size):
    assert finished_jobs(replay(hour_long(size), TWO_NODES))["1"]["status"] == "completed"


def test_a_job_takes_as_many_listed_nodes_as_it_had():
    text = hour_long((2, 2, "mem=2G"), (1, 32, "mem=2G"))
    assert finished_jobs(replay(text, TWO_NODES))["2"]["started"] == 3600
    assert finished_jobs(replay(text))["2"]["started"] == 0


def test_a_listed_node_may_have_several_types_of_gpu():
    text = hour_long(
        *((1, 4, f"gres/gpu:{name}=1,gres/gpu=1") for name in ("a100", "1g.10gb", "a100"))
    )
    jobs = finished_jobs(replay(text, "m1|64|512000|gpu:a100:1(S:0),gpu:1g.10gb:7(S:1)\n"))
    assert [jobs[name]["started"] for name in "123"] == [0, 0, 3600]


def test_shards_are_parts_of_a_listed_gpu():
    text = hour_long((1, 4, "gres/shard=2"))
    run = replay(text, "s1|32|192017|gpu:a100:1(S:0),shard:a100:4(S:0)\n")
    assert finished_jobs(run)["1"]["gpu_seconds"] == 1800
    assert "shards of GPUs are left out" in replay(text).setup.workload.notes[0]


def test_gpus_that_no_job_names_are_noted():
    assert (
        "no job names any" in replay(hour_long((1, 4, "mem=8G")), TWO_NODES).setup.workload.notes[0]
    )


def test_headers_may_have_blanks_and_times_may_lack_their_date():
    text = (
        hour_long((1, 4, "gres/gpu=1"))
        .replace("AllocTRES", "Alloc Tres")
        .replace("JobID", "Job ID")
    )
    run = replay(text.replace("2025-03-03T", "").replace("ReqTRES", "Comment"), TWO_NODES)
    assert finished_jobs(run)["1"]["gpu_seconds"] == 3600


def test_mps_shares_are_parts_of_a_listed_gpu():
    run = replay(hour_long((1, 4, "gres/mps=25")), "s1|32|192017|gpu:a100:2(S:0),mps:200\n")
    assert finished_jobs(run)["1"]["gpu_seconds"] == 900
