"""Energy and money, against cases worked out by hand."""

from pathlib import Path

import pytest

from emulator import Emulation
from emulator.support.errors import InputError
from tests.helpers import FAULTS, assert_restores, cli, emulate, rigid, run, stats_lines, summary_of

HOUR = 3600
GPU_WATTS = {"gpu_idle_watts": 50, "gpu_busy_watts": 300}


def finish(specs, cluster, **tables):
    return emulate(specs, params={"cluster": cluster, **tables}).finish()


def test_a_run_without_draws_or_prices_reports_neither():
    summary = finish([rigid("a", 0, 1, HOUR)], {"nodes": 1, "gpu": 4})
    assert not {"energy_wh", "money"} & set(summary)


def test_gpus_draw_busy_watts_while_held_and_idle_watts_otherwise():
    jobs = [rigid("a", 0, 3, HOUR), rigid("b", 0, 1, 2 * HOUR)]
    summary = finish(jobs, {"nodes": 2, "gpu": 4, **GPU_WATTS})
    first_hour, second_hour = 4 * 300 + 4 * 50, 300 + 7 * 50
    assert summary["energy_wh"] == first_hour + second_hour
    assert summary["peak_watts"] == first_hour
    assert summary["avg_watts"] == (first_hour + second_hour) / 2


def test_the_curve_follows_the_cores_where_gpus_have_their_own_watts():
    cluster = {"nodes": 1, "gpu": 2, "cpu": 8, "power": [100, 180, 200], **GPU_WATTS}
    summary = finish([rigid("a", 0, 2, HOUR, cpus=2)], cluster)
    assert summary["energy_wh"] == 140 + 2 * 300


def test_the_curve_follows_the_gpus_where_they_have_none():
    cluster = {"nodes": 1, "gpu": 4, "cpu": 8, "power": [100, 500]}
    assert finish([rigid("a", 0, 3, HOUR)], cluster)["energy_wh"] == 400


def test_fractions_keep_one_device_busy():
    jobs = [rigid("a", 0, 0.25, HOUR), rigid("b", 0, 0.5, HOUR)]
    assert finish(jobs, {"nodes": 1, "gpu": 2, **GPU_WATTS})["energy_wh"] == 300 + 50


def test_an_exclusive_job_keeps_busy_only_what_it_uses():
    job = rigid("a", 0, 1, HOUR, exclusive=True)
    assert finish([job], {"nodes": 1, "gpu": 4, **GPU_WATTS})["energy_wh"] == 300 + 3 * 50


def test_empty_nodes_sleep_and_groups_inherit():
    groups = [
        {"name": "awake", "nodes": 1, "gpu": 1, "sleep_fraction": 1},
        {"name": "sleepy", "nodes": 2, "gpu": 0, "power": [40, 90]},
    ]
    cluster = {"power": [100, 200], "sleep_fraction": 0.25, "groups": groups}
    summary = finish([rigid("a", HOUR, 1, HOUR)], cluster)
    assert summary["energy_wh_by_group"] == {"awake": 100 + 200, "sleepy": 2 * 2 * 10}


def test_nodes_that_are_down_or_off_draw_nothing_and_pay_no_rent():
    cluster = {"nodes": 2, "max_nodes": 5, "gpu": 1, "power": [100, 200], "node_price": 3}
    failure = {"time": HOUR, "type": "fail", "node": 1, "duration": 2 * HOUR}
    summary = finish([rigid("a", 0, 1, 4 * HOUR)], cluster, faults={"events": [failure]})
    assert summary["energy_wh"] == 4 * 200 + 2 * 100
    assert summary["money"] == (4 + 2) * 3


def test_money_is_rent_and_the_energy_bought():
    cluster = {"nodes": 2, "gpu": 1, "power": [500, 1500], "node_price": 1.25}
    summary = finish([rigid("a", 0, 1, 3 * HOUR)], cluster, energy={"price": 0.2, "pue": 1.5})
    assert summary["money_for_energy"] == pytest.approx(6 * 1.5 * 0.2)
    assert summary["money_for_nodes"] == pytest.approx(2 * 3 * 1.25)
    assert summary["money"] == pytest.approx(1.8 + 7.5)


