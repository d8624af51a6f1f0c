import numpy as np
import pytest

from emulator.support.data import detached
from emulator.support.tally import EXACT_LIMIT, Tally


@pytest.mark.parametrize(("count", "error"), [(1, 1e-9), (1000, 1e-9), (3 * EXACT_LIMIT, 6e-4)])
def test_percentiles_agree_with_numpy(count, error):
    values = np.random.default_rng(1).lognormal(5, 2, count)
    values[1::3] = 0
    first, tally = Tally(), Tally()
    first.extend(values[: count // 2].tolist())
    tally.restore(detached(first.snapshot()))
    tally.extend(values[count // 2 :].tolist())
    assert tally.percentiles([10, 50, 99]) == pytest.approx(
        np.percentile(values, [10, 50, 99]), rel=error
    )
    assert tally.mean() == pytest.approx(values.mean())
    assert len(tally.snapshot()["values"]) <= EXACT_LIMIT
