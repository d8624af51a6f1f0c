import math
from statistics import fmean, stdev

import numpy as np
import pytest

from emulator import Emulation
from emulator.config.distributions import Dolly, Fixed, Pareto, TruncatedPareto, Zipf
from emulator.jobs.redundant import formulas
from emulator.jobs.redundant.tuning import (
    JobMix,
    Service,
    Slowdowns,
    crude_wait,
    mgc_response,
    waiting_probability,
)
from tests.helpers import csv_rows

PARETO = Slowdowns(Pareto(low=1, alpha=3))
RATE = 2.60353


def double(k):
    return 2 * k


@pytest.fixture(scope="module")
def jobs():
    return JobMix.of(Zipf(high=10), Fixed(value=1), Pareto(low=10, alpha=3))


def test_order_statistics_match_the_reference_table(data):
    rows = csv_rows(data / "redundancy" / "order_statistics.csv")
    assert len(rows) == 30
    for row in rows:
        given = int(row["n"]), int(row["k"]), float(row["alpha"])
        ours = formulas.latency(*given), formulas.latency(*given, 2), formulas.cost(*given)
        theirs = [float(row[key]) for key in ("latency", "latency_second_moment", "cost")]
        assert ours == pytest.approx(theirs, abs=1e-6)


def test_a_moment_beyond_the_tail_index_is_infinite_and_bad_arguments_are_refused():
    assert formulas.latency(3, 3, 2, order=2) == math.inf
    with pytest.raises(ValueError, match="k should be"):
        formulas.cost(2, 3, 3)
    with pytest.raises(ValueError, match="alpha"):
        formulas.latency(2, 1, 1)


def assert_mean(values, expected):
    assert abs(np.mean(values) - expected) < 4 * np.std(values) / math.sqrt(len(values))


def test_replication_agrees_with_sampling():
    firsts = (1 + np.random.default_rng(1).pareto(3, (100_000, 4, 2))).min(axis=2)
    assert_mean(firsts.max(axis=1), formulas.replicated_latency(4, 2, 3))
    assert_mean(2 * firsts.sum(axis=1), formulas.replicated_cost(4, 2, 3))


@pytest.mark.parametrize("after", [0.5, 1.5, 4])
def test_relaunching_agrees_with_sampling(after):
    first, second = 1 + np.random.default_rng(2).pareto(3, (2, 100_000, 5))
    ends = np.where(first <= after, first, after + second)
    assert_mean(ends.max(axis=1), formulas.relaunch_latency(5, after, 3))
    assert_mean(ends.sum(axis=1), formulas.relaunch_cost(5, after, 3))


@pytest.mark.parametrize(
    ("expansion", "threshold", "expected"),
    [
        (int, math.inf, (1.9970, 29.956, 1778.2, 76.819)),
        (double, math.inf, (1.2269, 18.404, 462.3, 121.862)),
        (double, 77.141, (1.5329, 23.764, 1291.8, 97.871)),
        (lambda k: k + 3, math.inf, (1.2444, 18.666, 479.9, 116.321)),
    ],
)
def test_means_over_the_default_jobs_are_the_published_ones(jobs, expansion, threshold, expected):
    service = jobs.service(PARETO, expansion, threshold)
    assert list(vars(service).values()) == pytest.approx(expected, rel=3e-4)


@pytest.mark.parametrize(
    ("threshold", "load", "expected"), [(0, 0.9, 30.98), (77.141, 0.7, 25.50), (1e18, 0.5, 18.75)]
)
def test_the_mgc_approximation_gives_the_published_responses(jobs, threshold, load, expected):
    service = jobs.service(PARETO, double, threshold)
    assert mgc_response(service, RATE * load, 200) == pytest.approx(expected, rel=2e-3)


def test_it_is_exact_for_markovian_queues_and_infinite_beyond_capacity():
    exponential = Service(slowdown=1, time=1, time_squared=2, cost=1)
    assert mgc_response(exponential, 0.75, 1) == pytest.approx(4)
    assert mgc_response(exponential, 1, 2) == pytest.approx(4 / 3)
    assert waiting_probability(1e6, 0.5) == 0
    assert crude_wait(exponential, 0.75, 1) == pytest.approx(0.75 / 0.25)
    assert mgc_response(exponential, 2, 2) == crude_wait(exponential, 2, 2) == math.inf


def test_the_best_threshold_shrinks_with_the_load(jobs):
    best = [jobs.best_threshold(PARETO, double, RATE * load, 200) for load in (0.3, 0.7, 0.8, 1.1)]
    assert best[0] == math.inf
    assert 60 < best[1] < 90
    assert 25 < best[2] < 55
    assert best[3] == 0


def test_integrating_a_distribution_agrees_with_the_closed_forms():
    nearly = Slowdowns(TruncatedPareto(low=1, high=1e9, alpha=3))
    assert nearly.moments(8, 5) == pytest.approx((1.355964, 1.878174, 9.966054), rel=1e-3)
    exact = formulas.relaunch_latency(5, 2, 3)
    assert nearly.relaunch_latency(5, 2) == pytest.approx(exact, rel=5e-3)
    assert all(4.3 < PARETO.best_relaunch(k) < 4.7 for k in (1, 5, 10))
    assert Slowdowns(Fixed(value=2)).best_relaunch(3) == math.inf


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, (formulas.latency(5, 5, 3), 7.5)),
        ({"scheduler.options.extra": 3}, (1.355964, 9.966054)),
        ({"scheduler.options.factor": 2, "stragglers.slowdown.alpha": 2.1}, (1.373914, 12.845845)),
        (
            {"scheduler.policy": "relaunch", "scheduler.options.after": 1.5},
            (formulas.relaunch_latency(5, 1.5, 3), 5 * 1.722222),
        ),
        (
            {"scheduler.options.extra": 2, "stragglers.slowdown": "dolly"},
            Slowdowns(Dolly()).moments(7, 5)[::2],
        ),
    ],
)
def test_with_no_queue_service_time_and_cost_are_the_closed_forms(overrides, expected):
    light = {"workload.jobs": 2000, "workload.load": 0.05, "workload.tasks": 5}
    run = Emulation("redundancy", {**light, "workload.task_cpus": 0.5, **overrides})
    assert run.finish()["max_wait"] == 0
    service = [job["run_time"] / job["base_duration"] for job in run.records.jobs]
    cost = [job["cpu_seconds"] / job["base_duration"] / 0.5 for job in run.records.jobs]
    for values, mean in zip((service, cost), expected, strict=True):
        assert abs(fmean(values) - mean) < 3.5 * stdev(values) / math.sqrt(len(values))
