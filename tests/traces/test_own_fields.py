"""A user's own columns, deadlines, and jobs that come as a DataFrame."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from emulator import Emulation, InputError
from tests.helpers import csv_rows, run

CLUSTER = {"cluster": {"nodes": 1, "gpu": 4}}


def specs(text, **settings):
    Path("t.csv").write_text(text)
    params = {**CLUSTER, "workload": {"trace": "t.csv"}, "trace": settings}
    return list(Emulation(params).setup.workload.jobs())


def test_kept_columns_reach_the_policy_and_jobs_csv():
    Path("t.csv").write_text(
        "My jobs\nid;submit;gpus;duration;Team;rate;code\n"
        "b;5;1;10;red;0,5;007\n\na;0;1;10;;1e-09;8\n"
    )
    params = {**CLUSTER, "workload": {"trace": "t.csv"}, "trace": {"keep": "team,rate,code"}}
    fields = next(iter(Emulation(params).next_decision().waiting)).fields
    assert (fields["team"], fields["rate"], fields["code"]) == (None, 1e-9, "8")
    result = run(params)
    rows = csv_rows(result.folder / "jobs.csv")
    assert [(r["team"], float(r["rate"]), r["code"]) for r in rows] == [
        ("", 1e-9, "8"),
        ("red", 0.5, "007"),
    ]
    assert result.jobs["code"].tolist() == ["8", "007"]
    assert result.jobs["rate"].tolist() == [1e-9, 0.5]
    assert not any("ignored" in note for note in result.summary["notes"])


@pytest.mark.parametrize(
    ("keep", "message"), [("taem", 'did you mean "team"'), ("status", "'status' of its own")]
)
def test_a_column_that_cannot_be_kept_is_named(keep, message):
    with pytest.raises(InputError, match=message):
        specs("id,submit,gpus,duration,team,status\na,0,1,1,x,y\n", keep=keep)


def test_a_deadline_counts_from_the_submission_at_any_load():
    own = specs("id,submit,gpus,duration,deadline\na,100,1,1,30\nb,200,1,1,\n", load=2.0)
    assert [job.get("deadline") for job in own] == [30, None]
    flow = "job_id,submit_time,ddl,num_gpu,duration,model_name\n0,100,130,1,1,vgg\n"
    [job] = specs(flow, load=2.0, keep="model_name")
    assert (job["submit"], job["deadline"], job["kept"]) == (50, 30, {"model_name": "vgg"})
    assert "deadline" not in specs(flow, ignore="deadline")[0]
    dated = "id,submit,gpus,duration,deadline\na,2024-03-01 10:00,1,1,2024-03-01 11:00\n"
    assert specs(dated)[0]["deadline"] == 3600


def frame(**changes):
    columns = {"id": ["a", "b\nb", "c"], "submit": [0, 1, 2], "gpus": 4, "duration": 10.5}
    return pd.DataFrame(columns | changes, index=[10, 20, 30])


def test_a_frame_takes_pandas_own_types_and_params_take_numpys():
    jobs = frame(
        submit=pd.to_datetime(["2024-01-01 00:00", "2024-01-01 00:01", "2024-01-01 00:02"]),
        duration=pd.to_timedelta([2, 2, 2], unit="min"),
        after=[[], None, ["a", "b\nb"]],
        deadline=[np.nan, 100, 1000],
    )
    overrides = {"cluster.nodes": np.int64(2), "clock.slot": np.float32(60)}
    summary = Emulation(CLUSTER, overrides, workload=jobs).finish()
    assert (summary["makespan"], summary["deadline_met_share"]) == (300, 0.5)


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        (frame(duration=[1, 2, -3]), "DataFrame: row 30: duration '-3' is negative"),
        (frame(gpus=[1, np.nan, 1]), "DataFrame: row 20: gpus is missing"),
        (frame(id=["a", "b", "a"]), "DataFrame: row 30: job id 'a' is repeated from row 10"),
        (frame().drop(columns="duration"), "DataFrame: its columns: the header lacks"),
        (frame().iloc[:0], "it has no jobs"),
        ([1, 2], "should be a DataFrame"),
    ],
)
def test_a_bad_frame_is_refused_by_its_row(jobs, message):
    with pytest.raises(InputError, match=message):
        Emulation(CLUSTER, workload=jobs)
