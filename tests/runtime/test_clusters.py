"""A cluster from a node list or from the trace."""

from pathlib import Path

import pytest

from emulator import Emulation, InputError
from emulator.runtime.setup import Setup, load_params
from tests.helpers import csv_rows, run, summary_of, without_wall_times
from tests.traces.samples import SAMPLES, write

SINFO = """cpu01|64|262144|(null)
gpu01|32|131072|gpu:a100:4(S:0-1)
gpu01|32|131072|gpu:a100:4(S:0-1)
gpu02|32|131072|gpu:a100:4(S:0-1),mps:400
old01|16+|1|gres/gpu:2(S:0,1)
"""
HISTORY = """id,submit,gpus,cpus,duration,recorded_start
a,0,2,8,100,0
b,0,1,24,50,50
c,0,3,4,10,100
"""


def setup(trace=SAMPLES["emulator-csv"], **cluster):
    overrides = {f"cluster.{key}": value for key, value in cluster.items()}
    return Setup.of(load_params("replay", {"workload.trace": write(trace), **overrides}))


def groups(*arguments, **cluster):
    found = setup(*arguments, **cluster).params.cluster.filled_groups()
    return [(each.nodes, each.gpu, each.cpu, each.mem, each.gpu_type) for each in found]


def notes(*arguments, **cluster):
    return " ".join(setup(*arguments, **cluster).about()["notes"])


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        # Only one of the two nodes with A100s has MPS, so they are unlike.
        (SINFO, [(1, 0, 64, 256, None), *[(1, 4, 32, 128, "a100")] * 2, (1, 2, 16, None, None)]),
        ("NODELIST|CPUS|MEMORY|GRES\r\nn1|8|1024|gpu:1\r\n", [(1, 1, 8, 1, None)]),
        (
            "sn,cpu_milli,memory_mib,gpu,model\na,32000,2048,0,\nb,96000,4096,8,G2\n",
            [(1, 0, 32, 2, None), (1, 8, 96, 4, "G2")],
        ),
        (
            f"{'a' * 24},CPU,96,512,0\n{'b' * 24},T4,96,512,2\n",
            [(1, 0, 96, 512, None), (1, 2, 96, 512, "T4")],
        ),
        (
            "machineId,number of GPUs,single GPU mem\nm1,8,24GB\nm2,8,24GB\n",
            [(2, 8, None, None, None)],
        ),
        ("date,vcA,vcB,total\n2020-04-01,0,8,8\n2020-04-02,16,8,24\n", [(3, 8, None, None, None)]),
        ("nodes;gpu;cpu;gpu_type\n5;4;48;H100\n", [(5, 4, 48, None, "H100")]),
    ],
    ids=["sinfo", "sinfo with header", "Alibaba 2023", "PAI", "Philly", "Helios", "own"],
)
def test_a_node_list_replaces_the_nodes_of_the_params(listed, expected):
    assert groups(node_list=write(listed, "nodes")) == expected


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        ("id,submit\n1,2\n", "sinfo -N -h -o"),
        ("n[01-04]|8|1024|(null)\n", "line 1: 'n\\[01-04]' stands for several nodes"),
        ("n1|8|1024|gpu:1\nn1|9|1024|gpu:1\n", "line 2: node 'n1' is listed before"),
        ("name,gpu\na,-1\n", "line 2: gpu '-1' is negative"),
        ("nodes,gpu\n2000000,1\n", "over 1,000,000 nodes"),
        ("name,gpu\n", "no nodes"),
        ("name,gpu\na,8\nb,\n", "line 3: gpu is missing"),
        ("n1|N/A|1024|(null)\nn2|8|1024|(null)\n", "line 1: cpus 'N/A' is not a number"),
    ],
)
def test_a_bad_node_list_is_refused(listed, cause):
    with pytest.raises(InputError, match=cause):
        setup(node_list=write(listed, "nodes"))


def test_inference_takes_the_recorded_peak_and_says_so():
    assert groups(HISTORY, infer=True) == [(1, 3, 32, None, None)]
    assert "peak use, 3 GPUs and 32 cores, and assumed to be one pool" in notes(HISTORY, infer=True)


def test_inference_counts_nodes_when_their_size_is_known():
    assert groups(HISTORY, infer=True, cpu=12) == [(3, 8, 12, None, None)]


def test_without_history_inference_takes_the_stated_size_or_the_peak_demand():
    assert groups(SAMPLES["batsim"], infer=True) == [(1, 0, 4, None, None)]
    assert "if no job waited, 3 GPUs" in notes(infer=True)


def test_a_partly_used_gpu_counts_whole():
    rows = "".join(f"{name},0,0.6,1,10,0\n" for name in "abcde")
    assert groups(HISTORY.split("\n")[0] + "\n" + rows, infer=True)[0][1] == 5


def test_inference_is_of_the_load_as_recorded():
    trace = write("id,submit,cpus,duration\na,0,4,10\nb,10,4,10\n")
    overrides = {"workload.trace": trace, "cluster.infer": True, "trace.load": 2}
    assert run("replay", overrides).summary["avg_wait"] == 2.5


@pytest.mark.parametrize("cluster", [{"cluster.infer": True}, {"cluster.node_list": "nodes"}])
def test_the_resolved_params_repeat_the_run(cluster):
    write(SINFO, "nodes")
    overrides = {"workload.trace": write(SAMPLES["sacct"]), "trace.start": "0s", **cluster}
    first = run("replay", overrides).folder
    second = run(first / "params.toml").folder
    assert without_wall_times(summary_of(first)) == without_wall_times(summary_of(second))
    assert csv_rows(first / "jobs.csv") == csv_rows(second / "jobs.csv")


def test_a_cluster_that_does_not_limit_what_jobs_ask_for_is_pointed_out():
    assert "cluster.infer=true" in notes(SAMPLES["swf"])
    assert notes() == ""


def test_trace_settings_without_a_trace_are_pointed_out():
    assert "no effect" in Setup.of(load_params("demo", {"trace.load": 2})).about()["notes"][0]


def test_gpu_types_of_a_foreign_trace_bind_only_on_typed_nodes():
    trace = SAMPLES["sacct"].replace("gres/gpu=2", "gres/gpu:V100=2")
    assert "ignored gpu_types" in notes(trace)
    overrides = {"workload.trace": "trace.txt", "cluster.node_list": write(SINFO, "nodes")}
    rows = csv_rows(run("replay", overrides).folder / "jobs.csv")
    assert [row["reason"] for row in rows] == ["no node has GPUs of type v100", ""]


def test_a_run_of_centuries_is_refused_as_a_wrong_unit():
    with pytest.raises(InputError, match="span 142 years; if times are not in s"):
        setup(SAMPLES["tiresias"].replace(",100,", ",4472936000,"))


def test_a_point_that_may_mark_thousands_in_a_node_list_gets_a_note():
    Path("nodes.csv").write_text("name;gpu;mem\na;8;32.000\n")
    notes = Emulation("demo", {"cluster.node_list": "nodes.csv"}).setup.about()["notes"]
    assert "nodes.csv: the point in 32.000 is read as a decimal mark, not as thousands" in notes
