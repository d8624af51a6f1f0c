import pytest
from pytest import approx

from emulator.support.errors import InputError
from tests.helpers import emulate, finished_jobs
from tests.jobs.elastic.cases import elastic, scripted, toy_params

WORK = 3000
DELAYS = {"training.applications.toy.full_restart": 25, "training.applications.toy.fast_restart": 3}


def gain(batch):
    return 4 / (30 / batch + 1)


def only(run):
    (job,) = finished_jobs(run).values()
    return job


def events(run):
    return [entry for entry in run.records.log if "extrapolated" in entry["event"]]


@pytest.mark.parametrize(
    ("row", "batch", "effective", "step"),
    [
        ({0: 1}, 10, 10, 0.1),
        ({0: 1}, 20, 20, 0.2),  # two passes of 10
        ({0: 4}, 40, 40, 0.1 + 0.1),
        ({0: 2, 1: 2}, 40, 40, 0.1 + 0.3),
        ({0: 3}, 40, 42, 0.14 + 0.1),  # rounded up to 14 each
        ({0: 2}, 160, 160, 4 * 0.2 + 0.1),  # only the last of four passes is synchronised
        ({0: 3}, 160, 153, 3 * 0.17 + 0.1),  # 18 each would pass the largest batch
    ],
)
def test_a_job_takes_its_work_over_gain_times_the_step(row, batch, effective, step):
    job = only(scripted([elastic("a", batch=batch)], {0: {"a": row}}))
    assert job["jct"] == approx(WORK / gain(effective) * step)
    assert (job["application"], job["epochs_done"], job["batch_size"]) == ("toy", 3, batch)


def test_rounding_moves_each_epoch_end_to_a_whole_second():
    # On three GPUs an epoch takes 1000 / gain(42) * 0.24 = 102.86 s.
    moves, rounding = {0: {"a": {0: 3}}}, {"training.epoch_rounding": 1}
    exact = only(scripted([elastic("a", batch=40)], moves))["jct"]
    assert exact / 3 == approx(102.857, abs=1e-3)
    assert only(scripted([elastic("a", batch=40)], moves, rounding))["jct"] == 3 * 103


def test_a_move_costs_one_delay_and_preemption_loses_nothing():
    moves = {0: {"a": {0: 1}}, 60: {"a": {1: 1}}, 120: {"a": {}}, 180: {"a": {0: 1}}}
    delays = {"cluster.start_delay": 7, "cluster.restart_delay": 20}
    job = only(scripted([elastic("a")], moves, delays))
    assert (job["run_time"], job["stall_time"], job["wait"]) == approx((300, 47, 60))
    assert job["restarts"] == 2


