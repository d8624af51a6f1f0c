"""The traps of Slurm's accounting output."""

import json

import pytest

from tests.traces.samples import (
    SACCT_ROWS,
    SAMPLES,
    T,
    fixed_width,
    jobs,
    read,
    refusal,
    slurm_job,
)

RAN = {"Submit": f"{T}00:00", "Start": f"{T}00:10", "End": f"{T}01:10", "NCPUS": "4"}


def sacct(*rows, base=RAN):
    """Piped output, each row being the cells in which it differs from a job that ran for 60 s."""
    full = [{"JobID": str(number), **base, **row} for number, row in enumerate(rows, 1)]
    names = list(dict.fromkeys(name for row in full for name in row))
    lines = [names, *([row.get(name, "") for name in names] for row in full)]
    return "".join("|".join(line) + "\n" for line in lines)


def test_steps_are_no_jobs_but_array_tasks_are():
    names = ("7", "7.batch", "7.extern", "7.0", "7.ba+", "8_4", "8_4.0", "9+1", "8_[5-84]")
    trace = read(sacct(*({"JobID": name} for name in names)))
    assert [job["id"] for job in trace.jobs()] == ["7", "8_4", "9+1", "8_[5-84]"]
    assert trace.log.steps == 5


def test_a_step_with_no_id_or_a_cut_one_is_told_by_having_no_user():
    rows = ({"JobID": "123456789_1+", "User": user} for user in ("ann", ""))
    assert read(sacct(*rows)).log.steps == 1
    no_ids = "".join("|".join(row[1:]) + "\n" for row in SACCT_ROWS)
    assert (read(no_ids).log.steps, len(jobs(no_ids))) == (1, 2)


def test_jobs_that_did_not_run_to_an_end_are_dropped_each_for_its_reason():
    text = sacct(
        {"Start": "None", "State": "CANCELLED by 1300204"},
        {"Start": "Unknown", "End": "Unknown", "State": "PENDING"},
        {"End": "Unknown", "State": "CANCELLED+", "Elapsed": "00:00:17"},
        {"State": "RUNNING"},
        {"End": RAN["Start"]},
        {"NCPUS": "0"},
        {"Submit": "yesterday"},
        {"State": "CANCELLED by 1300204"},
    )
    assert read(text).log.dropped_lines == {
        "never started": [2, 3],
        "still running": [4, 5],
        "lasted no time": [6],
        "asks for neither a GPU nor a CPU": [7],
        "its submit time cannot be read": [8],
    }
    assert jobs(text, "id", "state") == [("8", "cancelled")]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ({"Elapsed": "1-02:03:04"}, 93784),
        ({"Elapsed": "02:03:04"}, 7384),
        ({"Elapsed": "03:04.500"}, 184.5),
        ({"ElapsedRaw": "77"}, 77),
    ],
)
def test_elapsed_serves_without_an_end(cells, seconds):
    base = {"submit": f"{T}00:00", "reqcpus": "2"}
    assert jobs(sacct(cells, base=base), "duration", "cpus") == [(seconds, 2)]


def test_time_limits_are_estimates():
    limits = ("1-00:00:00", "00:30:00", "Partition_Limit", "UNLIMITED")
    text = sacct(*({"Timelimit": limit} for limit in limits))
    assert jobs(text, "estimate") == [(86400,), (1800,), (None,), (None,)]
    assert jobs(sacct({"TimelimitRaw": "90"}), "estimate") == [(5400,)]


@pytest.mark.parametrize(
    ("cells", "gib"),
    [
        ({"ReqMem": "2048Mc"}, 8),
        ({"ReqMem": "62.50Gn", "NNodes": "2"}, 125),
        ({"ReqMem": "500G", "NNodes": "2"}, 500),
        ({"ReqMem": f"{2**31 + 3072}Mn"}, 12),
        ({"ReqMem": "2097152K", "ReqNodes": "0.00K"}, 2),
        ({"ReqMem": "1Gn", "AllocTRES": "cpu=4,mem=3G"}, 3),
        ({"ReqMem": "0?"}, None),
    ],
)
def test_memory_is_the_whole_jobs(cells, gib):
    assert jobs(sacct(cells), "mem") == [(gib,)]


@pytest.mark.parametrize(
    ("cells", "gpus", "types"),
    [
        ({"AllocTRES": "cpu=4,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G"}, 2, "a100"),
        ({"AllocTRES": "gres/gpu:a100=2,gres/gpu:t4=1"}, 3, "a100|t4"),
        ({"AllocTRES": "gres/gpu:a100=2,gres/gpu=2", "ReqTRES": "gres/gpu=2"}, 2, None),
        ({"AllocTRES": "cpu=4,gres/gpuutil=97"}, 0, None),
        ({"AllocTRES": "", "ReqTRES": "gres/gpu=3"}, 3, None),
        ({"ReqGRES": "gpu:4"}, 4, None),
        ({"ReqGRES": "gpu"}, 1, None),
        ({"ReqGRES": "gpu:2080ti:2", "NNodes": "3"}, 6, "2080ti"),
    ],
)
def test_gpus_come_from_tres_or_gres(cells, gpus, types):
    assert jobs(sacct(cells), "gpus", "gpu_types") == [(gpus, types)]


