"""The traps of each public format, other than Slurm's."""

import json
from pathlib import Path

import pytest

from tests.traces.samples import (
    SAMPLES,
    D,
    jobs,
    philly_job,
    read,
    refusal,
    swf_row,
    write,
)


def header(name):
    return SAMPLES[name].split("\n")[0] + "\n"


def test_phillys_attempts_are_summed_unless_the_last_is_asked_for():
    job = philly_job(
        "a", "01:00:00", ("01:00:10", "01:00:30", [8]), ("01:01:00", "01:02:00", [8, 4])
    )
    fields = ("gpus", "duration", "recorded_start", "tenant")
    assert jobs(json.dumps([job]), *fields) == [(12, 80, 10, "lab")]
    assert jobs(json.dumps([job]), *fields, attempts="last") == [(12, 60, 60, "lab")]


def test_philly_jobs_that_never_ran_or_still_run_are_dropped():
    listed = [
        philly_job("none", "01:00:00"),
        philly_job("unstarted", "01:00:00", (None, "None", [])),
        philly_job("open", "01:00:00", ("01:00:00", "01:00:05", [1]), ("01:01:00", "None", [1])),
        philly_job("lost", "01:00:00", ("01:00:00", None, [1]), ("01:01:00", "01:01:07", [1])),
    ]
    trace = read("[" + ",\n".join(map(json.dumps, listed)) + "]")
    assert trace.log.dropped_lines == {"never started": [1, 2], "still running": [3]}
    assert [(job["id"], job["duration"]) for job in trace.jobs()] == [("lost", 7)]


def test_polluxs_philly_file_is_sorted_and_its_cluster_is_the_tenant():
    assert jobs(SAMPLES["philly-csv"], "id", "submit", "tenant") == [("2", 0, "y"), ("1", 60, "x")]


def test_rows_of_no_time_or_no_demand_are_dropped_with_their_lines():
    rows = "0,0,C,1,0.0\n1,0,C,0,5\n2,0,C,1,5\n" + "3,0,C,1,0\n" * 6 + "4,0,C"
    log = read(header("philly-rfold") + rows).log
    assert log.reasons() == [
        "7 lasted no time (lines 2, 5, 6, 7, 8, ...)",
        "1 asks for neither a GPU nor a CPU (line 3)",
        "1 not a whole record (line 11)",
    ]


def test_repeated_ids_are_kept_under_distinct_ones():
    rows = "".join(f"{name},0,9,1,5\n" for name in ("a", "a", "a#2", "a"))
    trace = read(header("philly-elasticflow") + rows)
    assert [job["id"] for job in trace.jobs()] == ["a", "a#3", "a#2", "a#4"]
    assert trace.log.repeated_ids == 2


def test_files_joined_with_their_headers_are_read():
    log = read(SAMPLES["helios"] + "\ufeff" + SAMPLES["helios"] + SAMPLES["helios"]).log
    assert (len(log.entries), log.dropped_lines) == (6, {"repeats the header": [4, 7]})


def test_helios_keeps_failed_and_cpu_only_jobs_and_drops_running_ones():
    rows = (
        f"3,ann,z,0,6,1,CANCELLED,{D}02:00,{D}02:00,{D}02:09\n"
        f"4,ann,z,1,6,1,RUNNING,{D}02:00,{D}02:00,{D}02:09\n"
        f"5,ann,z,1,6,1,FAILED,{D}02:00,{D}02:09,{D}02:00\n"
    )
    assert jobs(SAMPLES["helios"] + rows, "gpus", "cpus", "tenant", "recorded_start") == [
        (2, 8, "x", 5),
        (1, 4, "y", 60),
        (0, 6, "z", 120),
    ]


def test_kalos_gives_memory_by_the_pod_and_a_duration_that_includes_the_wait():
    text = (
        "job_id,user,node_num,gpu_num,cpu_num,mem_per_pod_GB,type,submit_time,start_time,end_time,"
        f"duration\ndlc,u,2,16,240,1000,Other,{D}00:00+00:00,{D}00:10+00:00,{D}00:18+00:00,18\n"
    )
    assert jobs(text, "duration", "mem", "max_nodes") == [(8, 2000, 2)]


PAI_JOBS = "".join(
    f"{name},i,ann,{state},100.0,\n"
    for name, state in zip(
        "abcdef", ["Terminated"] * 3 + ["Running", "Waiting", "Failed"], strict=True
    )
)
PAI_TASKS = """a,worker,4.0,Terminated,110.0,200.0,400.0,2.0,50.0,V100
a,ps,1.0,Terminated,105.0,210.0,600.0,8.0,,MISC
b,etl,3.0,Terminated,100.0,150.0,50.0,1.0,,
c,worker,1.0,Terminated,100.0,,100.0,1.0,100.0,T4
d,worker,1.0,Running,100.0,,100.0,1.0,100.0,T4
f,worker,1.0,Failed,,,100.0,1.0,100.0,
stray,worker,1.0,Failed,1.0,2.0,100.0,1.0,100.0,T4
"""


