import math
from collections import Counter

import pytest

from emulator.runtime.setup import Setup, load_params
from emulator.support.errors import InputError
from tests.helpers import cli, run

HEADER = "name,time,application,num_replicas,batch_size,duration,num_task\n"


def specs(overrides, params="deepboot"):
    return list(Setup.of(load_params(params, overrides)).workload.jobs())


def read(tmp_path, text, **overrides):
    (tmp_path / "trace.csv").write_text(text)
    return specs({"workload.trace": "trace.csv", **overrides})


def test_the_application_and_not_the_name_makes_a_row_a_request(tmp_path):
    rows = "inference-1,5,cifar10,6,2048,-1.0,-1\nplain,3,infer-bert-2,1,1,7.0,530\n"
    request, training = read(tmp_path, HEADER + rows)
    assert (training["kind"], training["gpus"], training["batch_size"]) == ("elastic", 6, 2048)
    assert request == {
        "id": "plain",
        "kind": "inference",
        "submit": 3,
        "service": "infer-bert-2",
        "model": "bert",
        "duration": 7,
        "cold_start": 8,
    }


def test_params_add_models_and_change_cold_starts(tmp_path):
    rows = "a,0,infer-llama-2-7b-1,1,1,7,0\nb,1,infer-bert-1,1,1,7,0\nc,2,infer-ncf-1,1,1,7,0\n"
    cold_starts = {"inference.cold_start": {"llama-2-7b": 40, "bert": 2}}
    assert [spec["cold_start"] for spec in read(tmp_path, HEADER + rows, **cold_starts)] == [
        40,
        2,
        4,
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("r,1,infer-bert-1,1,1,0,0", "duration should be above 0"),
        ("r,1,infer-bert-1,1,1,-1.0,0", "duration should be above 0"),
        ("r,1,infer-bert-1,1,1,,0", "duration is missing"),
        ("r,1,infer-berts-1,1,1,2,0", "unknown model 'berts'; did you mean \"bert\""),
        ("r,1,infer-bert-1,2,1,2,0", "one GPU"),
    ],
)
def test_a_bad_request_is_refused_with_its_line_and_cause(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"trace.csv: line 2: .*{cause}"):
        read(tmp_path, HEADER + row)


def test_bad_input_ends_the_program_with_status_2_and_writes_nothing(tmp_path):
    (tmp_path / "trace.csv").write_text(HEADER + "r,1,infer-gpt-1,1,1,2,0\n")
    result = cli("run", "deepboot", "--set", "workload.trace=trace.csv", "--out", "out")
    assert (result.returncode, (tmp_path / "out").exists()) == (2, False)
    assert "unknown model 'gpt'" in result.stderr


def test_the_projects_csv_mixes_requests_with_other_kinds(tmp_path):
    text = (
        "id,submit,gpus,duration,application,service,model,cold_start\n"
        "a,0,2,50,,,,\nb,1,,,ncf,,,\nc,2,,3,,chat,llama,20\nd,3,,3,,search,bert,\n"
    )
    found = [(spec["kind"], spec.get("cold_start")) for spec in read(tmp_path, text, **FIFO)]
    assert found == [("rigid", None), ("elastic", None), ("inference", 20), ("inference", 8)]


FIFO = {"scheduler.policy": "fifo"}


@pytest.mark.parametrize(
    ("name", "requests", "services"),
    [("pure_train", 0, 0), ("small", 3200, 6), ("middle", 16000, 18), ("large", 32000, 30)],
)
def test_deepboots_workloads_are_read_as_they_are(data, name, requests, services):
    found = specs({"workload.trace": data / "deepboot" / f"{name}.csv"})
    assert Counter(spec["kind"] for spec in found) == Counter(elastic=160, inference=requests)
    assert len({spec["service"] for spec in found if "service" in spec}) == services


def test_generated_requests_follow_the_daily_cycle():
    workload = {"generator": "inference", "jobs": 20000, "request_interval": 43.2}
    workload |= {"request_swing": 0.5, "request_peak": 6.0, "services": 8}
    found = specs({}, {"cluster": {"nodes": 1, "gpu": 1}, "workload": workload})
    # The half day about the peak has 1/2 + swing/π of a cosine's area.
    by_day = sum(spec["submit"] % 86400 < 43200 for spec in found) / len(found)
    assert by_day == pytest.approx(1 / 2 + 0.5 / math.pi, abs=0.015)
    assert found[-1]["submit"] == pytest.approx(10 * 86400, rel=0.04)
    assert len({spec["service"] for spec in found}) == 8


def test_requests_leave_the_generated_training_jobs_as_they_were():
    mixed = specs({})
    assert [spec["submit"] for spec in mixed] == sorted(spec["submit"] for spec in mixed)
    assert [spec for spec in mixed if spec["kind"] == "elastic"] == specs({"workload.requests": 0})
    assert len(mixed) == 160 + 3200


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [("request_models", ["gpt"], "unknown model"), ("request_duration", 0, "should be above 0")],
)
def test_the_generator_refuses_requests_that_make_no_sense(key, value, cause):
    with pytest.raises(InputError, match=f"workload.{key}.*{cause}"):
        specs({f"workload.{key}": value})


def test_the_resolved_params_repeat_a_run():
    first = run("deepboot", {"clock.until": 900, "inference.cold_start.bert": 1}).folder
    second = run(first / "params.toml").folder
    assert (first / "jobs.csv").read_bytes() == (second / "jobs.csv").read_bytes()
