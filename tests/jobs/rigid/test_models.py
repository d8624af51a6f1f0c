"""A rigid job's model gives it a rate on each type of GPU."""

import json
from pathlib import Path

import pytest

from emulator import Emulation
from emulator.policies import Decision
from emulator.runtime.inputs import open_workload
from emulator.runtime.setup import load_params
from emulator.support.errors import InputError
from tests.helpers import assert_restores, assert_sound, emulate, finished_jobs, rigid

RATES = {"net": {"FAST": 4, "slow": 0.5}, "big": {"fast": 2, "slow": 0}}
TWO_TYPES = [{"nodes": 1, "gpu": 4, "gpu_type": name} for name in ("slow", "fast")]
ONE_NODE = [{"nodes": 1, "gpu_counts": {"slow": 4, "fast": 2}}]
TABLE = {
    "fast": {"('net', 1)": {"null": 8, "('net', 1)": [3, 3]}, "('net', 2)": {"null": 10}},
    "slow": {"('net', 1)": {"null": 2}, "('net', 2)": {"null": 0}},
    "slow_unconsolidated": {},
}


def cluster(groups=TWO_TYPES, **more):
    return {"cluster": {"groups": groups, **more}, "models": {"rates": RATES}}


def jcts(run):
    return {name: job["jct"] for name, job in finished_jobs(run).items()}


def on_table(trace, table=TABLE, name="jobs.trace"):
    Path("table.json").write_text(table if isinstance(table, str) else json.dumps(table, indent=1))
    Path(name).write_text(trace)
    workload = {"trace": name, "profiles": "table.json"}
    params = {"cluster": {"groups": TWO_TYPES}, "models": {"catalogue": True}, "workload": workload}
    return Emulation(params)


def row(steps, gpus, arrival=0, model="net"):
    return f"{model}\tpython3 main.py\tdir\t--steps\t1\t{steps}\t{gpus}\t1\t-1.0\t{arrival}\n"


def test_the_rate_is_that_of_the_model_on_the_type_and_replaces_gpu_speeds():
    jobs = [rigid("a", 0, 4, 100, model="net"), rigid("b", 0, 4, 100, model="net")]
    run = emulate([*jobs, rigid("c", 30, 4, 90)], params=cluster(gpu_speeds={"fast": 3}))
    assert jcts(run) == {"a": 200, "b": 25, "c": 30}


def test_a_job_waits_for_one_type_and_never_takes_one_with_no_rate():
    jobs = [rigid("a", 0, 2, 40, model="big"), rigid("b", 0, 2, 100, model="net")]
    # Two GPUs of each type are free, which `c` cannot combine.
    run = emulate([*jobs, rigid("c", 0, 4, 40, model="net")], params=cluster())
    assert jcts(run) == {"a": 20, "b": 200, "c": 30}


def test_backfill_reserves_room_on_one_type():
    def job(name, gpus, seconds, gpu_type=""):
        rate = 0.5 if gpu_type == "slow" else 4
        fields = {"model": "net", "estimate": seconds, "gpu_types": gpu_type}
        return rigid(name, 0, gpus, seconds * rate, **fields)

    # Four GPUs are free in all from 10 s, but on one type only from 100 s.
    jobs = [job("a", 2, 1000, "slow"), job("b", 2, 100, "fast"), job("c", 1, 10, "fast")]
    jobs += [job("head", 4, 10), job("short", 1, 50, "fast"), job("long", 1, 500, "fast")]
    ended = jcts(emulate(jobs, {"scheduler.policy": "backfill"}, params=cluster()))
    assert (ended["short"], ended["head"], ended["long"]) == (50, 110, 610)


def test_a_job_that_no_type_could_hold_is_rejected():
    jobs = [
        rigid("wide", 0, 6, 10, model="net"),
        rigid("barred", 0, 1, 10, model="big", gpu_types="slow"),
        rigid("unknown", 0, 1, 10, model="nett"),
    ]
    ended = finished_jobs(emulate(jobs, params=cluster()))
    assert {job["status"] for job in ended.values()} == {"rejected"}
    assert "no rate above 0" in ended["barred"]["reason"]
    assert "nett" in ended["unknown"]["reason"]


