import itertools
import math
import random
import statistics

import pytest

from emulator import Decision, Policy
from tests.helpers import emulate, finished_jobs
from tests.ps_helpers import CLUSTER, ps_job, write_profile

PAIR = [[0, "worker", 1], [0, "ps", 1]]


class Script(Policy):
    """Gives each job what the script says at that time, and keeps all that it saw."""

    triggers = {"slot"}

    def __init__(self, script, oracle=False):
        self.script, self.seen, self.oracle = script, {}, oracle

    def decide(self, view):
        self.seen[view.now] = {job.id: {**job.fields, "at": job.progress} for job in view.jobs}
        later = [time for time in self.script if time > view.now]
        return Decision(self.script.get(view.now, {}), min(later, default=None))


def scripted(specs, script, overrides=None, oracle=False):
    """Every model runs at 115 samples a second for each worker: resnet-50 at one epoch."""
    sizes = [(p, w) for p in (1, 2) for w in (1, 2, 3)]
    profile = write_profile({(p, w): 115 * w * ((p, w) != (2, 3)) for p, w in sizes})
    overrides = {"workload.profiles": profile, "ps.noise": 0, **(overrides or {})}
    policy = Script(script, oracle)
    policy.random = random.Random(0)
    return emulate(specs, overrides, params=CLUSTER, policy=policy), policy


def test_a_job_takes_its_epochs_over_its_speed_and_pays_for_each_move():
    wider = [[0, "worker", 2], [1, "ps", 1]]
    script = {0: {"a": {"placement": PAIR}}, 100: {"a": {"placement": wider}}}
    emulation, _ = scripted([ps_job("a", 1100)], script, {"cluster.restart_delay": 30})
    job = finished_jobs(emulation)["a"]
    assert job["jct"] == pytest.approx(100 + 30 + 1000 / 2)
    assert (job["stall_time"], job["restarts"]) == (30, 1)
    assert emulation.records.slots[-1]["scaling_overhead"] == 30


def test_a_job_without_a_server_makes_no_progress():
    script = {0: {"a": {"placement": [[0, "worker", 2]]}}, 200: {"a": {"placement": PAIR}}}
    assert finished_jobs(scripted([ps_job("a", 50)], script)[0])["a"]["jct"] == pytest.approx(250)


def test_a_probe_measures_but_its_progress_is_discarded():
    probe, train = ({"a": {"placement": PAIR, "probe": flag}} for flag in (True, False))
    emulation, policy = scripted([ps_job("a", 1000)], {0: probe, 59: {}, 60: {}, 90: train})
    job = finished_jobs(emulation)["a"]
    assert [policy.seen[time]["a"]["observed"]["speed"] for time in (59, 60)] == [None, 1.0]
    assert job["jct"] == pytest.approx(1090)
    assert (job["probe_time"], job["restarts"]) == (90, 0)
    assert emulation.records.slots[0]["testing_overhead"] == 90


def test_a_probe_flag_that_is_no_boolean_is_refused():
    script = {0: {"a": {"placement": PAIR, "probe": "yes"}}, 600: {"a": {"placement": PAIR}}}
    emulation, _ = scripted([ps_job("a", 10)], script)
    assert (emulation.finish()["refused"], emulation.summary["avg_jct"]) == (1, 610)


def test_neither_speed_nor_progress_gives_the_true_speed_away():
    script = {0: {"a": {"placement": PAIR}}}
    emulation, policy = scripted([ps_job("a", 240_000)], script, {"ps.noise": 0.1})
    assert finished_jobs(emulation)["a"]["jct"] == pytest.approx(240_000)
    seen = [jobs["a"] for time, jobs in policy.seen.items() if time >= 600]
    speeds = [job["observed"]["speed"] for job in seen]
    paces = [(later["at"] - job["at"]) / 600 for job, later in itertools.pairwise(seen)]
    for values in (speeds, paces):
        assert statistics.mean(values) == pytest.approx(1, abs=0.02)
        assert statistics.stdev(values) == pytest.approx(0.1, abs=0.02)
    assert "truth" not in seen[0]


def test_a_job_converges_where_its_reported_losses_level_off():
    slow = {"ps.loss_noise": 0, "ps.models.resnet-50.epoch_samples": 115 * 600}
    emulation, policy = scripted([ps_job("a", None)], {0: {"a": {"placement": PAIR}}}, slow)
    job = finished_jobs(emulation)["a"]
    last = policy.seen[max(policy.seen)]["a"]
    losses = last["observed"]["losses"]
    assert last["epochs"] is None
    assert job["jct"] == pytest.approx(600 * job["epochs"])
    assert job["epochs"] - 2 <= len(losses) < job["epochs"]
    assert 0.05 < losses[-10] - losses[-1] < 0.058


