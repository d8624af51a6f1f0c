from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

from emulator.runtime.inputs import open_workload
from emulator.runtime.setup import load_params
from emulator.support.errors import InputError
from tests.helpers import cli, csv_rows

HEADER = "name,time,application,num_replicas,batch_size\n"


def specs(overrides):
    return list(open_workload(load_params("pollux", overrides)).jobs())


def read(text):
    Path("jobs.csv").write_text(text)
    return specs({"workload.trace": "jobs.csv"})


def test_polluxs_rows_keep_their_order_for_ties():
    early, late = read(HEADER + "late,50,bert,8,384\nearly,3,ncf,1,32768\n")
    assert (early["row"], late.pop("row")) == (2, 1)
    request = {"application": "bert", "gpus": 8, "batch_size": 384}
    assert late == {"id": "late", "kind": "elastic", "submit": 50, **request}


def test_the_projects_csv_mixes_elastic_and_rigid_jobs():
    header = "id,submit,gpus,duration,application,batch_size\n"
    jobs = read(header + "a,0,2,60,,\nb,1,4,,bert,48\nc,2,,,bert,\nd,3,2,,bert,Auto\n")
    assert [(job["kind"], job["gpus"], job.get("batch_size")) for job in jobs] == [
        ("rigid", 2, None),
        ("elastic", 4, 48),
        ("elastic", 1, "auto"),
        ("elastic", 2, "auto"),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,5,cifar,4,128", "unknown application 'cifar'; did you mean \"cifar10\""),
        ("b,5,bert,4,385", "batch_size 385 is outside 12 to 384, the limits of bert"),
        ("b,5,bert,4,11", "batch_size 11 is outside"),
        ("b,5,bert,4,", "batch_size is missing"),
        ("b,5,bert,0,12", "num_replicas should be at least 1"),
        ("b,5,bert,1.5,12", "num_replicas '1.5' is not a whole number"),
        ("b,-5,bert,4,12", "time '-5' is negative"),
        ("a,5,bert,4,12", "the name 'a' is repeated from line 2"),
    ],
)
def test_a_bad_row_is_named(row, cause):
    with pytest.raises(InputError, match=f"jobs.csv: line 3: {cause}"):
        read(f"{HEADER}a,0,bert,4,12\n{row}\n")


def test_bad_input_gets_status_2_and_writes_nothing():
    Path("jobs.csv").write_text(HEADER + "a,0,gpt,4,12\n")
    done = cli("run", "pollux", "--set", "workload.trace=jobs.csv", "--out", "out")
    assert (done.returncode, Path("out").exists()) == (2, False)
    assert "jobs.csv: line 2: unknown application 'gpt'" in done.stderr


@pytest.mark.parametrize(("load", "count"), [(0.5, 80), (1.0, 160), (2.5, 400)])
def test_load_sets_the_jobs_in_eight_hours(load, count):
    times = [job["submit"] for job in specs({"workload.load": load})]
    assert len(times) == count and times == sorted(times)
    assert 7 * 3600 < times[-1] < 8 * 3600


def test_a_number_of_jobs_keeps_the_rate():
    assert specs({"workload.jobs": 800})[-1]["submit"] == approx(40 * 3600, rel=0.02)


def test_the_seed_alone_decides_the_jobs():
    assert specs({}) == specs({"scheduler.policy": "tiresias"}) != specs({"seed": 2})


def test_generated_jobs_are_like_the_published_ones(data):
    rows = [r for file in (data / "pollux" / "workloads-1.0").iterdir() for r in csv_rows(file)]
    jobs = specs({"workload.load": 100.0})
    pairs = [
        (
            Counter((r["application"], int(r["num_replicas"]), int(r["batch_size"])) for r in rows),
            Counter((job["application"], job["gpus"], job["batch_size"]) for job in jobs),
        ),
        (Counter(int(r["time"]) // 3600 for r in rows), Counter(j["submit"] // 3600 for j in jobs)),
    ]
    for theirs, ours in pairs:
        shares = {key: count / len(rows) for key, count in theirs.items()}
        assert {key: count / len(jobs) for key, count in ours.items()} == approx(shares, abs=0.02)


def test_a_mix_chooses_among_known_applications():
    jobs = specs({"workload.mix": {"bert": 1, "ncf": 0}})
    assert {job["application"] for job in jobs} == {"bert"}
    for mix, cause in (({"gpt": 1}, "unknown application"), ({"bert": 0}, "no application")):
        with pytest.raises(InputError, match=rf"workload\.mix.*{cause}"):
            specs({"workload.mix": mix})
