"""Gymnasium's contract, as DL2's environment and the one for rigid jobs keep it."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import emulator.learning  # noqa: F401
from emulator import InputError, RunError

SHORT = {
    "emulator/DL2-v0": {"workload.jobs": 5, "workload.epoch_scale": 600},
    "emulator/Rigid-v0": {"workload.jobs": 30},
}


@pytest.fixture(params=SHORT)
def name(request):
    return request.param


def settings(name):
    return {"overrides": SHORT[name]}


def trajectory(env, seed, most=150):
    random, seen = np.random.default_rng(0), [env.reset(seed=seed)[0].tolist()]
    for _ in range(most):
        action = random.choice(np.flatnonzero(env.action_masks()))
        observation, reward, terminated, truncated, _ = env.step(action)
        assert observation in env.observation_space
        seen.append((observation.tolist(), reward))
        if terminated or truncated:
            break
    return seen


def test_it_passes_gymnasiums_checker(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(gymnasium.make(name, **settings(name)).unwrapped)


def test_an_episode_depends_on_its_seed_alone(name):
    used, fresh = (gymnasium.make(name, **settings(name)) for _ in range(2))
    other = trajectory(used, 2)
    assert trajectory(used, 1) == trajectory(fresh, 1) != other


def test_stepping_needs_an_episode_and_a_known_action(name):
    env = gymnasium.make(name, **settings(name))
    with pytest.raises(RunError, match="call reset first"):
        env.step(0)
    env.reset(seed=1)
    with pytest.raises(InputError, match="is not in Discrete"):
        env.step(env.action_space.n)


def test_vector_environments_agree_through_several_episodes(name):
    def rewards(mode, **more):
        envs = gymnasium.make_vec(name, 2, mode, more, **settings(name))
        envs.reset(seed=3)
        random, history, ends = np.random.default_rng(0), [], 0
        while ends < 4:
            actions = [random.choice(np.flatnonzero(mask)) for mask in envs.call("action_masks")]
            _, reward, terminated, _, info = envs.step(np.array(actions))
            history.append(reward.tolist())
            ends += terminated.sum()
            assert not terminated.any() or (info["summary"]["avg_jct"][terminated] > 0).all()
        envs.close()
        return history

    assert rewards("sync") == rewards("async", context="spawn")
