import math
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import emulator.learning  # noqa: F401 (registers the environments)
from emulator import Emulation, InputError

NAME = "emulator/Redundancy-v0"


def make(overrides, **keys):
    return gymnasium.make(NAME, overrides=overrides, **keys).unwrapped


def small_trace():
    Path("jobs.csv").write_text(
        "id,submit,tasks,base_duration,task_cpus\na,0,1,10,2\nb,1,2,30,1\nc,1,3,10,2\n"
    )
    cluster = {"cluster.nodes": 4, "cluster.cpu": 2}
    return {"workload.trace": "jobs.csv", "stragglers.slowdown": 1, **cluster}


# Job a takes nodes 0 and 1. Sizes are 20, 60 and 60; k is 1, 2 and 3; durations 10, 30 and 10.
@pytest.mark.parametrize(
    ("state_size", "expected"),
    [
        (1, [60]),
        (2, [math.sqrt(0.5), 0.5]),
        (3, [0, math.sqrt(2), 0.5]),
        (4, [60, 1, 0.5, 0.5]),
        (5, [60, 0, 1, 0.5, 0.5]),
        (6, [60, 1, 0, 1, 0.5, 0.5]),
    ],
)
def test_each_state_size_shows_what_it_should_and_passes_the_checker(state_size, expected):
    env = make(small_trace(), state_size=state_size)
    env.reset(seed=1)
    assert env.step(1)[0].tolist() == pytest.approx(expected)
    check_env(make({"workload.jobs": 20}, state_size=state_size), skip_render_check=True)


def test_masks_follow_the_free_nodes_and_rewards_come_when_jobs_finish():
    env = make(small_trace())
    env.reset(seed=1)
    assert env.action_masks().tolist() == [True] * 4 + [False] * 2
    assert env.step(1)[1] == 0
    assert env.action_masks().tolist() == [True] + [False] * 5
    # A masked action launches what fits. Job c then waits until b ends at 31 s.
    _, reward, _, _, info = env.step(5)
    assert (reward, info["slowdowns"]) == (-2, [(0, 1), (1, 1)])
    _, reward, terminated, truncated, info = env.step(0)
    assert (reward, info["slowdowns"], terminated, truncated) == (-4, [(2, 4)], True, False)


def test_an_episode_is_the_run_of_the_same_seed_and_its_return_is_minus_all_slowdowns():
    overrides = {"workload.jobs": 300, "workload.load": 0.1}
    env, total, over = make(overrides), 0.0, False
    env.reset(seed=7)
    while not over:
        _, reward, over, _, _ = env.step(2)
        total += reward
    summary = Emulation("redundancy", {**overrides, "seed": 7, "scheduler.options.extra": 2})
    mean = summary.finish()["by_kind"]["redundant"]["avg_slowdown"]
    assert total / 300 == pytest.approx(-mean, abs=1e-4)


def test_a_generators_scales_are_the_exact_ones():
    harmonic = sum(1 / k for k in range(1, 11))
    mean, square = 10 / harmonic * 15, 55 / harmonic * 300
    scales = make({}).scales
    assert scales["size"] == pytest.approx([mean, math.sqrt(square - mean**2)])
    assert scales["base_duration"] == pytest.approx([15, math.sqrt(75)])
    assert make({"workload.tasks": 2}).scales["tasks"] == [2, 1]


def test_the_detailed_model_and_an_infinite_variance_give_finite_states():
    for env in (
        make({}, params="redundancy-nodes", state_size=3),
        make({"workload.base_duration.alpha": 1.5, "workload.jobs": 10}, state_size=3),
    ):
        assert np.isfinite(env.reset(seed=1)[0]).all()


@pytest.mark.parametrize("keys", [{"state_size": 7}, {"max_extra": -1}, {"mapper": "random"}])
def test_bad_arguments_are_named(keys):
    with pytest.raises(InputError, match=next(iter(keys))):
        make({}, **keys)
