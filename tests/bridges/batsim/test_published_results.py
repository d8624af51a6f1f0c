"""Against real Batsim's stored output, and pybatsim's results as a separate bridge gave them."""

import pandas as pd
import pytest

from emulator import Emulation
from tests.helpers import csv_rows


def test_backfill_gives_every_start_time_of_real_batsims_easy(data):
    trace = {"trace": str(data / "batsim/medium_late.json")}
    params = {"cluster": {"nodes": 32, "cpu": 1}, "workload": trace}
    emulation = Emulation(params, {"scheduler.policy": "backfill"})
    emulation.finish()
    stored = csv_rows(data / "batsim/medium_late_easy_jobs.csv")
    expected = {row["job_id"]: float(row["starting_time"]) for row in stored}
    assert len(expected) == 801
    starts = {job["id"]: job["started"] for job in emulation.records.jobs}
    assert starts == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("scheduler", "wait", "makespan"),
    [
        ("easyBackfill", 92.502, 11_512.128),
        ("schedFcfs", 735.101, 11_561.580),
        ("schedFiller", 98.261, 11_353.593),
    ],
)
def test_pybatsims_schedulers_give_their_figures(data, pybatsim, scheduler, wait, makespan):
    params = {
        "cluster": {"nodes": 128, "cpu": 1},
        "workload": {"trace": str(data / "traces/batsim/hpc_seed1_jobs250_v5.json")},
        "scheduler": {"policy": "batsim"},
    }
    command = f"pybatsim {scheduler} -s {{endpoint}} -t 0 -v error"
    summary = Emulation(params, {"scheduler.options.command": command}).finish()
    assert (summary["completed"], summary["refused"], summary["oracle"]) == (250, 0, False)
    assert (summary["avg_wait"], summary["makespan"]) == pytest.approx((wait, makespan), abs=5e-4)


def test_a_scheduler_that_reads_ids_as_numbers_takes_jobs_with_names(pybatsim):
    names = ["a", "7", "1000000000"]
    rows = {"id": names, "submit": [1, 2, 3], "gpus": [32, 32, 1], "duration": [10, 20, 5]}
    command = "pybatsim schedFcfs -s {endpoint} -t 0 -v error"
    bridged = {"scheduler.policy": "batsim", "scheduler.options.command": command}
    run = Emulation("demo", bridged, workload=pd.DataFrame(rows))
    run.finish()
    assert [job["started"] for job in run.records.jobs] == pytest.approx([1, 11, 31], abs=0.1)
