import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import emulator.learning  # noqa: F401
from emulator import Emulation
from tests.shared_tasks import FAULTS, SHORT, figures

NAME = "emulator/MetaNet-v0"


def test_it_passes_gymnasium_s_checker():
    check_env(gymnasium.make(NAME, overrides=SHORT).unwrapped)


@pytest.mark.parametrize(("action", "policy"), [(2, "ga"), (5, "aco-lstm")])
def test_a_constant_action_earns_minus_the_priced_cost_of_that_policy(action, policy):
    overrides = {**SHORT, **FAULTS, "shared.effort_price": 1e-4}
    env = gymnasium.make(NAME, overrides=overrides)
    env.reset(seed=7)
    total, done = 0.0, False
    while not done:
        assert env.action_masks().all()
        _, reward, done, cut_short, info = env.step(action)
        total += reward
        assert not cut_short
    alone = figures(Emulation("metanet", {**overrides, "seed": 7, "scheduler.policy": policy}))
    assert info["summary"]["by_kind"]["shared"] == alone
    assert -total / alone["intervals"] == pytest.approx(alone["priced_cost"], abs=1e-6)


def test_the_observation_holds_loads_and_the_batch(tmp_path):
    rows = [f"t{number},{5 * (number > 3)},99" for number in range(6)]
    (tmp_path / "tasks.csv").write_text("\n".join(["id,submit,work", *rows]))
    env = gymnasium.make(NAME, overrides={"workload.trace": "tasks.csv"})
    assert env.reset(seed=1)[0] == pytest.approx([0] * 10 + [4 * 4 / 40, 0])
    *loads, batch, residents = env.step(2)[0]
    assert np.dot(loads, [2] * 4 + [4] * 4 + [8] * 2) == pytest.approx(4)
    assert (batch, residents) == pytest.approx((4 * 2 / 40, 4 / 40))


def test_it_runs_on_in_a_vector_environment():
    envs = gymnasium.make_vec(NAME, 2, vectorization_mode="sync", overrides=SHORT)
    envs.reset(seed=1)
    ends = sum(envs.step(np.array([3, 4]))[2].astype(int) for _ in range(20))
    assert ends.min() >= 2