@pytest.mark.parametrize("given", ["pai_job_table.csv", "pai_task_table.csv"])
def test_pais_tables_are_joined_and_its_percentages_are_per_instance(given):
    write(PAI_JOBS, "pai_job_table.csv")
    write(PAI_TASKS, "pai_task_table.csv")
    fields = ("id", "gpus", "cpus", "mem", "tasks", "gpu_types", "recorded_start", "duration")
    assert jobs(Path(given), *fields) == [
        ("a", 2, 22, 16, 5, "V100", 105, 105),
        ("b", 0, 1.5, 3, 3, None, 100, 50),
    ]
    log = read(Path(given)).log
    assert (log.steps, log.dropped["still running"], log.dropped["never started"]) == (6, 2, 2)


def test_pais_job_table_alone_asks_for_the_task_table():
    assert "task table is needed too" in refusal(PAI_JOBS)
    write(PAI_TASKS, "elsewhere.csv")
    assert len(jobs(PAI_JOBS, tasks="elsewhere.csv")) == 2


def test_pais_extract_counts_whole_gpus_and_keeps_cpu_only_rows():
    text = SAMPLES["alibaba-2020-extract"] + "3,2.0,70,6.0,0.0,5\n"
    assert jobs(text, "gpus", "cpus", "tasks") == [(2, 24, 4), (1, 6, 1), (0, 12, 2)]


def test_pods_may_want_part_of_a_gpu_or_none_and_run_on_one_node():
    rows = (
        "a,6000,12288,1,460,V100M16|V100M32,LS,Running,10,500,20\n"
        "b,500,512,0,0,,BE,Succeeded,10,50,10\n"
        "c,6000,12288,1,1000,,LS,Pending,10,500,\n"
    )
    trace = read(header("alibaba-2023") + rows)
    fields = ("gpus", "cpus", "mem", "gpu_types", "max_nodes", "duration")
    assert [tuple(map(job.get, fields)) for job in trace.jobs()] == [
        (0.46, 6, 12, "V100M16|V100M32", 1, 480),
        (0, 0.5, 0.5, None, 1, 40),
    ]
    assert trace.log.dropped == {"never started": 1}


def test_a_pod_list_with_no_times_is_refused_with_the_missing_columns():
    message = refusal("name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1,1,1,1000\n")
    assert "lacks creation_time, deletion_time, scheduled_time" in message


def test_a_blank_time_of_an_inference_instance_lies_outside_the_window():
    times = {"all": ",,", "old": ",,600", "new": "100,100,", "in": "900,900,1000", "not": "1,,9"}
    text = header("alibaba-2025") + "".join(f"{n},x,8,1,40,{t}\n" for n, t in times.items())
    assert jobs(text, "id", "submit", "duration") == [
        ("all", 0, 1000),
        ("old", 0, 600),
        ("new", 100, 900),
        ("in", 900, 100),
    ]
    assert read(text).log.dropped == {"never started": 1}
    assert "cut 3 jobs to the time that the trace covers" in read(text).notes()[1]


def test_minus_one_in_swf_is_unknown_anywhere():
    text = "; MaxJobs: 99\n; MaxProcs: 128\n" + "".join(
        [
            swf_row(1, 0, -1, 10, 4, status=-1),
            swf_row(5, 1, 2.5, 20.5, -1, asked=8, estimate=15, memory=2**20, status=0),
            swf_row(6, 2, 0, -1, 4),
            swf_row(7, 2, 9, -1, 4, status=5),
            swf_row(8, 2, 0, 0, 4),
            swf_row(9, 2, 0, 5, -1),
            swf_row(9, 2, 0, 5, 1, status=2),
            "10 3 0 5",
        ]
    )
    fields = ("id", "cpus", "duration", "recorded_start", "estimate", "mem", "tenant")
    assert jobs(text, *fields) == [
        ("1", 4, 10, None, None, None, "7"),
        ("5", 8, 20.5, 3.5, 15, 8, "7"),
    ]
    log = read(text).log
    assert (log.capacity, log.steps, len(log.dropped)) == ({"cpu": 128}, 1, 5)


def test_swf_with_further_fields_has_unix_times_and_memory_in_bytes():
    rows = (swf_row(n, 1356996147 + n, 0, 9, 4, memory=2**33).strip() for n in (0, 7))
    text = "".join(f"{row} {{1,1}} q_1d 1:ppn=4\n" for row in rows)
    assert jobs(text, "submit", "mem") == [(0, 8), (7, 8)]


