"""A trace's demand is replayed whole, or the run says how much of it is not."""

import json
from pathlib import Path

import pytest

from emulator import Emulation
from tests.helpers import cli, finished_jobs
from tests.traces.samples import jobs, read, refusal, write

UNIX = 1_620_000_000
TIMES = {"submit": "came", "start": "began", "end": "ended", "cpus": "cores"}
SWF = (
    "; MaxProcs: 8\n"
    "1 0 -1 100 2 -1 -1 2 200 -1 1 1 1 -1 1 7 -1 -1\n"
    "2 0 -1 50 2 -1 -1 2 200 -1 1 1 1 -1 3 9 1 20\n"
)
SPOT = (
    "job_name,organization,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration,"
    "job_type\n1,3,A10,8,1,1,0,1000,HP\n2,4,A100,12,1,16,50,2000,Spot\n"
)
HELIOS = "job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration\n"


def replayed(text, cluster, **settings):
    params = {"cluster": cluster, "workload": {"trace": str(write(text))}, "trace": settings}
    return finished_jobs(Emulation(params))


def helios_row(name, gpus, cpus, nodes, start="08:00:00", end="09:00:00", duration=3600):
    times = ",".join(f"2020-06-09 {time}" for time in ("08:00:00", start, end))
    return f"{name},ann,lab,{gpus},{cpus},{nodes},COMPLETED,{times},{duration}\n"


def test_a_start_of_0_among_unix_times_means_never():
    rows = f"{UNIX},{UNIX + 10},{UNIX + 1010},20\n{UNIX + 100},0,{UNIX + 200},4\n"
    trace = read("came,began,ended,cores\n" + rows, columns=TIMES, time_unit="s")
    assert [(job["cpus"], job["duration"]) for job in trace.jobs()] == [(20, 1000)]
    assert trace.log.dropped == {"never started": 1}


def test_a_start_of_0_is_a_time_in_a_trace_that_counts_from_0():
    text = "came,began,ended,cores\n0,0,50,1\n"
    assert jobs(text, "duration", columns=TIMES, time_unit="s") == [(50,)]


def test_a_mapped_table_may_say_how_long_a_job_was_suspended():
    text = "came,began,ended,cores,paused\n0,0,500,1,400\n"
    columns = TIMES | {"suspended": "paused"}
    assert jobs(text, "duration", columns=columns, time_unit="s") == [(100,)]


def test_helios_takes_a_stated_duration_that_a_suspension_explains():
    assert jobs(HELIOS + helios_row("a", 1, 4, 1, duration=600), "duration") == [(600,)]


def test_unlike_tasks_of_a_pai_job_each_take_their_own_share():
    write(
        "a,worker,1.0,Terminated,110.0,500.0,600.0,29.0,100.0,V100\n"
        "a,ps,20.0,Terminated,110.0,500.0,600.0,29.0,,\n",
        "pai_task_table.csv",
    )
    trace = write("a,i1,u1,Terminated,100.0,500.0\n", "pai_job_table.csv")
    cluster = {"nodes": 2, "gpu": 8, "cpu": 96, "mem": 512}
    run = Emulation({"cluster": cluster, "workload": {"trace": str(trace)}})
    job = finished_jobs(run)["a"]
    assert (job["status"], job["gpu_seconds"]) == ("completed", 390)
    assert jobs(trace, "tasks", "cpus", "roles") == [(21, 126, "1:1:6:29|20:0:6:29")]


def test_roles_must_add_up_to_the_totals_beside_them():
    text = "id,submit,duration,gpus,roles\na,0,5,3,2:1:4:0|1:0:8:0\n"
    assert "gpus is 3, but roles adds up to 2" in refusal(text)
    assert jobs(text.replace("5,3,", "5,2,"), "gpus", "cpus") == [(2, 16)]


def test_a_helios_job_spans_the_nodes_that_it_had_however_its_totals_split():
    text = HELIOS + helios_row("wide", 3, 64, 2) + helios_row("next", 0, 1, 1)
    ended = replayed(text, {"nodes": 2, "gpu": 4, "cpu": 32})
    assert (ended["wide"]["status"], ended["next"]["started"]) == ("completed", 3600)


def test_totals_that_split_evenly_over_no_tasks_are_placed_apart():
    text = "came,took,gpus,cores\n0,10,1,48\n"
    columns = {"submit": "came", "duration": "took", "cpus": "cores"}
    cluster = {"nodes": 2, "gpu": 1, "cpu": 32}
    assert replayed(text, cluster, columns=columns, time_unit="s")["1"]["status"] == "completed"
    too_many = replayed(text.replace("48", "65"), cluster, columns=columns, time_unit="s")
    assert too_many["1"]["status"] == "rejected"


@pytest.mark.parametrize(("status", "start"), [(1, 120), (0, 120)])
def test_an_swf_job_follows_its_preceding_job_after_the_think_time(status, start):
    text = SWF.replace("-1 1 1 1 -1 1 7", f"-1 {status} 1 1 -1 1 7")
    assert replayed(text, {"infer": True})["2"]["started"] == start


def test_swf_has_a_queue_and_a_partition():
    assert jobs(SWF, "id", "queue", where="partition=9") == [("2", "3")]
    assert jobs(SWF, "tenant", tenant="queue") == [("1",), ("3",)]


def test_the_requests_of_a_spot_job_are_for_each_worker():
    found = jobs(SPOT, "gpus", "cpus", "tasks", "priority", "tenant")
    assert found == [(1, 8, 1, 1, "3"), (16, 192, 16, 0, "4")]


def test_the_spot_traces_nodes_are_a_node_list():
    write("gpu_model,gpu_capacity_num,cpu_num,node_name\nA10,1,128,0\nA100,8,128,1\n", "nodes.csv")
    report = json.loads(cli("trace", "inspect", "nodes.csv", "--json").stdout)
    assert (report["nodes"], report["gpus"]) == (2, 9)


def test_an_ignored_column_says_nothing_about_decimal_marks():
    text = "id\tsubmit\tgpus\tduration\tdevices\na\t0\t2\t12.345\t0,1\nb\t1\t1\t5\t3\n"
    assert jobs(text, "duration") == [(12.345,), (5,)]


def test_an_eligible_time_that_is_ages_away_is_refused():
    write("id,submit,gpus,duration,eligible\na,0,1,60,1700000000000\n", "jobs.csv")
    done = cli("run", "replay", "--set", "workload.trace=jobs.csv")
    assert done.returncode == 2 and "years" in done.stderr
    assert not Path("logs").exists()


def test_the_closing_lines_say_how_much_work_lay_in_dropped_rows():
    running = helios_row("running", 3, 0, 1).replace("2020-06-09 09:00:00", "")
    write(HELIOS + helios_row("done", 1, 0, 1) + running.replace("COMPLETED", "RUNNING"))
    done = cli("run", "replay", "--set", "workload.trace=trace.txt")
    closing = done.stdout.partition("Finished")[2]
    assert "the dropped rows (still running) hold 75.0% of the GPU time" in closing


def test_a_small_share_of_dropped_work_is_no_warning():
    running = helios_row("running", 1, 0, 1).replace("2020-06-09 09:00:00", "")
    assert read(HELIOS + helios_row("done", 64, 0, 8) + running).log.warnings == []


def test_a_window_says_how_much_work_crossed_its_start():
    text = "id,submit,gpus,duration\nearly,0,1,150\nfirst,100,1,150\nlast,250,1,5\n"
    (warning,) = read(text, start=100).log.warnings
    assert "earlier jobs hold 25.0% of the GPU time" in warning
