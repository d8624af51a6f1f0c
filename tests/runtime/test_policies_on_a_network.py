"""The policies that place jobs in their own way, on a network whose nodes fail."""

from random import Random

import pandas as pd
import pytest

import emulator
from tests.helpers import cli

RACK = 2
SETTINGS = {
    "topology": {"node_uplink": 100, "levels": [{"name": "rack", "size": RACK, "uplink": 50}]},
    "faults": {"failure_interval": 20_000, "repair_time": 500},
}
TWO_TYPES = [{"nodes": 4, "gpu": 4, "gpu_type": name} for name in ("v100", "p100")]


def jobs_in_racks():
    random = Random(1)
    rows = [
        {
            "id": f"j{number}",
            "submit": 100 * number + 1,
            "gpus": random.choice([1, 3, 6, 8]),
            "duration": random.randint(200, 2000),
            "estimate": 2000,
            "required": random.choice(["rack", ""]),
        }
        for number in range(40)
    ]
    return pd.DataFrame(rows)


@pytest.mark.parametrize("policy", ["slurm", "gavel-fifo", "gavel-max-min"])
def test_a_job_that_requires_a_rack_stays_in_one(policy):
    params = {**SETTINGS, "cluster": {"groups": TWO_TYPES}, "scheduler": {"policy": policy}}
    jobs = jobs_in_racks()
    run = emulator.run(params, workload=jobs, out="run")
    assert (run.summary["completed"], run.summary["refused"]) == (len(jobs), 0)
    bound = run.allocations[run.allocations["job"].isin(jobs["id"][jobs["required"] == "rack"])]
    racks = {
        len({int(entry.partition(":")[0]) // RACK for entry in placement.split()})
        for placement in bound["placement"].dropna()
        if placement
    }
    assert racks == {1}
    assert cli("replay", "run").returncode == 0


@pytest.mark.parametrize("policy", ["sia", "sia-gavel"])
def test_elastic_jobs_on_several_types_finish(policy):
    run = emulator.run("sia", {**SETTINGS, "scheduler.policy": policy, "workload.jobs": 12})
    assert (run.summary["completed"], run.summary["refused"]) == (12, 0)
    assert cli("replay", run.folder).returncode == 0