def test_swf_may_have_a_very_long_header():
    assert len(jobs("; Note: words\n" * 300 + SAMPLES["swf"])) == 2


def test_a_known_format_keeps_its_unit_and_doubts_it_when_jobs_last_years():
    muri = header("tiresias") + "0,1,0,5,dqn,2868294000,1\n1,8,1500,5,dqn,4472936000,1\n"
    assert jobs(muri, "submit") == [(0,), (1500,)]
    assert "implausible" in read(muri).notes()[0]
    assert jobs(muri, "submit", "duration", time_unit="ms") == [(0, 2868294), (1.5, 4472936)]
    assert read(SAMPLES["tiresias"]).notes() == []


def test_chronus_has_users_and_rows_with_no_gpu():
    text = "user," + header("tiresias") + "ann,0,1,9,5,m,7,1\nbob,1,0,3,5,m,7,1\ncy,2,2,1,5,m,7,1\n"
    assert jobs(text, "tenant", "submit") == [("cy", 1), ("ann", 9)]


def test_batsims_walltime_is_an_estimate_and_only_a_delay_has_a_duration():
    workload = json.loads(SAMPLES["batsim"])
    workload["jobs"] += [{"id": n, "subtime": 0, "res": 1, "profile": n} for n in ("mpi", "lost")]
    workload["profiles"]["mpi"] = {"type": "parallel_homogeneous", "cpu": 1e7, "com": 0}
    text = json.dumps(workload)
    assert jobs(text, "id", "duration", "estimate") == [("1", 100, 500), ("late", 30, 500)]
    assert len(read(text).log.dropped) == 2


MAPPED = "name,arrived,secs,cards,team\na,2000,90,2,x\nb,500,30,1,y\n"
COLUMNS = {"id": "name", "submit": "Arrived", "duration": "secs", "gpus": 4, "tenant": "team"}


def test_any_table_is_read_through_a_mapping_and_its_units():
    assert jobs(
        MAPPED,
        "id",
        "submit",
        "duration",
        "gpus",
        columns=COLUMNS,
        time_unit="ms",
        duration_unit="min",
    ) == [("b", 0.5, 1800, 1), ("a", 2, 5400, 2)]


def test_the_unit_of_an_unknown_format_is_asked_for():
    assert "trace.time_unit" in refusal(MAPPED, columns=COLUMNS)


@pytest.mark.parametrize("delimiter", [",", ";", "|", "\t", "   "])
def test_a_file_with_no_header_is_mapped_by_numbers_or_given_names(delimiter):
    text = "My jobs\n" + "0,2,100\n60,1,30\n".replace(",", delimiter)
    for settings in ({"columns": "submit=1,gpus=2,duration=3"}, {"header": "submit,gpus,duration"}):
        found = jobs(text, "submit", "gpus", "duration", time_unit="s", **settings)
        assert found == [(0, 2, 100), (60, 1, 30)]


def test_dates_and_clock_times_need_no_unit():
    text = f"in,took,cores\n{D}00:00,1-00:00:30,4\n"
    assert jobs(text, "duration", columns="submit=in,duration=took,cpus=cores") == [(86430,)]


def test_a_mapping_may_change_one_field_of_a_known_format():
    assert jobs(SAMPLES["helios"], "tenant", columns={"tenant": "user"}) == [("ann",), ("bob",)]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({**COLUMNS, "submit": "arived"}, 'did you mean "arrived"'),
        ({**COLUMNS, "gpus": 9}, "it has 5"),
        ({**COLUMNS, "gpu": 4}, 'did you mean "gpus"'),
        ({"submit": "arrived", "gpus": "cards"}, "should name duration"),
        ({"submit": "arrived", "duration": "secs"}, "should name gpus or cpus"),
    ],
)
def test_a_wrong_mapping_is_refused(columns, cause):
    assert cause in refusal(MAPPED, columns=columns, time_unit="s")


def test_a_bad_value_in_a_public_format_costs_only_its_row():
    rows = "2,1,9,5,m,-7,1\n3,x,9,5,m,7,1\n4,1,inf,5,m,7,1\n5,1,9,5,m,7,1,1\n"
    assert read(SAMPLES["tiresias"] + rows).log.dropped_lines == {
        "duration is negative": [4],
        "num_gpu is not a number": [5],
        "submit_time is not finite": [6],
        "has too many fields": [7],
    }


def test_pais_header_file_gives_the_order_of_columns():
    write("a,w,1.0,Terminated,100.0,150.0,100.0,50.0,8.0,T4\n", "pai_task_table.csv")
    names = "job_name,task_name,inst_num,status,start_time,end_time"
    write(f"{names},plan_cpu,plan_gpu,plan_mem,gpu_type\n", "pai_task_table.header")
    assert jobs(PAI_JOBS, "gpus", "mem") == [(0.5, 8)]
