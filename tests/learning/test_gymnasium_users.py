"""All four environments as Gymnasium's users call them."""

import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import emulator.learning  # noqa: F401

SHORT = {
    "emulator/DL2-v0": {"workload.jobs": 5, "workload.epoch_scale": 600},
    "emulator/Rigid-v0": {"workload.jobs": 30},
    "emulator/Redundancy-v0": {"workload.jobs": 30},
    "emulator/MetaNet-v0": {"clock.until": 3000},
}


def episode(env, seed=1, choose=lambda env: env.action_masks().argmax()):
    """Its observations, whether it was truncated, and its summary."""
    observations = [env.reset(seed=seed)[0]]
    while True:
        observation, _, terminated, truncated, info = env.step(choose(env))
        observations.append(observation)
        if terminated or truncated:
            return observations, truncated, info["summary"]


@pytest.mark.parametrize("name", SHORT)
def test_the_checkers_and_make_vec_env_pass_without_a_warning(name):
    from stable_baselines3.common.env_util import make_vec_env

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(gymnasium.make(name, overrides=SHORT[name], render_mode=None).unwrapped)
        envs = make_vec_env(name, 2, seed=1, env_kwargs={"overrides": SHORT[name]})
        assert envs.reset().shape == (2, *envs.observation_space.shape)
        assert envs.step(np.zeros(2, int))[1].shape == (2,)
        assert envs.render().ndim == 3


@pytest.mark.parametrize("name", SHORT)
def test_a_truncated_episode_ends_on_a_new_observation(name):
    until = {
        "emulator/Redundancy-v0": 20,
        "emulator/Rigid-v0": 2000,
        "emulator/MetaNet-v0": 102,
    }.get(name, 1200)
    env = gymnasium.make(name, overrides={"clock.until": until})
    observations, truncated, _ = episode(env)
    assert truncated and observations[-1] in env.observation_space
    assert not np.array_equal(observations[-1], observations[-2])
    assert env.view.now == until


def rigid_env(rows, overrides=None, *, columns="", **settings):
    Path("t.csv").write_text(f"id,submit,gpus,duration{columns}\n" + "".join(rows))
    params = {"cluster": {"nodes": 1, "gpu": 4}, "workload": {"trace": "t.csv"}}
    return gymnasium.make("emulator/Rigid-v0", params=params, overrides=overrides, **settings)


def test_the_last_observation_is_of_the_cluster_when_the_run_is_cut():
    env = rigid_env(
        ["a,0,3,999\n", "b,10,2,50\n"], {"clock.until": 70}, window=1, render_mode="rgb_array"
    )
    observations, _, _ = episode(env)
    present, fits, share, _, waited, used, _, _ = observations[-1]
    assert (present, fits, share, used) == (1, 0, 0.5, 0.75)
    assert waited == pytest.approx(np.log(2) / np.log1p(365 * 24 * 60))
    assert np.mean(env.render()[:, :, 0] == 0) == 0.75


def test_a_stretch_of_a_trace_keeps_its_eligible_times_and_its_own_dependencies():
    rows = [f"j{n},{n * 1000},1,100,{n * 1000 + 10},{n * 1000 + 500}\n" for n in range(12)]
    env = rigid_env(rows, columns=",eligible,cancel", episode_jobs=3)
    assert {episode(env, seed)[2]["avg_wait"] for seed in range(5)} == {10}
    rows = [f"j{n},{n * 10},1,100,{f'j{n - 1}' if n else ''}\n" for n in range(12)]
    env = rigid_env(rows, columns=",after", episode_jobs=4)
    assert {episode(env, seed)[2]["makespan"] for seed in range(5)} == {400}


def test_each_episode_draws_its_own_window_or_file():
    rows = [f"j{n},{n * 100},1,{n + 1}\n" for n in range(50)]
    env = rigid_env(rows, {"trace.window": 1000})
    assert len({episode(env, seed)[2]["avg_jct"] for seed in range(4)}) == 4
    Path("u.csv").write_text("id,submit,gpus,duration\nx,0,1,7\n")
    env = rigid_env(rows, {"workload.trace": ["t.csv", "u.csv"]})
    assert [episode(env, seed)[2]["jobs"] for seed in (1, 2, 3)] == [50, 1, 50]
