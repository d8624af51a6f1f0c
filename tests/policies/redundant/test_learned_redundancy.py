import subprocess
import sys
from pathlib import Path

import pytest

from emulator import Emulation, InputError
from emulator.policies.redundant.learned import SHIPPED_MODEL
from emulator.support.models import Model
from tests.helpers import ROOT

LEARNED = {"scheduler.policy": "learned-redundancy"}


@pytest.mark.parametrize(("load", "best_threshold"), [(0.3, 1.227), (0.5, 1.319), (0.7, 1.692)])
def test_the_shipped_model_is_within_5_percent_of_the_best_published_threshold(
    load, best_threshold
):
    summary = Emulation("redundancy", {**LEARNED, "workload.load": load, "workload.jobs": 3000})
    assert summary.finish()["by_kind"]["redundant"]["avg_slowdown"] < 1.05 * best_threshold


def test_running_it_needs_neither_torch_nor_gymnasium():
    code = (
        "import sys, emulator;"
        f"emulator.Emulation('redundancy', {LEARNED | {'workload.jobs': 5}}).finish();"
        "print('torch' in sys.modules, 'gymnasium' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "False False\n", done.stderr


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("made_for", {"environment": "emulator/DL2-v0"}, "made for .*DL2-v0"),
        ("made_for", {"state_size": 3}, r"shape \(2,\), not \(3\)"),
        ("made_for", {"state_size": [2]}, "no valid state_size"),
        ("made_for", {"max_extra": 3}, r"shape \(6, 20\), not \(4, 20\)"),
        ("settings", {"scales": {"size": [1.0, 0.0]}}, "no valid scales"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(table, change, message):
    model = Model.load(SHIPPED_MODEL)
    getattr(model, table).update(change)
    Path("other.npz").write_bytes(model.to_bytes())
    with pytest.raises(InputError, match=f"other.npz: .*{message}"):
        Emulation("redundancy", {**LEARNED, "scheduler.options.model": "other.npz"})
