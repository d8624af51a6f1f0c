"""`emulator trace`."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from emulator import InputError
from emulator.cli.main import build_app
from emulator.runtime.inputs import open_workload
from emulator.runtime.setup import load_params
from tests.helpers import cli
from tests.traces.samples import SAMPLES, jobs, sizes, write


def trace(*arguments):
    result = CliRunner().invoke(build_app("trace"), ["trace", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_inspect_gives_the_totals_as_json():
    write(SAMPLES["sacct"] + "3|cy|2024-03-01T10:02:00|None|None|0||CANCELLED\n")
    report = json.loads(trace("inspect", "trace.txt", "--json"))
    expected = {
        "version": 1,
        "format": "sacct",
        "rows": 4,
        "jobs": 2,
        "steps": 1,
        "dropped": {"never started": 1},
        "dropped_lines": {"never started": [5]},
        "gpu_seconds": 230,
        "cpu_seconds": 520,
        "peak": {"gpus": 3, "cpus": 8},
        "span": 105,
        "start_date": "2024-03-01T10:00:00",
        "tenants": {"ann": 1, "bob": 1},
    }
    assert {key: report[key] for key in expected} == expected
    text = trace("inspect", "trace.txt")
    assert "4 = 2 jobs + 1 step + 1 dropped" in text
    assert "1 never started (line 5)" in text


def test_inspect_takes_a_mapping_and_filters_as_flags():
    write("t,n,d\n0,1,5000\n9,2,1000\n20,4,1000\n")
    flags = ["--columns", "submit=t,gpus=n,duration=d", "--time-unit", "ms", "--json"]
    conditions = ["--where", "gpus>1", "--where", "gpus<4"]
    report = json.loads(trace("inspect", "trace.txt", *flags, *conditions))
    assert (report["jobs"], report["gpu_seconds"], report["time_unit"]) == (1, 2, "ms")


def test_inspect_describes_a_node_list():
    write("a|8|2048|gpu:t4:2\nb|8|2048|gpu:t4:2\n")
    assert "2 nodes of 2 t4 GPUs, 8 cores, 2 GiB" in trace("inspect", "trace.txt")


def test_a_file_that_cannot_be_replayed_ends_with_status_2_and_one_message():
    write("JobID|JobName|AllocCPUS|State\n1|x|4|COMPLETED\n")
    done = cli("trace", "convert", "trace.txt", "out.csv")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("name", SAMPLES)
def test_convert_loses_nothing(name):
    sizes(SAMPLES[name])
    trace("convert", "trace.txt", "out.csv.gz")
    assert jobs(Path("out.csv.gz")) == jobs(SAMPLES[name])


def test_anonymising_leaves_no_name_and_keeps_the_structure():
    write(
        "id,submit,gpus,duration,tenant,user,partition,after\n"
        "secret,0,1,5,acme,ann,hidden,\nplan,1,1,5,acme,bob,hidden,secret\n"
    )
    assert trace("convert", "trace.txt", "--anonymise") == (
        "id,submit,gpus,duration,tenant,user,partition,after\n"
        "j1,0,1,5,t1,u1,p1,\nj2,1,1,5,t1,u2,p1,j1\n"
    )


def test_an_existing_file_is_never_overwritten():
    write(SAMPLES["swf"])
    with pytest.raises(InputError, match="exists"):
        trace("convert", "trace.txt", "--out", "trace.txt")
    assert Path("trace.txt").read_text() == SAMPLES["swf"]


@pytest.mark.parametrize(
    "params", ["demo", "optimus", "dl2", "pollux", "deepboot", "redundancy", "metanet"]
)
def test_a_generated_trace_reads_back_as_the_workload(params):
    trace("generate", params, "out.csv", "--set", "workload.jobs=20")
    drawn = open_workload(load_params(params, {"workload.jobs": 20}))
    stored = open_workload(load_params(params, {"workload.trace": "out.csv"}))
    assert stored.count == drawn.count
    for again, spec in zip(stored.jobs(), drawn.jobs(), strict=False):
        assert again | spec == again  # a reader may spell out a default
    assert json.loads(trace("inspect", "out.csv", "--json"))["jobs"] == drawn.count
