"""Windows of a trace and sets of traces, which the seed picks from."""

from itertools import combinations
from pathlib import Path

import pytest

from emulator import InputError
from emulator.runtime.replay import replay
from emulator.runtime.setup import Setup, load_params
from tests.helpers import run


def write(name, submits, gpus=lambda submit: 1):
    rows = "".join(f"j{submit},{submit},{gpus(submit)},5\n" for submit in submits)
    Path(name).write_text("id,submit,gpus,duration\n" + rows)
    return name


def setup(trace, seed=1, **more):
    keys = {f"trace.{key}": value for key, value in more.items()}
    return Setup.of(load_params("replay", {"workload.trace": trace, "seed": seed, **keys}))


def test_windows_are_apart_until_the_trace_is_used_up_and_hold_exactly_their_jobs():
    trace = write("t.csv", range(0, 1050, 7))
    workloads = [setup(trace, seed, window=100, load=2).workload for seed in range(41, 52)]
    for workload in workloads:
        start, end = workload.window
        inside = [submit for submit in range(0, 1050, 7) if start <= submit < end]
        assert end - start == pytest.approx(100) and 0 <= start <= 943
        assert [job["id"] for job in workload.jobs()] == [f"j{submit}" for submit in inside]
        assert [job["submit"] for job in workload.jobs()] == pytest.approx(
            [(submit - start) / 2 for submit in inside]
        )
    overlapping = [
        (one, other)
        for (one, a), (other, b) in combinations(enumerate(w.window for w in workloads), 2)
        if a[0] < b[1] and b[0] < a[1]
    ]
    assert overlapping == [(0, 10)]


def test_no_window_falls_into_a_gap():
    trace = write("t.csv", [0, 1, 2, 5000, 9998, 9999, 10000])
    assert all(setup(trace, seed, window=3000).workload.count for seed in range(30))


def test_a_window_longer_than_the_trace_is_refused():
    with pytest.raises(InputError, match=r"trace.window.*3.0 d is longer than .*t.csv.*100.0 s"):
        setup(write("t.csv", [0, 100]), window="3d")


def test_every_window_gets_the_cluster_that_the_whole_trace_needs():
    trace = write("t.csv", range(0, 1000, 10), lambda submit: 40 if submit == 500 else 1)
    overrides = {"workload.trace": trace, "trace.window": 100, "cluster.infer": True}
    for seed in range(4):
        assert Setup.of(load_params("replay", overrides | {"seed": seed})).params.cluster.size == 5


def test_seeds_take_the_files_of_a_set_in_turn_and_such_a_run_replays():
    files = [write(f"week-{n}.csv", range(n)) for n in (1, 2, 3)]
    for given in (files, "week-*.csv"):
        assert [setup(given, seed).workload.count for seed in range(1, 5)] == [1, 2, 3, 1]
    result = run("replay", {"workload.trace": "week-*.csv", "seed": 2})
    assert replay(result.folder).difference is None
    stored = result.folder / "params.toml"
    assert load_params(stored, {"seed": 3}).workload.trace.endswith("week-3.csv")
    assert load_params(stored, {"workload.trace": "x.csv"}).workload.traces is None
    assert setup(write("odd [*].csv", range(7))).workload.count == 7
    with pytest.raises(InputError, match=r"no file matches day-\*.csv"):
        setup("day-*.csv")