def test_on_a_node_with_several_types_a_job_gets_one_of_them():
    jobs = [rigid(name, 0, gpus, 100, model="net") for name, gpus in (("a", 3), ("b", 2))]
    assert jcts(emulate(jobs, params=cluster(ONE_NODE))) == {"a": 200, "b": 25}


def test_an_entry_names_the_type_and_a_change_of_type_is_a_restart():
    params = cluster(ONE_NODE, restart_delay=5) | {"clock": {"slot": 10}}
    run = emulate([rigid("a", 0, 2, 100, model="net"), rigid("b", 20, 9, 1)], params=params)

    def give(gpu_type, gpus=2, wake_at=None):
        entry = {"placement": [(0, "worker", gpus)], "gpu_type": gpu_type}
        run.decide(Decision({"a": entry}, wake_at))

    run.next_decision()
    give("fast", wake_at=10)
    run.next_decision()
    give("none")
    assert [reason["code"] for reason in run.next_decision().refusals] == ["bad_gpu_type"]
    now = run.world.now
    give("slow")
    job = finished_jobs(run)["a"]
    assert (job["restarts"], job["jct"]) == (1, now + 5 + (100 - 4 * now) / 0.5)


def test_a_decision_that_mixes_types_is_refused():
    run = emulate([rigid("a", 0, 4, 100, model="net")], params=cluster())
    run.next_decision()
    run.decide(Decision({"a": {"placement": [(0, "worker", 2), (1, "worker", 2)]}}))
    assert "one type at a time" in run.next_decision().refusals[0]["message"]


def test_a_model_with_no_rates_changes_nothing():
    assert jcts(emulate([rigid("a", 0, 1, 70, model="net")])) == {"a": 70}


@pytest.mark.parametrize(
    ("rates", "cause"),
    [({"fast": 1}, "lacks the cluster's type slow"), ({"fast": 1, "slow": -1}, "slow")],
)
def test_bad_rates_are_refused(rates, cause):
    with pytest.raises(InputError, match=rf"models\.rates\.net.*{cause}"):
        emulate([rigid("a", 0, 1, 1)], params=cluster() | {"models": {"rates": {"net": rates}}})


def test_gavels_trace_runs_its_steps_at_the_tables_rates():
    assert jcts(on_table(row(800, 1) + row(500, 2, 7))) == {"0": 400, "1": 50}


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        (row(1, 1) + row(1, 4), "line 2: .* has net on 1, 2 GPUs, not on 4"),
        (row(1, 1, model="nut"), "line 1: .* has no model 'nut'"),
        (row("many", 1) + row(1, 1), "line 1: steps 'many' is not a number"),
        (row(1, 1) + row(-5, 1), "line 2: steps '-5' is negative"),
    ],
)
def test_a_bad_row_of_gavels_trace_is_named(trace, cause):
    with pytest.raises(InputError, match=rf"jobs\.trace: {cause}"):
        on_table(trace)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (json.dumps(TABLE, indent=1).replace('"null": 2', '"null": -2'), "line 16: the rate of"),
        ({"fast": TABLE["fast"]}, "line 1: lacks the cluster's type slow"),
        (TABLE | {"slow": {}}, "line 14: slow lacks net on 1 GPUs"),
        ('{\n"fast": }', "line 2: not JSON"),
    ],
)
def test_a_bad_table_is_named_with_its_line(table, cause):
    with pytest.raises(InputError, match=rf"table\.json: {cause}"):
        on_table(row(1, 1), table)


def test_the_model_column_leaves_other_kinds_of_row_as_they_were():
    Path("jobs.csv").write_text(
        "id,submit,service,model,duration,gpus,cpus\n"
        "request,0,chat,imagenet,1,1,2\n"
        "job,0,,net,100,4,2\n"
    )
    workload = open_workload(load_params(cluster(), {"workload.trace": "jobs.csv"}))
    assert [(job["kind"], job["model"]) for job in workload.jobs()] == [
        ("inference", "imagenet"),
        ("rigid", "net"),
    ]


@pytest.mark.parametrize("policy", ["backfill", "srtf"])
def test_policies_that_know_no_types_run_such_jobs(policy):
    overrides = {"workload.jobs": 30, "workload.interval": 60, "scheduler.policy": policy}
    assert assert_sound(Emulation("gavel", overrides))["completed"] == 30
    assert_restores(Emulation("gavel", overrides), every=25)