def test_rent_needs_no_draw():
    summary = finish([rigid("a", 0, 1, HOUR)], {"nodes": 3, "gpu": 1, "node_price": 2})
    assert summary["money"] == pytest.approx(6)
    assert "energy_wh" not in summary


def test_slot_lines_add_up_to_the_gpu_seconds():
    overrides = {f"cluster.{key}": watts for key, watts in GPU_WATTS.items()}
    result = run("demo", {**overrides, "workload.jobs": 60, "energy.price": 0.1})
    summary, lines = result.summary, stats_lines(result.folder)
    joules = 32 * 50 * summary["makespan"] + 250 * summary["gpu_seconds"]
    starts = [0, *(line["time"] for line in lines)]
    by_slot = sum(
        line["watts"] * (line["time"] - t) for line, t in zip(lines, starts, strict=False)
    )
    assert by_slot == pytest.approx(joules, rel=1e-6)
    assert lines[-1]["energy_wh"] == summary["energy_wh"] == pytest.approx(joules / HOUR)
    assert lines[-1]["money"] == pytest.approx(joules / HOUR / 1000 * 0.1, abs=1e-5)


def test_the_meter_restores_under_faults():
    overrides = {"cluster.power": [90, 200], "cluster.node_price": 2, "energy.price": 0.3}
    assert_restores(Emulation("demo", {**overrides, **FAULTS, "workload.jobs": 40}))


@pytest.mark.parametrize(
    ("before", "after", "by_group", "watts"),
    [
        ({"power": [10, 100]}, [[10, 700]], {"0": 100 + 700}, 400),
        ({}, [[10, 700]], {"0": 700}, 700),
        ({"power": [10, 100]}, [[10, 100], [30, 90]], {"0": 200, "1": 30}, 115),
    ],
)
def test_a_branch_meters_the_rest_of_the_run_with_its_own_draws(before, after, by_group, watts):
    Path("jobs.csv").write_text(f"id,submit,gpus,duration\na,0,1,{2 * HOUR}\n")
    cluster = {"gpu": 1, "groups": [{"nodes": 1} | before]}
    source = run({"cluster": cluster, "workload": {"trace": "jobs.csv"}}).folder
    listed = ", ".join(f"{{nodes = 1, power = {curve}}}" for curve in after)
    change = f"cluster.groups=[{listed}]"
    result = cli("resume", source, "--at", HOUR, "--set", change, "--out", "branch")
    assert result.returncode == 0, result.stderr
    summary = summary_of("branch")
    assert (summary["energy_wh_by_group"], summary["avg_watts"]) == (by_group, watts)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"cluster.power": [100, 150, 140]}, "cluster.power.*150 W at 50% and 140 W at 100%"),
        ({"cluster.power": [100, 100]}, "should increase with load"),
        ({"cluster.power": [100]}, "at 0% and at 100% load"),
        ({"cluster.power": [-1, 5]}, "should lie between 0"),
        ({"cluster.gpu_busy_watts": 300}, "gpu_idle_watts.*is required with gpu_busy_watts"),
        ({"cluster.gpu_busy_watts": 30, "cluster.gpu_idle_watts": 50}, "should be above"),
        ({"cluster.gpu_busy_watts": 9, "cluster.gpu_idle_watts": 5, "cluster.gpu": 0}, "has GPUs"),
        ({"energy.price": 0.2}, "energy.*no node draws power"),
        ({"cluster.sleep_fraction": 0.2}, "no node draws power"),
        ({"cluster.node_price": -1}, "node_price"),
    ],
)
def test_impossible_settings_name_their_key(overrides, message):
    with pytest.raises(InputError, match=message):
        emulate([rigid("a", 0, 1, 1)], overrides)


def test_a_falling_curve_is_status_2_and_writes_nothing(tmp_path):
    result = cli("run", "metanet", "--set", "cluster.groups.1.power=[90, 80]", "--out", "out")
    assert result.returncode == 2
    assert "cluster.groups.1.power" in result.stderr and "should increase" in result.stderr
    assert not (tmp_path / "out").exists()
