from random import Random

import pytest

from emulator.jobs.ps.losses import LossCurve
from emulator.policies.ps.fits import fit_loss, fit_speed

SIZES = [(p, w) for p in (1, 2, 3, 5, 8, 12, 16) for w in (1, 2, 3, 5, 8, 12, 16)]


def noisy(speed):
    random = Random(1)
    return {(p, w): (speed(p, w) * random.gauss(1, 0.02), 1) for p, w in SIZES}


def test_the_synchronous_fit_recovers_known_coefficients():
    points = noisy(lambda p, w: 1 / (8 / w + 3 + 1.5 * w / p + 0.4 * w + 0.3 * p))
    assert fit_speed(points, sync=True) == pytest.approx([8, 3, 1.5, 0.4, 0.3], rel=0.1)


def test_the_asynchronous_fit_recovers_known_coefficients():
    points = noisy(lambda p, w: w / (4 + 1.5 * w / p + 0.4 * w + 0.3 * p))
    assert fit_speed(points, sync=False) == pytest.approx([4, 1.5, 0.4, 0.3], rel=0.1)


def test_coefficients_are_never_negative():
    assert min(fit_speed(noisy(lambda p, w: 1 / (10 - 0.3 * p)), sync=True)) == 0


def test_too_few_positive_speeds_give_no_fit():
    points = {size: (float(index > 1), 1) for index, size in enumerate(SIZES[:6])}
    assert fit_speed(points, sync=True) is None


def test_the_loss_fit_recovers_a_known_curve():
    random = Random(2)
    losses = [(1 / (0.2 * k + 0.3) + 0.5) * random.gauss(1, 0.005) for k in range(1, 31)]
    assert fit_loss(losses) == pytest.approx((0.2, 0.3, 0.5), rel=0.1)


@pytest.mark.parametrize("losses", [[3, 2], [2, 2, 2], [1, 2, 3], [3, 2, -1]])
def test_losses_that_do_not_fall_give_no_fit(losses):
    assert fit_loss(losses) is None


def test_convergence_needs_a_full_window():
    # 1/(k - 9 + 1) - 1/(k + 1) <= 0.05 from (k - 8)(k + 1) >= 180, which k = 18 first meets.
    assert LossCurve(1, 1, 0).converges_at(10, 0.05, 100) == 18
    assert LossCurve(1, 1, 0).converges_at(10, 5, 100) == 10
    assert LossCurve(1, 1, 0).converges_at(10, 1e-9, 100) == 100
