import math
from random import Random
from statistics import fmean

import pytest
from scipy import stats

from emulator import InputError
from emulator.config.distributions import DISTRIBUTIONS, as_distribution
from emulator.runtime.setup import load_params

DOLLY = (0.23, 0.14, 0.09, 0.03, 0.08, 0.10, 0.04, 0.14, 0.12, 0.021, 0.007, 0.002)
CASES = [
    ({"dist": "fixed", "value": 3}, stats.rv_discrete(values=([3], [1.0]))),
    ({"dist": "uniform", "low": 2, "high": 5}, stats.uniform(2, 3)),
    ({"dist": "exponential", "mean": 4}, stats.expon(scale=4)),
    ({"dist": "lognormal", "mean": math.exp(0.125), "sigma": 0.5}, stats.lognorm(0.5)),
    ({"dist": "pareto", "low": 10, "alpha": 3}, stats.pareto(3, scale=10)),
    (
        {"dist": "truncated-pareto", "low": 10, "high": 1000, "alpha": 1.1},
        stats.truncpareto(1.1, 100, scale=10),
    ),
    (
        {"dist": "choice", "values": [4, 1, 9], "weights": [1, 3, 0]},
        stats.rv_discrete(values=([1, 4], [0.75, 0.25])),
    ),
    ({"dist": "discrete-uniform", "low": 10, "high": 100}, stats.randint(10, 101)),
    ({"dist": "zipf", "high": 10, "exponent": 1.5}, stats.zipfian(1.5, 10)),
    ({"dist": "dolly"}, stats.rv_discrete(values=([i + 1.005 for i in range(12)], DOLLY))),
]
every_case = pytest.mark.parametrize(("table", "reference"), CASES, ids=list(DISTRIBUTIONS))


@every_case
def test_moments_and_points_agree_with_scipy(table, reference):
    distribution = as_distribution(table)
    points = distribution.points()
    assert [x for x, _ in points] == sorted(x for x, _ in points)
    for order in (1, 2):
        expected = reference.moment(order)
        assert distribution.moment(order) == pytest.approx(expected, rel=1e-6)
        assert sum(p * x**order for x, p in points) == pytest.approx(expected, rel=1e-4)
    assert distribution.bounds() == pytest.approx(reference.support(), abs=0.006)


@every_case
def test_draws_follow_the_distribution(table, reference):
    draw = as_distribution(table).sampler(Random(1))
    values = [draw() for _ in range(20_000)]
    assert abs(fmean(values) - reference.mean()) <= 4 * reference.std() / math.sqrt(len(values))
    for share in (0.1, 0.5, 0.95):
        cut = reference.ppf(share) + 0.006
        assert fmean(x <= cut for x in values) == pytest.approx(reference.cdf(cut), abs=0.012)


def test_a_truncated_pareto_has_a_mean_where_the_order_equals_alpha():
    rate = as_distribution({"dist": "truncated-pareto", "low": 0.1, "high": 5, "alpha": 1})
    assert rate.moment(1) == pytest.approx(0.1 * math.log(50) / 0.98)


def test_only_whole_valued_distributions_say_so():
    whole = [table["dist"] for table, _ in CASES if as_distribution(table).whole()]
    assert whole == ["fixed", "choice", "discrete-uniform", "zipf"]
    assert not as_distribution([1, 2.5]).whole()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{dist="pareto",low=1,alpha=1}', "duration.alpha.*mean is infinite"),
        ('{dist="pareto",low=0,alpha=2}', "duration.low.*greater than 0"),
        ('{dist="truncated-pareto",low=5,high=5,alpha=1}', "duration.high.*above low"),
        ('{dist="truncated-pareto",low=1,high=5,alpha=0}', "duration.alpha"),
        ('{dist="zipf",low=0,high=5}', "duration.low"),
        ('{dist="zipf",low=6,high=5}', "duration.high.*at least low"),
        ('{dist="zipf",high=1000000000000}', "duration.high"),
        ('{dist="discrete-uniform",low=1.5,high=5}', "duration.low.*integer"),
        ('{dist="uniform",low=0,high=1e308}', "duration.high"),
        ('{dist="choice",values=[1,2],weights=[0,0]}', "duration.weights"),
        ('{dist="dolly",alpha=2}', "duration.alpha.*unknown key"),
        ('{dist="zipff",high=2}', 'did you mean "zipf"'),
        ("pareto", "duration.low.*is required"),
        ("-1", "greater than or equal to 0"),
    ],
)
def test_impossible_parameters_are_refused_by_key(text, message):
    with pytest.raises(InputError, match=message):
        load_params("demo", [f"workload.duration={text}"])
