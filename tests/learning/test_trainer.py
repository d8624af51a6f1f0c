import json
import shutil
import signal
from pathlib import Path

import pytest

from emulator import InputError, RunError
from emulator.learning.checkpoint import read_checkpoint
from emulator.learning.trainer import Trainer
from emulator.runtime.setup import load_params
from emulator.support.models import Model
from tests.helpers import csv_rows
from tests.learning.toy import Line


@pytest.fixture(autouse=True)
def _without_pictures(monkeypatch):
    """Drawing takes longer than these trainings do. The command's tests look at the picture."""
    monkeypatch.setattr("emulator.learning.trainer.curve_png", lambda rows, stages: b"")


def trainer(out, overrides=None):
    return Trainer(load_params("demo", overrides), Path(out), Line)


def interrupted(out, after):
    first = trainer(out)
    with pytest.raises(KeyboardInterrupt):
        first.run(lambda row: first.rounds_done == after and signal.raise_signal(signal.SIGINT))


def test_the_model_is_the_best_on_validation_and_is_reported_on_other_seeds():
    training = trainer("out")
    result = training.run()
    scores = {
        int(row["round"]): float(row["validation"])
        for row in csv_rows("out/curve.csv")
        if row["stage"] == "fine" and row["validation"]
    }
    best = min(scores, key=scores.get)
    assert list(scores) == list(range(0, 61, 5))
    assert best != 60, "the case should tell the best from the last"
    assert result["chosen"]["fine"] == {
        "round": best,
        "metric": "error",
        "validation": scores[best],
    }
    assert result["test"]["error"] == scores[best] < 0.1
    assert scores[0] == result["chosen"]["rough"]["validation"]
    assert json.loads(Path("out/training.json").read_text()) == result
    assert Model.load("out/model.npz").trained["test"] == result["test"]

    *validations, test = training.learner.scored_on
    used = [*training.learner.trained_on, *validations[0], *test]
    assert len(set(used)) == len(used) == 70 + 10 + 10
    assert all(seeds == validations[0] for seeds in validations)


def test_the_same_seed_gives_the_same_bytes_and_another_does_not():
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        trainer(out, {"seed": seed}).run()
    assert Path("a/model.npz").read_bytes() == Path("b/model.npz").read_bytes()
    first, other = (Model.load(f"{out}/model.npz").arrays["line.0.weight"] for out in "ac")
    assert first != other


@pytest.mark.parametrize("after", [3, 10, 37, 70])
def test_a_resumed_training_ends_as_an_unbroken_one(after):
    trainer("whole").run()
    interrupted("broken", after)
    second = trainer("broken", {"train.workers": 1})
    assert (second.resumed, second.rounds_done) == (True, after)
    second.run()
    for name in ("model.npz", "model-rough.npz", "curve.csv", "training.json"):
        assert Path("broken", name).read_bytes() == Path("whole", name).read_bytes()


def test_a_training_stored_in_format_1_goes_on():
    """The sample was interrupted after 37 rounds."""
    whole = trainer("whole").run()
    shutil.copytree(Path(__file__).parent / "samples" / "format-1", "stored")
    training = trainer("stored")
    assert (training.resumed, training.rounds_done) == (True, 37)
    assert training.run()["test"] == pytest.approx(whole["test"], rel=1e-3)


def test_resuming_with_other_params_names_the_key():
    interrupted("out", 3)
    with pytest.raises(InputError, match=r"train\.options\.learning_rate = 0\.2, not 0\.5"):
        trainer("out", {"train.options.learning_rate": 0.5})


def test_a_damaged_checkpoint_is_refused():
    interrupted("out", 3)
    path = Path("out/checkpoint.npz")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"checkpoint\.npz: the checkpoint is damaged"):
        trainer("out")


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint():
    with pytest.raises(RunError, match=r"round 13 of fine: loss became nan.*out/checkpoint\.npz"):
        trainer("out", {"train.options.diverge_at": 12}).run()
    state = read_checkpoint(Path("out/checkpoint.npz"))
    assert (state["position"]["stage"], state["position"]["round"]) == (1, 10)
    assert state["learner"]["saved"]["network"]["0.weight"].isfinite().all()
    assert Model.load("out/model-fine.npz").trained["chosen"]["fine"]["round"] <= 10
    assert not Path("out/model.npz").exists()


@pytest.mark.parametrize("name", ["model.npz", "model-fine.npz", "training.json", "jobs.csv"])
def test_a_folder_with_results_is_left_alone(name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    with pytest.raises(InputError, match="already holds"):
        trainer("out")
    assert [(path.name, path.read_text()) for path in Path("out").iterdir()] == [(name, "mine")]


def test_two_trainings_cannot_share_a_folder():
    first, second = trainer("out"), trainer("out")
    with pytest.raises(InputError, match="another training is running"):
        first.run(lambda row: second.run())


def test_a_mistyped_option_is_named_before_anything_is_written():
    with pytest.raises(InputError, match=r'train\.options\.learnin_rate.*"learning_rate"'):
        trainer("out", {"train.options.learnin_rate": 1})
    assert not Path("out").exists()


def test_a_file_with_a_baseline_trains_the_learned_policy_of_its_jobs():
    assert Trainer(load_params("dl2"), Path("out")).params.scheduler.policy == "dl2"
    with pytest.raises(InputError, match=r"'dl2-fifo' has no model to train; these have: dl2$"):
        Trainer(load_params("dl2", {"scheduler.policy": "dl2-fifo"}), Path("out"))
    with pytest.raises(InputError, match=r"'fifo' has no model to train; these have: .*dl2"):
        Trainer(load_params("demo"), Path("out"))


def test_a_key_that_a_stored_training_lacks_may_not_leave_its_default():
    shutil.copytree(Path(__file__).parent / "samples" / "format-1", "stored")
    with pytest.raises(InputError, match=r"clock\.until = None, not 5000"):
        trainer("stored", {"clock.until": 5000})


def test_resuming_imports_no_plug_in_that_only_the_folder_names():
    Path("theirs.py").write_text("def register(registry):\n    pass\n")

    def interrupt(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer("out", {"plugins": ["theirs.py"]}).run(interrupt)
    Path("theirs.py").rename("gone.py")
    with pytest.raises(InputError, match="holds a training with plugins"):
        trainer("out")
