"""A quick part of `python -m benchmarks results.redundancy`."""

import pytest

from benchmarks.results.redundancy import CASES, Case, figures

QUICK = [
    Case("d=57.614", 0.7),
    Case("d=77.141", 0.3, "Dolly"),
    Case("d=43.03", 0.2, "Pareto(1;2.1)"),
    Case("a=3", 0.5),
    Case("w=1.5", 0.7),
]


@pytest.mark.parametrize("case", QUICK, ids=lambda case: case.policy)
def test_mean_slowdown_is_within_3_percent_of_the_published_one(case, data):
    assert case in CASES
    published = float(case.published(data)["mean_slowdown"])
    assert figures(case.overrides(), 8000, 1)["avg_slowdown"] == pytest.approx(published, rel=0.03)
