"""Text that looks like a formula is harmless in every CSV file, and reads back as it was."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import emulator
from emulator.analysis.watch.follower import Follower
from emulator.runtime.replay import replay
from emulator.runtime.resume import Resume
from emulator.runtime.setup import load_params
from emulator.traces.writing import write_csv_file
from tests.helpers import csv_rows, run
from tests.traces.samples import jobs, read, write

IDS = ["=1+1", "'=1+1", "''@x", "'plain", "-5", "007"]
TRACE = """id,submit,gpus,duration,tenant,after,team,gain
=1+1,0,1,10,+SUM(A1),,"=A1,B1",-0.123456789
'=1+1,1,1,10,-lab,=1+1,@home,-2
''@x,2,1,10,@lab,,a-b,3
'plain,3,1,10,lab,007,,
-5,4,1,10,lab,,x,1
007,5,1,10,lab,,x,1
"""
KEEP = ["team", "gain"]
CLUSTER = {"cluster": {"nodes": 1, "gpu": 8}, "trace": {"keep": KEEP}}
OLD_RUN = Path(__file__).parent / "samples" / "format-1-bare-text"


def formulas(path):
    cells = {cell for row in csv_rows(path) for name, cell in row.items() if name != "gain"}
    return {cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))}


def test_a_run_folder_holds_no_formula_and_loads_as_it_was_given():
    result = run(CLUSTER, {"workload.trace": write(TRACE)})
    assert formulas(result.folder / "jobs.csv") == set()
    assert formulas(result.folder / "allocations.csv") == set()
    assert csv_rows(result.folder / "jobs.csv")[0]["gain"] == "-0.123456789"
    loaded = emulator.load(result.folder).jobs.set_index("id")
    assert set(loaded.index) == set(result.allocations["job"]) == set(IDS)
    assert list(loaded.loc["'=1+1", ["tenant", "after", *KEEP]]) == ["-lab", "=1+1", "@home", -2]
    assert (loaded.loc["=1+1", "team"], loaded.loc["'plain", "after"]) == ("=A1,B1", "007")
    assert len(result.waits) == len(IDS)
    follower = Follower(result.folder)
    follower.refresh()
    assert {job["id"] for job in follower.completions} == set(IDS)
    assert replay(result.folder).difference is None


def test_a_converted_trace_holds_no_formula_and_gives_the_same_jobs():
    path, params = Path("converted.csv"), load_params(CLUSTER)
    write_csv_file(read(TRACE, keep=KEEP).jobs, path, params)
    assert formulas(path) == set()
    assert jobs(path, keep=KEEP) == jobs(TRACE, keep=KEEP)
    assert [job["id"] for job in jobs(path)] == IDS
    assert read(path, keep=KEEP).notes() == []


def test_a_data_frame_is_kept_with_no_formula():
    frame = pd.DataFrame({"id": IDS[:4], "submit": 0, "gpus": 1, "duration": 5.0})
    result = emulator.run({"cluster": CLUSTER["cluster"]}, workload=frame, out="run")
    assert formulas(result.folder / "workload.csv") == set()
    assert sorted(result.jobs["id"]) == sorted(IDS[:4])
    assert replay(result.folder).difference is None


@pytest.mark.parametrize("resumed", [False, True])
def test_a_folder_of_version_0_1_keeps_its_apostrophes(resumed):
    folder = Path(shutil.copytree(OLD_RUN, "run"))
    assert "text_escaped" not in json.loads((folder / "run.json").read_text())
    moved = {"workload.trace": str(folder.resolve() / "trace.csv")}
    if resumed:
        (folder / "summary.json").unlink()
        Resume(folder, moved).run().check()
    assert list(emulator.load(folder).jobs["id"]) == ["=1+1", "'=1+1", "'plain"]
    assert replay(folder, moved=moved).difference is None
