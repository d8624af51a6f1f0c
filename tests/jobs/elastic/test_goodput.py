from random import Random

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize

from emulator.jobs.elastic import catalogue
from emulator.jobs.elastic.application import packed
from emulator.jobs.elastic.fitting import fit_step_time
from emulator.jobs.elastic.goodput import GoodputModel
from emulator.jobs.elastic.library import Library
from emulator.runtime.setup import load_params
from tests.helpers import csv_rows

TERMS = ("alpha_c", "beta_c", "alpha_n", "beta_n", "alpha_r", "beta_r", "gamma")
FIT = (0.02, 0.0007, 0.09, 0.004, 0.02, 0.001, 1.5)


def predicted(fit, nodes, gpus, batch):
    compute, extra = fit[0] + fit[1] * batch, np.maximum(gpus - 2, 1e-8)
    network = np.where(nodes > 1, fit[2] + fit[3] * extra, fit[4] + fit[5] * extra)
    return compute, (compute ** fit[6] + np.where(gpus > 1, network, 1e-8) ** fit[6]) ** (
        1 / fit[6]
    )


def published_loss(fit, steps):
    nodes, gpus, batch, step, sync = np.array(steps).T
    errors = np.log(np.array(predicted(fit, nodes, gpus, batch)) / [step - sync, step])
    penalty = 1e-3 * (fit[6] - 1) ** 2 + 1e-2 * ((fit[3] / fit[2]) ** 2 + (fit[5] / fit[4]) ** 2)
    return np.sqrt((errors**2).mean(axis=1)).sum() + penalty


def test_the_best_batch_and_goodput_are_the_originals(data):
    library = Library(load_params("pollux"))
    for row in csv_rows(data / "pollux" / "expected" / "spot_goodput.csv"):
        gradients = float(row["grad_sqr"]), float(row["grad_var"])
        fit = [float(row[term]) for term in TERMS]
        model = GoodputModel(library.get(row["app"]).limits, fit, gradients)
        size = int(row["nodes"]), int(row["gpus"])
        assert model.goodput(*size) == approx(float(row["goodput"]))
        passes = int(row["accum_steps"]) + 1
        local_batch = min(int(row["local_bsz"]), model.limits.max_batch // (size[1] * passes))
        assert model.batch(*size) == (local_batch, passes)


def test_the_table_holds_the_sizes_that_can_be_placed():
    model = GoodputModel(catalogue.built_in("cifar10").limits, FIT, (0.1, 2.0))
    one_node, spread = model.table(6, 4).tolist()
    assert one_node == [0, *(model.goodput(1, gpus) for gpus in range(1, 5)), 0, 0]
    assert spread == [0, 0, *(model.goodput(2, gpus) for gpus in range(2, 7))]


def test_a_fit_recovers_the_terms_behind_exact_measurements():
    steps = []
    for nodes, gpus in ((1, 1), (1, 2), (1, 4), (2, 4), (4, 16)):
        for batch in (32, 128, 512):
            compute, step = map(float, predicted(FIT, nodes, gpus, batch))
            steps.append((nodes, gpus, batch, step, step - compute))
    assert fit_step_time(steps) == approx(FIT, rel=0.01)


def test_what_is_not_measured_is_assumed_free_or_nearly():
    assert fit_step_time([(1, 1, 100, 0.5, 0.0)])[:6] == approx(
        (0.25, 0.0025, 0, 0, 0, 0), abs=1e-4
    )
    fit = fit_step_time([(1, 1, 100, 0.5, 0.0), (1, 2, 100, 0.7, 0.2)])
    assert fit[2:6] == approx((0.22, 0, 0.2, 0), abs=2e-3)


@pytest.mark.parametrize("name", catalogue.entries())
def test_a_fit_is_as_good_as_scipys_from_the_same_start(name):
    application, random = catalogue.built_in(name), Random(name)
    for _ in range(2):
        steps = []
        for gpus in (1, 2, 4, 8, *random.choices(range(3, 33), k=5)):
            counts, batch = packed(gpus, 4), random.randint(*application.limits[2:4])
            step, sync, _ = application.timing(counts, batch)
            noise = random.uniform(0.9, 1.1)
            steps.append((len(counts), gpus, batch, step * noise, sync * noise))
        bounds = [(1e-8, None)] * 6 + [(1, 10)]
        scipys = minimize(published_loss, [0.1, 0.01] * 3 + [1.001], (steps,), bounds=bounds)
        assert published_loss(fit_step_time(steps), steps) <= scipys.fun + 1e-3
