import pytest

from emulator import Emulation
from tests.helpers import FAULTS, assert_restores, assert_sound, emulate, finished_jobs
from tests.ps_helpers import CLUSTER, dl2_trace, ps_job, write_profile

ROOMY = {"cluster.nodes": 16, "scheduler.policy": "optimus", "cluster.restart_delay": 30}


def optimus(specs, overrides=None):
    return emulate(specs, ROOMY | (overrides or {}), params=CLUSTER)


def decisions(emulation):
    while (view := emulation.next_decision()) is not None:
        decision = emulation.policy.decide(view)
        yield view, decision
        emulation.decide(decision)


def size(placement):
    return tuple(sum(n for _, role, n in placement if role == r) for r in ("ps", "worker"))


def test_it_beats_drf_and_tetris_on_noisy_measurements_with_no_truth(data):
    overrides = dl2_trace(data, "small-002") | {"ps.noise": 0.05, "cluster.restart_delay": 30}
    ours, drf, tetris = (
        Emulation("dl2", overrides | {"scheduler.policy": name}).finish()
        for name in ("optimus", "dl2-drf", "dl2-tetris")
    )
    assert ours["avg_jct"] < min(drf["avg_jct"], tetris["avg_jct"])
    assert not ours["oracle"]


def test_a_model_is_probed_once_and_off_the_diagonal_while_others_train_on():
    specs = [ps_job("a", 9000), ps_job("b", 900, "wlm", 1800), ps_job("c", 900, "wlm", 3600)]
    emulation = optimus(specs)
    probes = [
        size(entry["placement"])
        for _, decision in decisions(emulation)
        for name, entry in decision.allocate.items()
        if entry.get("probe") and name == "b"
    ]
    jobs = finished_jobs(emulation)
    assert len(set(probes)) == 8
    assert any(ps != workers for ps, workers in probes)
    assert (jobs["b"]["probe_time"], jobs["c"]["probe_time"]) == (8 * 60 + 7 * 30, 0)
    assert jobs["a"]["wait"] == 0


def test_a_lone_job_grows_to_the_size_that_is_fastest():
    counts = range(1, 17)
    speeds = {(p, w): 1000 / (32 / w + 2 * w + w / p + p) for p in counts for w in counts}
    overrides = {"workload.profiles": write_profile(speeds), "ps.noise": 0}
    held = [
        size(job.placement)
        for view, _ in decisions(optimus([ps_job("a", 2000)], overrides))
        for job in view.jobs
    ]
    assert held[-1] == max(speeds, key=speeds.get) == (2, 4)


def test_a_change_must_repay_its_restart():
    def restarts(delay):
        specs = [ps_job(str(n), 400 * (n + 1)) for n in range(8)]
        overrides = {"cluster.nodes": 6, "cluster.restart_delay": delay, "ps.noise": 0}
        return optimus(specs, overrides | {"scheduler.options.probes": 5}).finish()["restarts"]

    assert restarts(3000) < restarts(0) * 0.7


def test_a_job_is_placed_on_the_fewest_nodes():
    specs = [ps_job("a", 5000, "dssm")]
    placements = [job.placement for v, _ in decisions(optimus(specs)) for job in v.running]
    ps, workers = size(placements[-1])
    # Dealt in turn, the first node gets the most, and a node holds four tasks.
    fewest = next(k for k in range(1, 17) if -(-ps // k) - (-workers // k) <= 4)
    assert len({node for node, _, _ in placements[-1]}) == fewest > 1


def test_failed_fits_fall_back_and_are_logged():
    overrides = {"scheduler.options.probes": 2, "ps.loss_noise": 1}
    emulation = optimus([ps_job("a", None, "imagenet-vgg-16")], overrides)
    assert emulation.finish()["completed"] == 1
    events = {entry["event"] for entry in emulation.records.log if "fallback" in entry}
    assert events == {"speed fit failed", "loss fit failed"}


@pytest.mark.parametrize("dead", [0, -20])
def test_it_leaves_a_size_that_measures_no_speed(dead):
    speeds = {(p, w): 10 * min(p, w) for p in range(1, 4) for w in range(1, 4)}
    speeds |= {(1, 1): dead, (3, 3): dead}
    emulation = optimus(
        [ps_job("a", 500)], {"workload.profiles": write_profile(speeds), "ps.max_tasks": 3}
    )
    assert emulation.finish()["completed"] == 1
    assert any(entry["event"] == "measured no speed" for entry in emulation.records.log)


def test_converging_jobs_are_sound_and_restore():
    overrides = {"workload.jobs": 6, "workload.async_share": 0.5, "cluster.nodes": 4, **FAULTS}
    assert assert_sound(Emulation("optimus", overrides))["completed"] == 6
    assert_restores(Emulation("optimus", overrides))


@pytest.mark.parametrize("rounds", [2, 12])
def test_a_fresh_policy_takes_over_mid_run(rounds):
    emulation = Emulation("optimus", {"workload.jobs": 6})
    for _ in range(rounds):
        emulation.next_decision()
        emulation.decide()
    assert assert_sound(emulation.fork(emulation.setup.new_policy()))["completed"] == 6
