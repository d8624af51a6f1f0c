import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from emulator import Emulation
from emulator.learning.dl2.exploration import NO_RULE, Explorer
from emulator.learning.dl2.replay import Replay
from emulator.learning.trainer import Trainer
from emulator.runtime.setup import load_params
from tests.helpers import ROOT, cli, cli_process, settings, wait_for

WORKER, PS, PAIR, STOP = range(4)
BEST = {"vgg-16": (4, 1), "dssm": (2, 3)}
BRIEF = {
    "scheduler.policy": "dl2",
    "workload.profiles": "speeds.txt",
    "workload.models": list(BEST),
    "workload.jobs": 8,
    "workload.epoch_scale": 3000,
    "ps.max_tasks": 4,
    "cluster.nodes": 24,
    "train.workers": 1,
    "train.validation_seeds": 1,
    "train.test_seeds": 1,
    "train.options.imitation_rounds": 2,
    "train.options.updates": 15,
    "train.options.batch": 256,
    "train.options.replay": 2048,
    "train.options.hidden": [32],
    "train.options.learning_rate": 0.02,
    "train.options.cluster_scales": [1.0],
}


@pytest.fixture(autouse=True)
def _speeds_with_one_peak():
    lines = [
        f"('{model}', 'dist_sync', 32, {p}, {w}, [{speed}], [1.0], [1.0])"
        for model, (ps, workers) in BEST.items()
        for p in range(1, 5)
        for w in range(1, 5)
        if (speed := 50 * 0.7 ** (abs(p - ps) + abs(w - workers)))
    ]
    Path("speeds.txt").write_text("\n".join(lines))


def trained(out, overrides):
    return Trainer(load_params("dl2", BRIEF | overrides), Path(out)).run()


def sizes(model):
    """Of every job in the run's first slots."""
    run, found = Emulation("dl2", {**BRIEF, "scheduler.options.model": model}), set()
    for _ in range(5):
        view = run.next_decision()
        found |= {(j.fields["model"], (j.count("ps"), j.count("worker"))) for j in view.running}
        run.decide()
    return found


def test_it_imitates_its_teacher_and_then_finds_each_models_best_size():
    result = trained("out", {"train.options.rounds": 40, "train.options.imitation_rounds": 5})
    assert sizes("out/model-imitation.npz") == {(model, (4, 4)) for model in BEST}
    assert sizes("out/model.npz") == set(BEST.items())
    assert result["test"]["avg_jct"] < 0.5 * result["test"]["teacher_avg_jct"]
    assert Path("out/curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("teacher", "reward"),
    [("dl2-optimus", "job"), ("dl2-tetris", "slot"), ("dl2-srtf", "delay"), ("dl2-fifo", "delay")],
)
def test_imitation_matches_any_baseline(teacher, reward, monkeypatch):
    monkeypatch.setattr("emulator.learning.trainer.curve_png", lambda rows, stages: b"")
    options = {"teacher": teacher, "reward": reward, "imitation_rounds": 10, "rounds": 1}
    trained("out", {f"train.options.{key}": value for key, value in options.items()})
    taught = BEST.items() if teacher == "dl2-optimus" else [(model, (4, 4)) for model in BEST]
    assert sizes("out/model-imitation.npz") == set(taught)


def test_the_command_resumes_after_ctrl_c_and_workers_do_not_change_the_model():
    overrides = {"train.options.rounds": 30, "train.options.validate_every": 3}
    arguments = ["train", "dl2", "--out", "out", *settings(BRIEF | overrides)]
    with cli_process(*arguments, "--set", "train.workers=2") as process:
        curve = Path("out/curve.csv")
        wait_for(lambda: curve.exists() and "actor-critic,3," in curve.read_text(), 200)
        process.send_signal(signal.SIGINT)
        printed, complaints = process.communicate()
    assert (process.returncode, complaints) == (130, "")
    assert "The same command resumes" in printed
    assert not Path("out/model.npz").exists()

    resumed = cli(*arguments)
    assert (resumed.returncode, resumed.stderr) == (0, "")
    assert "Resuming after" in resumed.stdout
    assert trained("whole", overrides) == json.loads(Path("out/training.json").read_text())
    assert Path("out/model.npz").read_bytes() == Path("whole/model.npz").read_bytes()


def test_training_without_the_extra_names_the_install_command_and_a_run_needs_none():
    def without_extra(*arguments):
        code = (
            f"import sys; sys.path.insert(0, {str(ROOT)!r});"
            "sys.modules.update(torch=None, gymnasium=None);"
            "from emulator.cli.main import main; main()"
        )
        command = [sys.executable, "-c", code, *arguments, "--set", "scheduler.policy=dl2"]
        return subprocess.run([*command, "--out", "out"], capture_output=True, text=True)

    refused = without_extra("train", "dl2")
    assert (refused.returncode, Path("out").exists()) == (2, False)
    assert "pip install '.[learn]'" in refused.stderr
    assert without_extra("run", "dl2", "--set", "workload.jobs=3").returncode == 0


def test_replay_draws_in_proportion_to_priority_and_its_weights_undo_that():
    replay, random = Replay(3, 1), np.random.default_rng(1)
    replay.add({"x": np.array([9, 10])}, np.array([5.0, 0.99]))
    replay.add({"x": np.array([20, 30])}, np.array([-2.99, 50]))  # priorities 1, 3 and 4
    rows, weights = replay.draw(random, 80, beta=1)
    drawn = replay.columns["x"][rows]
    assert Counter(drawn.tolist()) == {10: 10, 20: 30, 30: 40}
    assert (weights * drawn).mean() == pytest.approx(20)
    replay.update(np.array([2]), np.array([0.99]))
    assert Counter(replay.draw(random, 50, beta=1)[0].tolist()) == {0: 10, 1: 30, 2: 10}


@pytest.mark.parametrize(
    ("ps", "workers", "largest", "expected"),
    [
        (8, 1, 9, {NO_RULE: 0.5, PAIR: 0.25, WORKER: 0.25}),
        (2, 4, 9, {NO_RULE: 0.5, PS: 0.495, PAIR: 0.005}),
        (3, 1, 32, {NO_RULE: 0.5, PAIR: 0.25, WORKER: 0.25}),
        (3, 1, 12, {NO_RULE: 1}),
    ],
)
def test_the_job_aware_rules_fire_as_often_as_in_dl2(ps, workers, largest, expected):
    explorer = Explorer(np.random.default_rng(1), np.array([True]), largest)
    counts = Counter(explorer.rule(ps, workers) for _ in range(4000))
    assert {action: n / 4000 for action, n in counts.items()} == pytest.approx(expected, abs=0.025)
