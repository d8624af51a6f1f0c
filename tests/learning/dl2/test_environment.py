from pathlib import Path

import gymnasium
import numpy as np
import pytest

import emulator.learning  # noqa: F401
from emulator import InputError
from emulator.jobs.ps.catalogue import CATALOGUE
from tests.helpers import FAULTS

NAME = "emulator/DL2-v0"
WORKER, PS, PAIR = range(3)
JOBS = ("1,0,vgg-16,28800", "2,0,dssm,9900", "3,1200,wlm,6900")


def started(jobs=JOBS, overrides=None, **settings):
    """On 8 nodes, which have 64 cores and 16 GPUs."""
    Path("jobs.csv").write_text("\n".join(["id,submit,model,epochs", *jobs]))
    overrides = {"workload.trace": "jobs.csv", "cluster.nodes": 8, **(overrides or {})}
    env = gymnasium.make(NAME, overrides=overrides, **{"window": 3, **settings})
    return env, env.reset(seed=1)[0]


def gain(model, epochs, ps, workers):
    return CATALOGUE[model].fit.speed(ps, workers) * 1200 / CATALOGUE[model].epoch_samples / epochs


def test_a_worked_slot():
    env, observation = started(job_rewards=True)
    assert observation.T.tolist() == [[2, 0, 1, 1 / 16, 1, 1], [7, 0, 1, 1 / 16, 1, 1], [0] * 6]
    assert env.action_masks().tolist() == [True] * 6 + [False] * 3 + [True]
    for action in (WORKER, WORKER, 3 + PS, 3 + PAIR):
        observation, *rest = env.step(action)
        assert rest == [0, False, False, {"slot_ended": False, "valid": True}]
    assert observation[3:, :2].T.tolist() == [[3 / 16, 3, 1], [10 / 64, 2, 3]]

    observation, reward, _, _, info = env.step(9)
    vgg, dssm = gain("vgg-16", 28800, 1, 3), gain("dssm", 9900, 3, 2)
    assert reward == pytest.approx(vgg + dssm)
    assert (info["slot_ended"], info["valid"]) == (True, True)
    assert info["allocation"] == [("1", 2, 3, 1), ("2", 7, 2, 3)]
    assert (info["jobstats"]["running"], info["jobstats"]["cpu_util"]) == (2, 18 / 64)
    assert info["action_rewards"] == pytest.approx([vgg, vgg, dssm, dssm, (vgg + dssm) / 2])
    assert observation[:3] == pytest.approx(
        np.array([[2, 7, 8], [1, 1, 0], [1 - vgg, 1 - dssm, 1]])
    )
    assert observation[4:].tolist() == [[1, 1, 1], [1, 1, 1]]


def test_actions_within_a_slot_leave_the_engine_as_it_was():
    env, _ = started()
    before = env.emulation.snapshot() | {"statsor": "reads the wall clock"}
    for action in (WORKER, PS, 3 + PAIR):
        env.step(action)
    assert env.emulation.snapshot() | {"statsor": before["statsor"]} == before


def test_a_grant_that_does_not_fit_or_is_masked_ends_the_slot_as_an_invalid_sample():
    env, _ = started(["1,0,vgg-16,28800"], {"cluster.nodes": 4})
    infos = [env.step(WORKER)[4] for _ in range(8)]  # the pair has one of the 8 GPUs
    assert [info["valid"] for info in infos] == [True] * 7 + [False]
    assert infos[-1]["allocation"] == [("1", 2, 8, 1)]
    _, reward, _, _, info = env.step(3 + WORKER)
    assert (info["slot_ended"], info["valid"]) == (True, False)
    assert reward == pytest.approx(gain("vgg-16", 28800, 1, 1))


def test_a_capped_role_is_masked_and_a_job_capped_in_both_leaves_the_window():
    env, _ = started(overrides={"ps.max_tasks": 2}, window=1)
    env.step(WORKER)
    assert env.action_masks().tolist() == [False, True, False, True]
    assert env.step(PS)[0][:, 0].tolist() == [7, 0, 1, 1 / 16, 1, 1]
    assert not env.step(PAIR)[0].any()
    assert env.action_masks().tolist() == [False, False, False, True]


def test_the_options_of_the_observation():
    _, observation = started(binary_type=True, rows=["type", "workers"], rescale=True, padding=-1)
    assert observation.T.tolist() == [[0, 0, 1, 0, 1 / 16], [0, 1, 1, 1, 1 / 16], [-1] * 5]

    env, observation = started(bundles=False, first_pair=False, order="share")
    assert (env.action_space.n, observation[3:].any()) == (7, False)
    assert env.step(1)[0][[0, 5]].tolist() == [[7, 2, 0], [0, 1, 0]]

    env, _ = started(order="remaining")
    assert env.step(9)[0][0].tolist() == [7, 2, 8]

    env, _ = started(["1,0,vgg-16,28800"], shuffle=True)
    columns = set()
    for _ in range(20):
        column = env.step(9)[0][0].argmax()
        assert env.step(3 * column + PS)[0][5, column] == 2
        columns.add(column)
    assert columns == {0, 1, 2}


def random_episode(overrides, skips=True):
    small = {"workload.jobs": 12, "workload.epoch_scale": 2000, "cluster.nodes": 8}
    env, random = gymnasium.make(NAME, overrides=small | overrides), np.random.default_rng(1)
    seen, rewards, over = [env.reset(seed=5)[0]], [], False
    while not over:
        allowed = np.flatnonzero(env.action_masks())
        observation, reward, over, _, info = env.step(
            random.choice(allowed if skips or len(allowed) == 1 else allowed[:-1])
        )
        seen.append(observation)
        rewards.append(reward)
    return np.array(seen), rewards, info["summary"], len(env.emulation.world.nodes)


@pytest.mark.parametrize("skips", [True, False])
def test_running_the_cluster_as_one_node_changes_nothing(skips):
    seen, rewards, summary, nodes = random_episode({}, skips)
    really_seen, real_rewards, real_summary, real_nodes = random_episode(
        {"faults.events": []}, skips
    )
    assert (nodes, real_nodes) == (1, 8)
    assert seen == pytest.approx(really_seen, abs=1e-6)
    assert rewards == pytest.approx(real_rewards)
    for key in ("avg_jct", "makespan", "utilisation"):
        assert summary[key] == pytest.approx(real_summary[key])
    assert sum(rewards) == pytest.approx(12)  # each job earns 1 over its life


@pytest.mark.parametrize(
    "overrides",
    [{"ps.speed": "analytic"}, {"cluster.restart_delay": 30}, {"ps.noise": 0.1}, FAULTS],
    ids=["analytic", "restarts", "noise", "faults"],
)
def test_the_engine_has_the_real_nodes_when_they_can_matter(overrides):
    _, rewards, summary, nodes = random_episode(overrides)
    assert (nodes, summary["completed"], summary["refused"]) == (8, 12, 0)
    assert sum(rewards) == pytest.approx(12)


def test_an_episode_is_truncated_at_max_slots():
    env, _ = started(max_slots=3)
    assert [env.step(9)[2:4] for _ in range(3)] == [(False, False)] * 2 + [(False, True)]


def test_a_bad_setting_is_named():
    with pytest.raises(InputError, match="DL2-v0: order: unknown value 'shares'"):
        gymnasium.make(NAME, order="shares")
