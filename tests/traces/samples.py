"""A small file of every format, written for these tests, and ways to read one."""

import json
from pathlib import Path

import pytest

from emulator import InputError
from emulator.runtime.setup import load_params
from emulator.traces.trace import open_trace


def write(text, name="trace.txt"):
    path = Path(name)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read(text, **settings):
    params = load_params({"trace": settings})
    trace = open_trace(text if isinstance(text, Path) else write(text), params)
    log = trace.log
    assert log.rows == len(log.entries) + log.steps + log.dropped.total()
    return trace


def jobs(text, *fields, **settings):
    """Whole specs, or tuples of some of their fields."""
    specs = list(read(text, **settings).jobs())
    return [tuple(map(spec.get, fields)) for spec in specs] if fields else specs


def refusal(text, **settings):
    with pytest.raises(InputError) as raised:
        read(text, **settings).check()
    return str(raised.value)


def philly_job(name, submitted, *attempts):
    return {
        "jobid": name,
        "vc": "lab",
        "user": "ann",
        "status": "Pass",
        "submitted_time": f"2017-10-07 {submitted}",
        "attempts": [
            {
                "start_time": start and f"2017-10-07 {start}",
                "end_time": f"2017-10-07 {end}" if end and end != "None" else end,
                "detail": [{"ip": "m1", "gpus": [f"gpu{n}" for n in range(k)]} for k in servers],
            }
            for start, end, servers in attempts
        ],
    }


def slurm_job(name, submission, start, end, gpus, **more):
    tres = [{"type": "cpu", "name": "", "count": 4}, {"type": "gres", "name": "gpu", "count": gpus}]
    return {
        "job_id": name,
        "account": "lab",
        "user": "ann",
        "state": {"current": ["COMPLETED"]},
        "time": {"submission": submission, "start": start, "end": end},
        "tres": {"allocated": tres, "requested": tres},
        **more,
    }


