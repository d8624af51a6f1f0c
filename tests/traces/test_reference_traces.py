"""Real files of each format, against totals that were worked out apart from this code."""

import pytest

from emulator import Emulation
from emulator.analysis.trace_inspection import trace_report
from emulator.runtime.node_lists import read_node_list
from tests.helpers import csv_rows
from tests.traces.samples import read, refusal

SETTINGS = {
    "muri_trace1_ms.csv": {"time_unit": "ms"},
    "venus_2vc_sept_fleetsim.csv": {
        "columns": "submit=submit_time,duration=duration_s,gpus=num_chips",
        "time_unit": "us",
        "duration_unit": "s",
    },
}
NODES = "traces/alibaba-gpu-2023/openb_node_list_all_node.csv"


def test_every_file_has_its_known_totals_or_is_refused(data):
    facts = [fact for fact in csv_rows(data / "traces/facts.csv") if fact["jobs"]]
    assert len(facts) > 20
    for fact in facts:
        path = data / "traces" / fact["file"]
        if fact["jobs"] == "0":
            assert ("lacks" if "refuse" in fact["note"] else "no jobs to replay") in refusal(path)
            continue
        report = trace_report(read(path, **SETTINGS.get(path.name, {})))
        for key in ("jobs", "gpu_seconds", "cpu_seconds"):
            if fact[key]:
                assert report[key] == pytest.approx(float(fact[key]), abs=0.01), path


def test_alibabas_node_list_has_its_known_size(data):
    nodes = read_node_list(data / NODES)
    assert (nodes.machines.total(), nodes.total("gpu")) == (1523, 6212)


def test_recorded_gives_a_real_clusters_waits_exactly(data):
    overrides = {
        "workload.trace": data / "traces/sacct/xdmod_phillips_noheader.psv",
        "cluster.infer": True,
        "scheduler.policy": "recorded",
    }
    run = Emulation("replay", overrides)
    summary = run.finish()
    assert summary["completed"] == 4024
    assert all(job["started"] == job["recorded_start"] for job in run.records.jobs)
    assert summary["avg_wait"] == summary["recorded"]["avg_wait"] > 3600


@pytest.mark.parametrize("policy", ["fifo", "backfill"])
@pytest.mark.parametrize(
    "trace", ["swf/NASA-iPSC-1993-3.1-cln.swf", "alibaba-gpu-2023/openb_pod_list_default.csv"]
)
def test_real_traces_replay(data, trace, policy):
    cluster = {"cluster.infer": True} if "swf" in trace else {"cluster.node_list": data / NODES}
    overrides = {"workload.trace": data / "traces" / trace, "scheduler.policy": policy, **cluster}
    summary = Emulation("replay", {**overrides, "trace.first": 500, "clock.slot": 1e6}).finish()
    assert (summary["completed"], summary["refused"]) == (500, 0)
