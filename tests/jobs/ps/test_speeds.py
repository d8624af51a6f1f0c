import statistics
from collections import Counter
from pathlib import Path

import pytest

from emulator import Emulation, InputError
from emulator.jobs.ps.catalogue import CATALOGUE, DL2_MODELS
from emulator.jobs.ps.fitted import fit_speeds
from emulator.jobs.ps.profiles import interpolate, read_profiles
from tests.helpers import csv_rows
from tests.ps_helpers import write_profile

GOOD = "('wlm', 'dist_sync', 160, 1, 2, [3.5, 4], [1.9], [0.4, 0.5])"


def test_both_speed_models_match_the_originals_spot_values(data):
    profiles = read_profiles(data / "dl2")
    for row in csv_rows(data / "dl2" / "speed_spots.csv"):
        model = CATALOGUE[row["model"]]
        table = interpolate(profiles[row["model"], "sync"].speeds, 17)
        speed = table[int(row["num_ps"])][int(row["num_workers"])]
        assert speed == pytest.approx(float(row["interpolated_speed"]), abs=1e-7)
        tasks = (Counter(map(int, row[key].split(";"))) for key in ("ps_nodes", "worker_nodes"))
        epochs = model.network.steps_per_second(*tasks, True) * 1200 / model.epoch_steps
        assert epochs == pytest.approx(float(row["epochs_per_slot_analytic"]))


@pytest.mark.parametrize("model", DL2_MODELS)
def test_the_catalogue_is_close_to_the_measurements(data, model):
    speeds, fit = read_profiles(data / "dl2")[model, "sync"].speeds, CATALOGUE[model].fit
    assert statistics.median(abs(fit.speed(*at) / z - 1) for at, z in speeds.items() if z) < 0.07


def test_the_catalogue_is_what_the_fitting_gives(data):
    fit = fit_speeds(read_profiles(data / "dl2")["wlm", "sync"].speeds)
    assert fit.speed(5, 2) == pytest.approx(CATALOGUE["wlm"].fit.speed(5, 2), rel=0.01)


def test_asynchronous_workers_do_not_wait_for_the_slowest():
    network, tasks = CATALOGUE["resnet-50"].network, ({0: 1}, {0: 1, 1: 2})
    near, far = (0.449 + 2 * 102.2 / bandwidth for bandwidth in (91.875, 91.875 / 2))
    assert network.steps_per_second(*tasks, True) == pytest.approx(3 / far)
    assert network.steps_per_second(*tasks, False) == pytest.approx(1 / near + 2 / far)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("__import__('os').mkdir('ran')", "should be"),
        (GOOD.replace("3.5", "__import__('os').mkdir('ran')"), "not a list of numbers"),
        (GOOD.replace("3.5", "nan"), "not finite"),
        (GOOD.replace("dist_sync", "local"), "mode"),
        (GOOD.replace("1, 2,", "0, 2,"), "p and w"),
        (GOOD.replace("1, 2,", "1, 1,"), "2 worker speeds"),
        (GOOD, "repeated from line 1"),
        (GOOD[:-20], "should be"),
    ],
)
def test_a_malformed_profile_line_is_named_and_never_evaluated(line, cause):
    Path("speeds.txt").write_text(f"{GOOD}\n\n{line}\n")
    with pytest.raises(InputError, match=rf"speeds.txt: line 3: .*{cause}"):
        Emulation("dl2", {"workload.profiles": "speeds.txt"})
    assert not Path("ran").exists()


def test_a_model_of_ones_own_takes_its_speeds_from_the_profiles():
    Path("jobs.csv").write_text("id,submit,model,epochs\na,0,mine,3\n")
    overrides = {
        "workload.trace": "jobs.csv",
        "workload.profiles": write_profile({(1, 1): 50}, "mine"),
        "ps.models.mine": {"like": "wlm", "epoch_samples": 1000, "worker": {"gpu": 2}},
        "ps.max_tasks": 1,
    }
    summary = Emulation("dl2", overrides).finish()
    assert (summary["avg_jct"], summary["gpu_seconds"]) == (60, 120)