def fixed_width(widths, *rows):
    """As sacct pads it: the first column to the left, the others to the right."""
    ruler = ["-" * width for width in widths]
    return "".join(
        row[0].ljust(widths[0])
        + "".join(" " + cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
        + " \n"
        for row in (rows[0], ruler, *rows[1:])
    )


def swf_row(name, submit, wait, run, given, asked=-1, estimate=-1, memory=-1, status=1):
    fields = (name, submit, wait, run, given, -1, -1, asked, estimate, memory, status, 7)
    return " ".join(map(str, (*fields, 1, -1, 2, -1, -1, -1))) + "\n"


T = "2024-03-01T10:"
SACCT_ROWS = (
    ("JobID", "User", "Submit", "Start", "End", "NCPUS", "AllocTRES", "State"),
    ("1", "ann", f"{T}00:00", f"{T}00:05", f"{T}01:45", "4", "cpu=4,gres/gpu=2", "COMPLETED"),
    ("1.batch", "", f"{T}00:05", f"{T}00:05", f"{T}01:45", "4", "cpu=4,gres/gpu=2", "COMPLETED"),
    ("2", "bob", f"{T}01:00", f"{T}01:00", f"{T}01:30", "4", "cpu=4,gres/gpu=1", "FAILED"),
)
D = "2020-06-09 18:"
PAI_TASKS = (
    "a,worker,2.0,Terminated,5.0,105.0,400.0,8.0,100.0,T4\n"
    "b,tf,1.0,Failed,60.0,90.0,600.0,4.0,100.0,T4\n"
)

# Each holds two jobs: one of size 2 for 100 s at time 0, and one of size 1 for 30 s at time 60.
SAMPLES = {
    "emulator-csv": "id,submit,gpus,duration\na,0,2,100\nb,60,1,30\n",
    "philly-csv": f"timestamp,duration,num_gpus,cluster\n{D}01:00,30.0,1,x\n{D}00:00,100.0,2,y\n",
    "philly-lumos": ",submit_time,run_time,gpu_num\n0,1507000000,100,2\n1,1507000060,30,1\n",
    "philly-rfold": "#job id,arrival time (sec),topology,size,duration (sec)\n"
    "0,0.0,CLOS,2,100.0\n1,60.0,CLOS,1,30.0\n",
    "philly-elasticflow": "job_id,submit_time,ddl,num_gpu,duration\n0,0,999,2,100\n1,60,999,1,30\n",
    "philly-json": json.dumps(
        [
            philly_job("a", "01:00:00", ("01:00:05", "01:01:45", [2])),
            philly_job("b", "01:01:00", ("01:01:00", "01:01:30", [1])),
        ],
        indent=1,
    ),
    "helios": "job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time\n"
    f"1,ann,x,2,8,1,COMPLETED,{D}00:00,{D}00:05,{D}01:45\n"
    f"2,bob,y,1,4,1,FAILED,{D}01:00,{D}01:00,{D}01:30\n",
    "acme": "job_id,user,node_num,gpu_num,cpu_num,type,state,submit_time,start_time,"
    "end_time,duration\n"
    f"a,ann,1,2,8,Other,FAILED,{D}00:00+08:00,{D}00:05+08:00,{D}01:45+08:00,105\n"
    f"b,ann,1,1,8,Other,FAILED,2020-06-09 10:01:00+00:00,{D}01:00+08:00,{D}01:30+08:00,30\n",
    "alibaba-2020": "a,i1,ann,Terminated,0.0,105.0\nb,i2,bob,Failed,60.0,90.0\n",
    "alibaba-2020-extract": "job_id,num_inst,submit_time,num_cpu,num_gpu,duration\n"
    "1,4.0,0,6.0,0.5,100\n2,1.0,60,6.0,1.0,30\n",
    "alibaba-2023": "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,"
    "creation_time,deletion_time,scheduled_time\n"
    "a,4000,2048,2,1000,,LS,Running,0,105,5\nb,4000,2048,1,1000,,BE,Failed,60,90,60\n",
    "alibaba-2025": "instance_sn,app_name,cpu_request,gpu_request,memory_request,creation_time,"
    "scheduled_time,deletion_time\na,x,8,2,40.0,0.0,5.0,105.0\nb,x,8,1,40.0,60.0,60.0,90.0\n",
    "tiresias": "job_id,num_gpu,submit_time,iterations,model_name,duration,interval\n"
    "0,2,0,606,vgg19,100,60\n1,1,60,133,vgg11,30,23\n",
    "swf": "; MaxProcs: 4\n" + swf_row(1, 0, 5, 100, 2) + swf_row(2, 60, 0, 30, 1),
    "batsim": json.dumps(
        {
            "nb_res": 4,
            "jobs": [
                {"id": "late", "subtime": 60, "res": 1, "walltime": 500, "profile": "Short"},
                {"id": 1, "subtime": 0, "res": 2, "walltime": 500, "profile": "long"},
            ],
            "profiles": {
                "long": {"type": "delay", "delay": 100},
                "Short": {"type": "DelayProfile", "delay": 30},
            },
        },
        indent=1,
    ),
    "sacct": "".join("|".join(row) + "\n" for row in SACCT_ROWS),
    "sacct fixed-width": fixed_width((12, 9, 19, 19, 19, 10, 30, 10), *SACCT_ROWS),
    "sacct xdmod": "".join(
        f"{n}|{n}|c|p|q|lab|g|1|ann|2|{submit}|{submit}|{start}|{end}|{elapsed}|0:0|{state}|1|{cpus}"
        f"|{cpus}|1Gn||{tres}|01:00:00|n1|name\n"
        for (n, _, submit, start, end, cpus, tres, state), elapsed in zip(
            SACCT_ROWS[1:], ("00:01:40", "00:01:40", "00:00:30"), strict=True
        )
    ),
    "sacct-json": json.dumps(
        {
            "meta": {"command": ["sacct"]},
            "jobs": [
                slurm_job(1, 1700000000, 1700000005, 1700000105, 2),
                slurm_job(2, 1700000060, 1700000060, 1700000090, 1),
            ],
        },
        indent=1,
    ),
}
TWO_JOBS = [(0, 2, 100), (60, 1, 30)]


def sizes(text, **settings):
    """The submit time, size and duration of each job."""
    write(PAI_TASKS, "pai_task_table.csv")
    return [(j["submit"], j["gpus"] or j["cpus"], j["duration"]) for j in jobs(text, **settings)]
