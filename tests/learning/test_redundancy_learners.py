from collections import Counter
from pathlib import Path
from random import Random

import pytest

from emulator import Emulation, InputError
from emulator.learning.redundancy.exploring import Exploration, cell
from emulator.learning.trainer import Trainer
from emulator.policies.redundant.learned import SHIPPED_MODEL, Scorer
from emulator.runtime.setup import load_params
from emulator.support.models import Model
from tests.helpers import csv_rows

LEARNERS = ["actor-critic", "q", "q-target", "q-replay"]
# Slowdowns vary widely and nodes abound, so the most redundancy is best.
MOST_IS_BEST = {
    "workload.load": 0.01,
    "workload.tasks": 1,
    "workload.base_duration": 10,
    "stragglers.slowdown": {"dist": "uniform", "low": 1, "high": 9},
}
# Only crowding slows tasks, so a redundant one gains its job nothing and slows later jobs.
NONE_IS_BEST = {
    "cluster": {"nodes": 2, "cpu": 4},
    "stragglers.load_penalty": 3,
    "workload.load": 0.1,
    "workload.tasks": 1,
    "workload.base_duration": 10,
    "stragglers.slowdown": 1,
}


def trainer(case, out="trained", **options):
    brief = {"rounds": 6, "jobs": 200, "warm_up": 20, "validation_jobs": 20, "steps": 24}
    table = {"workers": 1, "validation_seeds": 1, "test_seeds": 1, "options": brief | options}
    overrides = {**case, "scheduler.policy": "learned-redundancy", "train": table}
    return Trainer(load_params("redundancy", overrides), Path(out))


def extras_chosen(case, model="trained/model.npz"):
    scheduler = {"policy": "learned-redundancy", "options": {"model": model}}
    run = Emulation("redundancy", {**case, "workload.jobs": 60, "scheduler": scheduler})
    run.finish()
    return Counter(job["launched_tasks"] - job["tasks"] for job in run.records.jobs)


@pytest.mark.parametrize("mode", ["episodic", "online"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_finds_that_the_most_redundancy_is_best(learner, mode):
    trainer(MOST_IS_BEST, learner=learner, mode=mode, max_extra=2, discount=0.5).run()
    assert extras_chosen(MOST_IS_BEST) == {2: 60}


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_finds_that_redundancy_can_cost_later_jobs(learner):
    trainer(NONE_IS_BEST, learner=learner, max_extra=1, discount=0.8).run()
    # The cost is clearest on an idle cluster, where the next job would have had a node to itself.
    idle = {**NONE_IS_BEST, "workload.load": 1e-5, "clock.slot": 1e6}
    assert extras_chosen(idle) == {0: 60}


@pytest.mark.parametrize(
    "options",
    [
        {"learner": "actor-critic", "critic": False, "state_size": 6},
        {"learner": "q", "exploration": "softmax", "state_size": 1},
        {"learner": "q-replay", "exploration": "epsilon", "epsilon": 0.5, "batch": 500},
        {"learner": "q", "state_size": 5},
    ],
)
def test_the_variants_find_it_too(options):
    trainer(MOST_IS_BEST, max_extra=1, discount=0.5, **options).run()
    assert extras_chosen(MOST_IS_BEST) == {1: 60}


@pytest.mark.parametrize(
    ("learner", "mode"), [("q-replay", "online"), ("actor-critic", "episodic")]
)
def test_an_interrupted_training_resumes_to_the_same_model(learner, mode):
    options = {"learner": learner, "mode": mode, "rounds": 4, "validate_every": 2, "jobs": 50}
    options |= {"steps": 8, "batch": 64}
    trainer({}, "whole", **options).run()

    def interrupt(row):
        if row["round"] == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer({}, "broken", **options).run(interrupt)
    resumed = trainer({}, "broken", **options)
    assert resumed.rounds_done == 2
    resumed.run()
    for name in ("model.npz", "curve.csv"):
        assert Path("broken", name).read_bytes() == Path("whole", name).read_bytes()


def test_online_training_counts_the_jobs_that_it_discards():
    overloaded = {**NONE_IS_BEST, "workload.load": 3, "clock.slot": 10}
    trainer(overloaded, mode="online", rounds=2, max_waiting=5, steps=1).run()
    # The nodes serve a third of the arrivals at most, so two or more go for each that stays.
    assert all(float(row["discarded"]) > 300 for row in csv_rows("trained/curve.csv"))


def test_ucb_tries_each_allowed_action_and_then_follows_the_bound():
    scorer, state = Scorer(Model.load(SHIPPED_MODEL)), [0.26, 0.44]
    assert cell(scorer, state) == "3 4"
    fresh = Exploration("ucb", ucb_weight=5)
    assert [fresh.choose(scorer, state, [9, 0, 0], Random())[0] for _ in range(4)] == [0, 1, 2, 0]
    # With 125 visits the bonuses are 5 √(2 ln 125) / 10 = 1.55 and twice that.
    for lead, action in ((1.5, 1), (1.6, 0)):
        seasoned = Exploration("ucb", ucb_weight=5, visits={"3 4": [100, 25, 0, 0, 0, 0]})
        assert seasoned.choose(scorer, state, [lead, 0], Random())[0] == action


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"discount": 1}, "train.options.discount"),
        ({"learner": "sarsa"}, "train.options.learner"),
        ({"mode": "online", "loads": [0.3]}, "train.options.loads"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        trainer({}, **options)
