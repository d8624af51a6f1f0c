"""Training MetaNet's networks, on cases whose answers are known."""

import signal
from pathlib import Path

import numpy as np
import pytest
import torch

from emulator import InputError
from emulator.learning.metanet import networks
from emulator.learning.metanet.accuracy import accuracy
from emulator.learning.metanet.forks import compare
from emulator.learning.metanet.learner import FORK_ROUNDS, MetaNetLearner, MetaNetTraining
from emulator.learning.metanet.samples import collect, exploring
from emulator.learning.networks import weights
from emulator.learning.trainer import Trainer
from emulator.learning.workers import Workers
from emulator.policies import Decision
from emulator.policies.shared.learned import SHIPPED_MODEL
from emulator.policies.shared.networks import Selector
from emulator.policies.shared.portfolio import FORECASTERS, SCHEDULERS
from emulator.runtime.setup import load_params
from emulator.support.models import Model
from tests.helpers import finished_jobs
from tests.shared_tasks import HOST, on_hosts, task

TWO_HOSTS = {"nodes": 2, "cpu": 1, "power": [100, 200]}


@pytest.fixture(autouse=True)
def _without_pictures(monkeypatch):
    monkeypatch.setattr("emulator.learning.trainer.curve_png", lambda rows, stages: b"")


def trace_params(rows, cluster):
    Path("tasks.csv").write_text("\n".join(["id,submit,work", *rows]))
    tables = {"clock": {"slot": 5}, "cluster": cluster, "workload": {"trace": "tasks.csv"}}
    return load_params(tables)


def on(node, *names):
    return Decision({name: {"placement": [[node, "worker", 1]]} for name in names})


def brief_training(policy, out, **options):
    """On two like hosts, with tasks that are either over within an interval or far from it."""
    workload = {"generator": "shared", "intervals": 150, "batch": [0.4], "applications": [7, 20]}
    brief = {"runs": 2, "varied_runs": 0, "cost_steps": 500, "forecast_steps": 100, **options}
    tables = {
        "clock": {"slot": 5},
        "cluster": TWO_HOSTS,
        "workload": {**workload, "noise": 1},
        "scheduler": {"policy": policy},
        "train": {"workers": 1, "validation_seeds": 1, "test_seeds": 1, "options": brief},
    }
    return Trainer(load_params(tables), Path(out))


@pytest.mark.parametrize("policy", SCHEDULERS)
def test_a_brief_training_learns_to_join_the_host_that_is_about_to_be_free(policy):
    brief_training(policy, "out").run()
    for soon_free in (0, 1):
        works = {"long": (0, 40), "short": (0, 5.5), "new": (5, 20)}
        tasks = [task(name, submit, work, estimate=work) for name, (submit, work) in works.items()]
        emulation = on_hosts(tasks, TWO_HOSTS, policy, {"model": "out/model.npz"})
        emulation.next_decision()
        emulation.decide(
            Decision(on(soon_free, "short").allocate | on(1 - soon_free, "long").allocate)
        )
        assert finished_jobs(emulation)["long"]["finished"] == 40


