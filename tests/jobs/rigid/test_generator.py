"""The rigid generator against closed forms. Tolerances are four standard errors or wider."""

import math
from itertools import pairwise
from statistics import fmean

import pytest

from emulator.engine.workload import FRACTIONS
from emulator.runtime.inputs import open_workload
from emulator.runtime.setup import load_params

COUNT = 10_000
DAY = 86400


def workload(seed=1, **settings):
    return open_workload(load_params({"seed": seed, "workload": {"jobs": COUNT, **settings}}))


def drawn(field, **settings):
    return [spec[field] for spec in workload(**settings).jobs()]


def assert_follows(values, cumulative):
    """Kolmogorov and Smirnov's test, at a level of one in ten thousand."""
    count = len(values)
    distance = max(abs(cumulative(x) - (n + 0.5) / count) for n, x in enumerate(sorted(values)))
    assert distance < math.sqrt(-math.log(1e-4 / 2) / (2 * count))


def test_poisson_arrivals_have_exponential_gaps():
    gaps = [b - a for a, b in pairwise([0, *drawn("submit", interval=30)])]
    assert_follows(gaps, lambda gap: 1 - math.exp(-gap / 30))


def test_uniform_arrivals_fill_their_window_in_order():
    times = drawn("submit", arrival="uniform", interval=2)
    assert times == sorted(times)
    assert_follows(times, lambda time: time / (2 * COUNT))


def test_daily_arrivals_follow_their_cosine_at_the_mean_rate():
    times = drawn("submit", arrival="daily", interval=600, daily_swing=0.5, daily_peak=6)
    assert times[-1] / COUNT == pytest.approx(600, rel=0.05)

    def share(time):
        return time / DAY + 0.5 / math.tau * (math.sin(math.tau * (time / DAY - 0.25)) + 1)

    assert_follows([time % DAY for time in times if time < times[-1] // DAY * DAY], share)


@pytest.mark.parametrize(
    ("duration", "cumulative"),
    [
        ({"dist": "exponential", "mean": 50}, lambda x: 1 - math.exp(-x / 50)),
        ({"dist": "pareto", "low": 10, "alpha": 1.5}, lambda x: 1 - (10 / x) ** 1.5),
        (
            {"dist": "lognormal", "mean": 50, "sigma": 2},
            lambda x: (1 + math.erf((math.log(x / 50) + 2) / (2 * math.sqrt(2)))) / 2,
        ),
    ],
)
def test_durations_follow_their_distribution(duration, cumulative):
    assert_follows(drawn("duration", duration=duration), cumulative)


def test_sizes_are_rounded_up_to_whole_gpus_or_hundredths():
    assert set(drawn("duration", duration=7, jobs=9)) == {7}
    sizes = drawn("gpus", gpus=[0.07, 0.251, 1.2])
    assert set(sizes) == {0.07, 0.26, 2}
    assert fmean(size == 2 for size in sizes) == pytest.approx(1 / 3, abs=0.02)
    assert FRACTIONS in workload(gpus=[0.5, 1]).fields
    assert FRACTIONS not in workload(gpus=[1, 2]).fields


def test_a_seed_fixes_the_jobs_and_each_quantity_has_its_own_stream():
    jobs = workload(jobs=50, tenants=3).jobs
    assert list(jobs()) == list(jobs()) == list(workload(jobs=50, tenants=3).jobs())
    assert drawn("submit", jobs=50) == drawn("submit", jobs=50, gpus=[1, 8], duration=5)
    assert drawn("submit", jobs=50) != drawn("submit", jobs=50, seed=2)