def test_epoch_error_changes_the_real_length_but_not_the_declared_one():
    specs = [ps_job(str(number), 100) for number in range(4)]
    on_own_node = {
        str(n): {"placement": [[n, "worker", 1], [n, "ps", 1]]} for n in range(len(specs))
    }
    emulation, policy = scripted(specs, {0: on_own_node}, {"ps.epoch_error": 0.3})
    lengths = {job["jct"] for job in finished_jobs(emulation).values()}
    assert len(lengths) == 4
    assert all(70 <= length <= 130 for length in lengths)
    assert {job["epochs"] for job in policy.seen[0].values()} == {100}


def test_speed_error_varies_a_slots_progress_within_its_bounds():
    script = {0: {"a": {"placement": PAIR}}}
    emulation, _ = scripted([ps_job("a", 60_000)], script, {"ps.speed_error": 0.2})
    emulation.finish()
    gains = [line["reward"] * 100 for line in emulation.records.slots[:-1]]
    assert 0.8 <= min(gains) < 0.85 < 1.15 < max(gains) <= 1.2


def test_a_size_with_no_speed_is_logged_and_ends_the_run_as_a_stall():
    script = {0: {"a": {"placement": [[0, "worker", 2], [1, "worker", 1], [1, "ps", 2]]}}}
    emulation, _ = scripted([ps_job("a", 10)], script, {"scheduler.stall_slots": 3})
    assert "no job has advanced" in emulation.finish()["reason"]
    assert [(e["ps"], e["workers"]) for e in emulation.records.log if "ps" in e] == [(2, 3)]


@pytest.mark.parametrize(("mode", "pace"), [("sync", 2 * 0.5), ("async", 1 + 0.5)])
def test_only_synchronous_workers_wait_for_a_slow_node(mode, pace):
    script = {0: {"a": {"placement": [*PAIR, [1, "worker", 1]]}}}
    slow = {"faults.events": [{"time": 0, "type": "slow", "node": 1, "factor": 0.5}]}
    emulation, _ = scripted([ps_job("a", 300, mode=mode)], script, slow)
    assert finished_jobs(emulation)["a"]["jct"] == pytest.approx(300 / pace)


def test_an_asynchronous_job_outlives_a_worker():
    script = {0: {"a": {"placement": [*PAIR, [1, "worker", 1]]}}}
    failure = {"faults.events": [{"time": 100, "type": "fail", "node": 1}]}
    emulation, _ = scripted([ps_job("a", 300, mode="async")], script, failure)
    assert finished_jobs(emulation)["a"]["jct"] == pytest.approx(100 + 100)


def test_placement_matters_in_the_analytic_model():
    def step(placement):
        script = {0: {"a": {"placement": placement}}}
        emulation, _ = scripted([ps_job("a", 1)], script, {"ps.speed": "analytic"})
        return finished_jobs(emulation)["a"]["jct"] / 115 * 2

    assert step([[0, "worker", 2], [0, "ps", 1]]) == pytest.approx(0.449 + 2 * 102.2 / 91.875)
    apart = [[0, "worker", 2], [1, "ps", 1]]
    assert step(apart) == pytest.approx(0.449 + 2 * 102.2 / (91.875 / 2))


def test_slot_lines_carry_cpu_use_rewards_and_jobstats():
    other = [[1, "worker", 2], [1, "ps", 1]]
    script = {0: {"a": {"placement": PAIR}, "b": {"placement": other}}}
    specs = [ps_job("a", 1000), ps_job("b", 320)]
    emulation, _ = scripted(specs, script, {"ps.window": 1})
    summary, (first, second) = emulation.finish(), emulation.records.slots
    assert first["tot_num_running_tasks"] == [5, 5, 2, 2, 2, 2, 2, 2]
    assert (first["ps_cpu_usage"], first["worker_cpu_usage"]) == ([0.75] * 8, [0.25] * 8)
    assert (first["reward"], second["reward"]) == pytest.approx((1.6, 0.4))
    assert math.isclose(summary["by_kind"]["ps"]["avg_reward"], 2 / 2)
    assert first["jobstats"] == {
        "arrival": 2,
        "total": 2,
        "backlog": 1,
        "running": 2,
        "ts_completed": 1,
        "tot_completed": 1,
        "uncompleted": 1,
        "cpu_util": 10 / 32,
        "gpu_util": 3 / 8,
        "duration": [pytest.approx(160 / 600, abs=1e-6)],
    }