@pytest.mark.parametrize(
    ("fast", "after", "stall"),
    [
        (False, {0: 1}, 25),
        (True, {0: 1}, 3),
        (True, {1: 2}, 25),
        (True, {0: 3}, 3 + 22 // 3),
        (True, {0: 4, 1: 4}, 3 + 22 * 6 // 8),
    ],
)
def test_fast_rescaling_charges_only_for_the_gpus_that_are_new(fast, after, stall):
    settings = {**DELAYS, "training.restart_delays": "application", "training.fast_rescale": fast}
    job = only(scripted([elastic("a", batch=40)], {0: {"a": {0: 2}}, 60: {"a": after}}, settings))
    assert job["stall_time"] == approx(25 + stall)


@pytest.mark.parametrize(("ordered", "restarts"), [(True, 1), (False, 0)])
def test_reordering_a_placement_is_a_move_only_when_order_counts(ordered, restarts):
    moves = {0: {"a": {0: 1, 1: 3}}, 60: {"a": {1: 3, 0: 1}}}
    run = scripted([elastic("a", batch=40)], moves, {"training.ordered_placements": ordered})
    assert only(run)["restarts"] == restarts


def test_interference_slows_distributed_jobs_only_while_they_share_a_node():
    specs = [elastic("a", batch=40), elastic("b", batch=40), elastic("local", batch=10)]
    moves = {0: {"a": {0: 1, 1: 1}, "b": {0: 2, 1: 2}, "local": {0: 1}}}
    jobs = finished_jobs(scripted(specs, moves, {"training.interference": 0.25}))
    alone = {name: WORK / gain(40) * step for name, step in (("a", 0.5), ("b", 0.4))}
    assert jobs["local"]["jct"] == approx(300)
    assert jobs["b"]["jct"] == approx(alone["b"] / 0.75)
    assert jobs["a"]["jct"] == approx(jobs["b"]["jct"] + alone["a"] - alone["b"])


def test_a_new_batch_size_applies_at_once_and_costs_no_restart():
    moves = {0: {"a": {0: 2}}, 60: {"a": ({0: 2}, 40)}}
    job = only(scripted([elastic("a", batch=10)], moves, {"cluster.restart_delay": 30}))
    assert job["jct"] == approx(60 + (WORK - 60 / 0.15) / gain(40) * 0.3)
    assert job["restarts"] == 0


@pytest.mark.parametrize("batch", [9, 161, 12.5, "large", True, None, [10]])
def test_a_batch_size_that_the_job_cannot_take_is_refused(batch):
    run = scripted([elastic("a")], {0: {"a": ({0: 1}, batch)}})
    run.next_decision()
    run.decide()
    assert [reason["code"] for reason in run.next_decision().refusals] == ["bad_batch_size"]


def test_a_tuned_job_finds_the_batch_of_greatest_goodput():
    # On 4 GPUs of a node goodput is gain(4m) / (m / 100 + 0.1), greatest at m = √75, so 9.
    run = scripted([elastic("a", batch="auto")], {0: {"a": {0: 4}}}, {"clock.slot": 10})
    batches = []
    while (view := run.next_decision()) is not None:
        batches.append(view.by_id["a"].observed["local_batch"])
        run.decide()
    assert batches[-10:] == [9] * 10
    assert run.summary["avg_jct"] == approx(WORK / gain(36) * 0.19, rel=0.01)


def test_the_kind_gives_a_linear_speedup_until_a_job_is_measured_and_then_its_fit():
    run = scripted([elastic("a", batch=40)], {0: {"a": {0: 2, 1: 2}}})
    run.next_decision()
    kind, job = run.world.kinds["elastic"], run.world.jobs["a"]
    assert (kind.goodput(job, 2, 4), kind.speedup(job, 2, 4, 8)) == (None, 0.5)
    run.decide()
    run.next_decision()
    assert kind.goodput(job, 2, 4) >= 10 * gain(40) / 0.4  # at least that of the present batch
    assert kind.goodput(job, 2, 4) < kind.goodput(job, 1, 4)
    assert kind.speedup(job, 1, 0) == 0


def test_the_cluster_may_shrink_a_job_in_the_middle_of_an_epoch():
    run = scripted([elastic("a", batch=40)], {0: {"a": {0: 4}}}, {"clock.slot": 45})
    run.next_decision()
    run.decide()
    run.next_decision()
    run.world.move(run.world.jobs["a"], ((0, "worker", 2),), "taken back")
    steps = WORK / gain(40)
    assert only(run)["jct"] == approx(45 + (steps - 45 / 0.2) * 0.3)


def test_a_crash_rolls_back_across_the_end_of_an_epoch():
    crash = [{"time": 130.0, "type": "crash", "job": "a"}]
    faults = {"faults.events": crash, "faults.checkpoint_interval": 80}
    job = only(emulate([elastic("a")], faults, params=toy_params()))
    assert (job["jct"], job["lost_time"], job["epochs_done"]) == approx((350, 50, 3))


def test_a_slow_node_holds_back_the_whole_job():
    params = toy_params() | {"cluster": {"gpu": 2, "groups": [{"nodes": 1}, {"nodes": 1}]}}
    params["cluster"]["groups"][1]["speed"] = 0.5
    job = only(emulate([elastic("a", gpus=4, batch=40)], params=params))
    assert job["jct"] == approx(2 * WORK / gain(40) * 0.4)


def test_a_size_beyond_the_measurements_is_extrapolated_and_logged_once():
    specs = [elastic("a", batch=80), elastic("b", batch=80)]
    run = scripted(specs, {0: {"a": {0: 8}, "b": {1: 8}}}, {"cluster.gpu": 8})
    sync = 0.1 * (7 / 8) / (3 / 4)
    assert finished_jobs(run)["a"]["jct"] == approx(WORK / gain(80) * (0.1 + sync))
    assert [(entry["level"], entry["gpus_per_node"]) for entry in events(run)] == [("warning", [8])]


def test_a_local_batch_below_the_measurements_is_extrapolated_too():
    run = scripted([elastic("a", batch=12)], {0: {"a": {0: 4}}})
    assert only(run)["jct"] == approx(WORK / gain(12) * 0.13)
    assert len(events(run)) == 1


def test_fairness_compares_a_job_with_its_time_on_an_equal_share():
    # Two jobs share 8 GPUs throughout, so each is due 4, on which a step takes 0.2 s.
    specs = [elastic("a", batch=40), elastic("b", batch=40)]
    run = scripted(specs, {0: {"a": {0: 2}, "b": {1: 2}}})
    assert [job["finish_time_fairness"] for job in finished_jobs(run).values()] == approx([1.5] * 2)
    assert run.summary["avg_finish_time_fairness"] == run.summary["max_finish_time_fairness"] == 1.5


def test_a_share_below_one_gpu_stretches_the_time_alone():
    # On one GPU the second job meets 2 jobs, then 1: a share of 2/3, for 450 s alone.
    run = emulate(
        [elastic("a"), elastic("b")], {"cluster": {"nodes": 1, "gpu": 1}}, params=toy_params()
    )
    fairness = [job["finish_time_fairness"] for job in finished_jobs(run).values()]
    assert fairness == approx([300 / 600, 600 / 450])


def test_a_cluster_without_gpus_is_bad_input():
    with pytest.raises(InputError, match=r"cluster\.gpu"):
        emulate([elastic("a")], params=toy_params() | {"cluster": {"nodes": 2, "cpu": 8}})