def test_the_selector_recovers_the_winner_of_each_regime():
    torch.manual_seed(1)
    params = load_params("metanet")
    learner = MetaNetLearner(params, MetaNetTraining(varied_runs=0), Workers(1))
    random = np.random.default_rng(1)

    def states(regimes):
        """Light or crowded hosts, with a small, middling or large batch."""
        centres = [[0.2 + regime // 3] * 10 + [0.8 * (regime % 3) + 0.2, 0.5] for regime in regimes]
        return centres + random.uniform(-0.1, 0.1, (len(regimes), 12))

    regimes, effort = random.integers(6, size=600), np.array([90, 180, 320, 250, 250, 20])
    costs = random.normal(0, 0.03, (600, 6)) - 0.05 * np.eye(6)[regimes]
    learner.trials = [states(regimes), costs, np.tile(effort, (600, 1))]
    stage = learner.stages()[-1]
    for number in range(FORK_ROUNDS, stage.rounds):
        learner.learn(stage, number)
    costs, efforts = Selector(learner.model(), 6)(states(range(6)))
    assert costs.argmin(axis=1).tolist() == list(range(6))
    assert (costs + 0.01 * efforts).argmin(axis=1).tolist() == [5] * 6


def test_the_whole_training_resumes_to_the_same_model_and_learns_the_efforts():
    def training(out):
        options = {"runs": 1, "varied_runs": 1, "selector_runs": 1, "selector_steps": 200}
        options |= {"cost_steps": 20, "forecast_steps": 10}
        train = {"workers": 1, "validation_seeds": 1, "test_seeds": 1, "options": options}
        overrides = {"workload.intervals": 10, "workload.batch": [2], "train": train}
        return Trainer(load_params("metanet", overrides), Path(out))

    training("whole").run()
    broken = training("broken")
    with pytest.raises(KeyboardInterrupt):
        broken.run(lambda row: "states" in row and signal.raise_signal(signal.SIGINT))
    training("broken").run()
    assert Path("whole/model.npz").read_bytes() == Path("broken/model.npz").read_bytes()
    _, efforts = Selector(Model.load("whole/model.npz"), 6)(broken.learner.trials[0])
    assert efforts.mean(axis=0)[[0, 1, 2, 5]] == pytest.approx([90, 180, 320, 100], rel=0.2)


def test_a_cluster_without_cores_is_refused_before_training_starts():
    with pytest.raises(InputError, match=r"cluster\.groups\.0\.cpu.*is required"):
        Trainer(load_params("metanet", {"cluster.groups.0.cpu": None}), Path("out"))


@pytest.mark.parametrize("name", FORECASTERS)
def test_numpy_runs_a_forecaster_as_torch_does(name):
    torch.manual_seed(1)
    network, states = networks.build(name), 5 * torch.rand(3, 5, 7, 6)
    twin = FORECASTERS[name](Model({}, weights(**{name: network})), name)
    assert twin(states.numpy()) == pytest.approx(network(states).detach().numpy(), abs=1e-6)


def test_samples_hold_what_happened_in_the_next_interval():
    """At 5 s `a` has 1 left. Three share two cores for 1.5 s, then two run for 1 s, then one."""
    samples = collect(trace_params(["a,0,6", "b,5,2", "c,5,9"], HOST))
    watts = (2.5 * 200 + 2.5 * 160) / 5
    assert samples.outcomes[1] == pytest.approx([(watts - 10) / 190, 1.5 * 1 / 5 / 2])
    assert samples.inputs[1, 3] == 3 / 2
    assert np.isnan(samples.surviving[0, 0]) and samples.surviving[1, 0] == pytest.approx(1.5 / 5)


@pytest.mark.parametrize("later", [[], ["z,21,300"]])
def test_forks_differ_by_the_cost_of_their_answers_alone(later):
    """Together: 40 s of delay, and 100 W above idle for 40 s. Apart: twice 100 W for 20 s."""
    emulation = exploring(
        trace_params(["a,0,20", "b,0,20", *later], TWO_HOSTS | {"power": [1e-9, 100]})
    )
    emulation.next_decision()
    apart = Decision(on(0, "a").allocate | on(1, "b").allocate)
    costs = compare(emulation, [apart, on(0, "a", "b"), apart], horizon=17.5)
    assert costs - costs[0] == pytest.approx([0, 40 / (5 * 2) / 2, 0], abs=1e-6)


def test_the_shipped_networks_predict_fresh_runs():
    model = Model.load(SHIPPED_MODEL)
    runs = [collect(load_params("metanet", {"seed": seed})) for seed in (3_000_100, 3_000_101)]
    assert accuracy(model, "cost", runs)["r2"] >= 0.95
    assert 0.90 <= accuracy(model, "cautious", runs)["coverage"] <= 0.99
    for name in FORECASTERS:
        assert accuracy(model, name, runs)["error_over_persistence"] <= 0.7
