"""An elastic job's speed and measurements follow the type of GPU that it runs on."""

from pathlib import Path

import pytest

from benchmarks.results.sia import rows_of
from emulator import Emulation
from emulator.engine.workload import Workload
from emulator.jobs.elastic.profiles import read_profile
from emulator.support.errors import InputError
from tests.helpers import assert_restores, assert_sound, finished_jobs
from tests.jobs.elastic.cases import Script, elastic, toy_params, typed_params

WORK = 3000
"""The toy's steps at its initial batch, each of 0.1 s on one slow GPU and 0.025 s on a fast one."""


def scripted(params, moves, overrides=None, specs=None):
    workload = Workload.of(specs or [elastic("a")])
    return Emulation(params, overrides, policy=Script(moves), workload=workload)


def with_speeds():
    """The toy's one profile, and a speed for each type."""
    params = toy_params()
    params["cluster"] = typed_params(folder="typed")["cluster"] | {"gpu_speeds": {"fast": 4}}
    return params


def observed_at(run, time):
    while (view := run.next_decision()).now < time:
        run.decide()
    return view.by_id["a"].observed


@pytest.mark.parametrize("params", [typed_params, with_speeds])
def test_a_job_runs_at_and_observes_the_step_times_of_its_type(params):
    run = scripted(params(), {0: {"a": {0: 1}}, 120: {"a": {2: 1}}})
    assert finished_jobs(run)["a"]["jct"] == pytest.approx(120 + (WORK - 1200) * 0.025)
    run = scripted(params(), {0: {"a": {0: 1}}, 30: {"a": {2: 1}}}, {"clock.slot": 30})
    observed = observed_at(run, 60)
    assert list(observed["step_types"]) == ["slow", "fast"]
    assert [step[3] for step in observed["steps"]] == pytest.approx([0.1, 0.025])


def test_a_tuned_job_keeps_a_fit_for_each_type():
    moves, specs = {0: {"a": {0: 1}}, 10: {"a": {2: 1}}}, [elastic("a", batch="auto")]
    fits = observed_at(scripted(typed_params(), moves, {"clock.slot": 10}, specs), 20)["fits"]
    compute = {name: fit[0] + fit[1] * 10 for name, fit in fits.items()}
    assert compute == pytest.approx({"slow": 0.1, "fast": 0.025}, rel=0.05)


def test_with_only_speeds_a_job_may_span_types_and_keeps_to_the_slower():
    run = scripted(with_speeds(), {0: {"a": {0: 1, 2: 1}}})
    assert finished_jobs(run)["a"]["jct"] == pytest.approx(WORK * (0.05 + 0.3))


def test_with_profiles_a_decision_that_mixes_types_is_refused():
    run = scripted(typed_params(), {0: {"a": {0: 1, 2: 1}}})
    run.next_decision()
    run.decide()
    assert "one type at a time" in run.next_decision().refusals[0]["message"]


@pytest.mark.parametrize("params", [typed_params, with_speeds])
def test_on_a_node_with_several_types_each_job_has_the_speed_of_its_own(params):
    groups = {"cluster.groups": [{"nodes": 1, "gpu_counts": {"fast": 1, "slow": 3}}]}
    run = scripted(params(), {0: {"a": {0: 1}, "b": {0: 1}}}, groups, [elastic("a"), elastic("b")])
    ended = finished_jobs(run)
    assert [ended[name]["jct"] for name in "ab"] == pytest.approx([WORK * 0.025, WORK * 0.1])


@pytest.mark.parametrize(
    ("free", "second", "stalled", "restarts"),
    [
        (True, {1: 1}, 100, 0),
        (False, {1: 1}, 160, 1),
        (True, {1: 2}, 160, 1),
        (True, {2: 1}, 160, 1),
    ],
)
def test_only_a_move_to_the_same_counts_and_type_is_free(free, second, stalled, restarts):
    delays = {"cluster.start_delay": 100, "cluster.restart_delay": 100}
    moves = {0: {"a": {0: 1}}, 60: {"a": second}}
    job = finished_jobs(scripted(typed_params(), moves, delays | {"training.free_moves": free}))[
        "a"
    ]
    assert (job["stall_time"], job["restarts"]) == (stalled, restarts)


def test_a_slowdown_lengthens_the_run_and_is_not_observed():
    slowed = {"training.applications.toy.slowdown": 1.5}
    run = scripted(typed_params(), {0: {"a": {0: 1}}}, slowed)
    assert observed_at(run, 60)["steps"][0][3] == pytest.approx(0.1)
    assert finished_jobs(run)["a"]["jct"] == pytest.approx(WORK * 0.15)


def test_a_request_that_no_type_could_hold_is_rejected():
    run = Emulation(typed_params(), workload=Workload.of([elastic("a", gpus=10, batch=160)]))
    assert finished_jobs(run)["a"]["status"] == "rejected"


def test_a_profile_that_lacks_a_type_of_the_cluster_is_refused():
    params = typed_params()
    params["cluster"]["groups"][1]["gpu_type"] = "H100"
    with pytest.raises(InputError, match=r"toy/placements-H100\.csv: no such file.*fast, slow"):
        scripted(params, {}).finish()
    renamed = scripted(params, {0: {"a": {2: 1}}}, {"training.profile_types": {"h100": "fast"}})
    assert finished_jobs(renamed)["a"]["jct"] == pytest.approx(WORK * 0.025)
    with pytest.raises(InputError, match="built-in bert lacks the cluster's type H100"):
        Emulation("sia", {"cluster.groups": [{"nodes": 1, "gpu": 4, "gpu_type": "H100"}]})


def test_a_negative_step_time_is_named_with_its_file_and_line():
    params, file = typed_params(), Path("profiles/toy/placements-fast.csv")
    file.write_text(file.read_text().replace("1,20,", "1,20,-", 1))
    with pytest.raises(InputError, match=r"placements-fast\.csv: line 3: step_time"):
        scripted(params, {}).finish()


def test_sias_step_times_and_batch_limits(data):
    for row in rows_of(data / "sia/expected/spot_step_time.csv"):
        profile = read_profile(data / "sia/profiles" / row["app"], row["type"])
        counts = tuple(map(int, row["placement"]))
        timing = profile.timing(counts, int(row["local_bsz"]))
        assert timing[:2] == pytest.approx((float(row["step_time"]), float(row["sync_time"])), 1e-9)
        assert profile.limits_at(counts).max_local_batch == int(row["largest_local_bsz"])
    rtx = read_profile(data / "sia/profiles/yolov3", "rtx")
    assert rtx.one_gpu_speed() == pytest.approx(11.7, abs=0.05)


@pytest.mark.parametrize("policy", ["fifo", "tiresias", "optimus-oracle", "deepboot", "afs"])
def test_policies_that_know_no_types_run_such_jobs(policy):
    specs = [elastic(f"j{n}", 20 * n, 1 + n % 6, 40) for n in range(8)]
    run = Emulation(typed_params(policy), workload=Workload.of(specs))
    assert assert_sound(run.fork())["completed"] == 8
    assert_restores(run)