def test_a_job_has_its_eligible_time_priority_nodes_and_account():
    cells = {
        "Eligible": f"{T}00:07",
        "Priority": "900",
        "NNodes": "2",
        "Account": "lab",
        "User": "a",
    }
    fields = ("eligible", "priority", "max_nodes", "tenant", "recorded_start")
    assert jobs(sacct(cells), *fields) == [(7, 900, 2, "lab", 10)]
    assert jobs(sacct(cells), "tenant", tenant="user") == [("a",)]
    assert jobs(sacct({"QOS": "high"}), "tenant", columns={"tenant": "qos"}) == [("high",)]


@pytest.mark.parametrize("ending", ["", "|"], ids=["-P", "-p"])
def test_free_text_may_hold_pipes_and_line_ends(ending):
    base = {"JobName": "x", **RAN, "Constraints": "", "State": "COMPLETED", "SubmitLine": "srun"}
    rows = (
        {},
        {"JobName": "a|b|c"},
        {"JobName": "a|b", "Constraints": "x|y|z", "SubmitLine": "env | sort"},
        {"JobName": "two\n\nlines|"},
        {"SubmitLine": "if x\nthen y | z\nfi"},
        {},
    )
    text = sacct(
        *({**row, "SubmitLine": row.get("SubmitLine", "") + ending} for row in rows), base=base
    )
    text = text.replace("SubmitLine\n", f"SubmitLine{ending}\n")
    expected = [(str(number), 60, 4, "completed") for number in range(1, 7)]
    assert jobs(text, "id", "duration", "cpus", "state") == expected
    assert not read(text).log.dropped


def test_half_a_record_is_dropped_and_takes_no_other_with_it():
    header, first, second = sacct({"JobName": "x", "State": "FAILED"}, {}).splitlines(keepends=True)
    trace = read(header + first[:30] + "\n" + second + first[:30])
    assert [job["id"] for job in trace.jobs()] == ["2"]
    assert trace.log.dropped_lines == {"not a whole record": [2, 4]}


@pytest.mark.parametrize("shift", [0, 2, -2])
def test_fixed_width_cells_may_be_blank_cut_spaced_or_shifted(shift):
    names = ("JobID", "JobName", "Account", "NCPUS", "Submit", "Start", "End", "State")
    times = RAN["Submit"], RAN["Start"], RAN["End"]
    rows = [
        ("1", "my long n+", "lab", "8", *times, "CANCELLED+"),
        ("1.ba+", "batch", "", "8", *times, "CANCELLED"),
        ("2", "a b", "", "128", *times, "FAILED"),
    ]
    lines = fixed_width((12, 10, 10, 10, 19, 19, 19, 10), names, *rows).splitlines(keepends=True)
    shifted = [line[:7] + " " * (2 + shift) + line[9:] for line in lines[2:]]
    assert jobs("".join(lines[:2] + shifted), "id", "cpus", "tenant", "duration", "state") == [
        ("1", 8, "lab", 60, "cancelled"),
        ("2", 128, None, 60, "failed"),
    ]


def test_cut_tres_cells_are_warned_of():
    assert "GPUs may be missed" in read(sacct({"AllocTRES": "billing=4+"})).notes()[0]


def test_default_output_is_refused_with_the_missing_fields_and_the_command():
    names = ("JobID", "JobName", "Partition", "Account", "AllocCPUS", "State", "ExitCode")
    row = ("1", "x", "p", "lab", "4", "COMPLETED", "0:0")
    message = refusal(fixed_width((12, *[10] * 6), names, row))
    assert "lacks Submit, Start and End" in message
    assert "sacct -a -X -P" in message


def test_output_with_no_header_is_read_once_its_columns_are_named():
    header, _, body = SAMPLES["sacct"].partition("\n")
    assert "trace.header" in refusal(body)
    assert jobs(body, header=header.split("|")) == jobs(SAMPLES["sacct"])
    assert "8 values, but" in refusal(body, header="JobID,Submit")


def test_another_delimiter_and_unix_times_are_read():
    text = (
        'JobID,Submit,Start,End,AllocTRES\n1,1700000000,1700000005,1700000065,"cpu=2,gres/gpu=1"\n'
    )
    assert jobs(text, "recorded_start", "duration", "gpus", "cpus") == [(5, 60, 1, 2)]


def test_a_change_of_clocks_is_undone_by_the_zone_or_by_elapsed():
    spring = {"Submit": "2024-03-31T01:30:00", "Start": "2024-03-31T01:30:00"}
    text = sacct({**spring, "End": "2024-03-31T03:30:00"})
    assert jobs(text, "duration", time_zone="Europe/Paris") == [(3600,)]
    autumn = {"Start": "2024-10-27T02:50:00", "End": "2024-10-27T02:10:00", "Elapsed": "00:20:00"}
    assert jobs(sacct(autumn), "duration") == [(1200,)]


def test_json_has_wrapped_numbers_steps_and_an_end_of_0_while_running():
    done = slurm_job(1, 1700000000, 1700000030, 1700000090, 2, steps=[{}, {}])
    done["time"] |= {
        "limit": {"set": True, "infinite": False, "number": 30},
        "eligible": 1700000020,
    }
    done["priority"] = {"set": True, "infinite": False, "number": 55}
    old = slurm_job(2, 1700000000, 1700000000, 1700000009, 0, state={"current": "FAILED"})
    old["time"]["limit"] = 2**32 - 1
    text = json.dumps({"jobs": [done, old, slurm_job(3, 1700000000, 1700000000, 0, 1)]})
    assert jobs(text, "gpus", "estimate", "eligible", "priority", "state") == [
        (2, 1800, 20, 55, "completed"),
        (0, None, None, None, "failed"),
    ]
    log = read(text).log
    assert (log.steps, log.dropped) == (2, {"still running": 1})
