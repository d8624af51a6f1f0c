import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from emulator import Emulation, InputError
from emulator.learning.rigid.agent import AgentPolicy
from tests.helpers import (
    FAULTS,
    ROOT,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    cli,
    summary_of,
)

NAME = "emulator/Rigid-v0"
FIRST_FIT = f"{AgentPolicy.__module__}:AgentPolicy"
WAIT = 2


def on_four_gpus(*rows, **settings):
    Path("jobs.csv").write_text("\n".join(["id,submit,gpus,duration", *rows]))
    params = {"cluster": {"nodes": 1, "gpu": 4}, "workload": {"trace": "jobs.csv"}}
    return gymnasium.make(NAME, params=params, window=2, **settings)


def play(env, seed, choose=np.argmax):
    env.reset(seed=seed)
    total, over = 0.0, False
    while not over:
        _, reward, terminated, truncated, info = env.step(choose(env.action_masks()))
        total, over = total + reward, terminated or truncated
    return total, info["summary"]


def test_a_worked_episode():
    env = on_four_gpus("a,0,4,3600", "b,0,2,1800", "c,0,1,7200")
    observation, _ = env.reset(seed=1)
    assert observation[[0, 1, 2, 4, 5, 6, 7, 9, 10]].tolist() == [1, 1, 1, 0, 1, 1, 0.5, 0, 0]
    assert observation[3] == pytest.approx(np.log(61) / np.log(525601))
    assert env.action_masks().tolist() == [True, True, False]  # nothing runs, so no waiting
    assert env.step(1)[1] == 0  # b starts, and c comes into view
    assert env.action_masks().tolist() == [False, True, True]
    assert env.step(WAIT)[1] == -1  # a and c wait for b's half hour
    assert env.step(0)[1] == -1  # c waits for a's hour
    _, reward, terminated, truncated, info = env.step(0)
    assert (reward, terminated, truncated) == (0, True, False)
    assert info["summary"]["avg_jct"] == (1800 + 5400 + 12600) / 3


@pytest.mark.parametrize("faults", [{}, FAULTS], ids=["plain", "faults"])
def test_the_rewards_add_up_to_the_hours_waited_whatever_the_actions(faults):
    env = gymnasium.make(NAME, overrides={"workload.jobs": 80, "workload.interval": 60, **faults})
    random = np.random.default_rng(1)
    total, summary = play(env, 1, lambda mask: random.integers(len(mask)))
    assert summary["completed"] == 80
    assert -total * 3600 == pytest.approx(80 * summary["avg_wait"], rel=1e-5)


def test_the_policy_makes_the_run_that_the_environment_does():
    overrides = {"workload.jobs": 80, "workload.interval": 60}
    _, summary = play(gymnasium.make(NAME, overrides=overrides), 7)
    run = Emulation("demo", {**overrides, "seed": 7, "scheduler.policy": FIRST_FIT})
    assert run.finish()["avg_jct"] == summary["avg_jct"]


def test_an_agents_policy_runs_everywhere_and_under_faults():
    assert_same_everywhere("demo", {"workload.jobs": 40, "workload.interval": 60}, FIRST_FIT)
    overrides = {"workload.jobs": 60, "scheduler.policy": FIRST_FIT, **FAULTS}
    assert assert_sound(Emulation("demo", overrides))["completed"] == 60
    assert_restores(Emulation("demo", overrides), every=23)


def test_episodes_are_seeded_stretches_of_a_trace():
    env = on_four_gpus(*(f"{n},{100 * n},1,{n + 1}" for n in range(50)), episode_jobs=3)
    starts = set()
    for seed in range(6):
        play(env, seed)
        jobs = env.emulation.records.jobs
        first = int(jobs[0]["id"])
        found = [(job["id"], job["submitted"]) for job in jobs]
        assert found == [(str(first + n), 100 * n) for n in range(3)]
        starts.add(first)
    assert len(starts) > 3


def test_a_run_that_is_cut_short_is_truncated():
    env = on_four_gpus("a,0,4,3600", overrides={"clock.until": 100})
    env.reset(seed=1)
    assert env.step(0)[2:4] == (False, True)


def test_bad_settings_and_other_kinds_of_job_are_named():
    with pytest.raises(InputError, match='Rigid-v0: windw: unknown key; did you mean "window"'):
        gymnasium.make(NAME, windw=3)
    with pytest.raises(InputError, match="cannot schedule ps jobs"):
        gymnasium.make(NAME, params="dl2")


def test_the_example_learns_to_start_the_short_job_first_and_runs_as_a_policy():
    rows = [f"{n},{n // 2 * 5000},4,{10 if n % 2 else 3000}" for n in range(8)]
    Path("jobs.csv").write_text("\n".join(["id,submit,gpus,duration", *rows]))
    Path("p.toml").write_text('[cluster]\nnodes = 1\ngpu = 4\n[workload]\ntrace = "jobs.csv"')
    example = ROOT / "examples" / "maskable_ppo.py"
    command = [sys.executable, example, "p.toml", "--steps", "2048", "--test-runs", "1"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    figures = {line.split()[0]: line.split()[1] for line in printed.stdout.splitlines()[1:]}
    assert (figures["ppo"], figures["fifo"]) == ("1510", "3005")

    chosen = [f"scheduler.policy={example}:Ppo", "scheduler.options.model=ppo/model.npz"]
    assert not cli("run", "p.toml", "--set", chosen[0], "--set", chosen[1], "--out", "o").returncode
    assert summary_of("o")["avg_jct"] == 1510
