import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from emulator.analysis.compare.comparison import Comparison
from emulator.analysis.compare.intervals import over_jobs, over_seeds
from emulator.analysis.results import Result
from tests.helpers import csv_rows, run

SMALL = {"workload.jobs": 100, "hub.transport": "inline"}


def made_up(policy, seed, avg_jct, **figures):
    summary = {"status": "finished", "policy": policy, "seed": seed, "completed": 9}
    result = Result(Path(f"{policy}-{seed}"), summary | {"avg_jct": avg_jct, **figures})
    result.params, result.about = {"seed": seed, "scheduler": {"policy": policy}}, {}
    return result


def comparison_of(**jcts):
    return Comparison([made_up(p, seed, x) for p in jcts for seed, x in enumerate(jcts[p])])


def responses(random, trials, jobs, rates):
    """M/M/1 with one arrival a second, by Lindley's recursion, past its warm-up.

    The same arrivals and work meet each service rate; the mean response is 1 / (rate - 1).
    """
    rates, response, kept = np.array(rates)[:, None], 0.0, []
    for _ in range(jobs + 100):
        gap, work = random.exponential(size=(2, trials))
        response = np.maximum(response - gap, 0) + work / rates
        kept.append(response)
    return np.array(kept[100:])


def test_the_interval_is_students_paired_one():
    a, b = [10.0, 12.5, 9.0, 14.0], [8.0, 12.0, 9.5, 10.0]
    comparison = comparison_of(a=a, b=b)
    interval = comparison.interval(*comparison.contenders, "avg_jct")
    assert (interval.low, interval.high) == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval()
    )


def test_intervals_over_seeds_cover_a_known_difference_95_times_in_100():
    trials, seeds = 2000, 10
    slow, fast = responses(np.random.default_rng(1), trials * seeds, 500, [2, 3]).mean(axis=0)
    intervals = [over_seeds(each.tolist()) for each in (slow - fast).reshape(trials, seeds)]
    assert 0.93 < np.mean([each.low <= 1 - 1 / 2 <= each.high for each in intervals]) < 0.965


@pytest.mark.parametrize("jobs", [300, 3000])
def test_intervals_over_jobs_cover_it_too_though_waits_are_correlated(jobs):
    times = responses(np.random.default_rng(2), 1000, jobs, [2, 3])
    intervals = [over_jobs(each.tolist()) for each in (times[:, 0] - times[:, 1]).T]
    assert 0.92 < np.mean([each.low <= 1 - 1 / 2 <= each.high for each in intervals]) < 0.975


def test_among_equal_policies_a_winner_is_seldom_named():
    random, named = np.random.default_rng(3), 0
    for _ in range(300):
        a, b, c = (100 + 20 * random.normal(size=5) + random.normal(size=(3, 5))).tolist()
        comparison = comparison_of(a=a, b=b, c=c)
        named += comparison.winner(comparison.measures[0]) is not None
    assert named <= 0.05 * 300


def test_pairing_finds_a_small_difference_among_unlike_workloads():
    comparison = comparison_of(a=[100, 500, 900], b=[98, 498.1, 897.9])
    assert comparison.winner(comparison.measures[0]).label == "b"


def test_leaving_jobs_undone_wins_nothing():
    runs = [made_up("a", seed, 100 + seed) for seed in range(3)]
    runs += [made_up("b", seed, 50 + seed / 2, completed=5) for seed in range(3)]
    comparison = Comparison(runs)
    assert comparison.winner(comparison.measures[0]) is None
    assert "different numbers of jobs" in comparison.warnings[0]


def test_policies_are_run_on_the_same_seeds_and_oracles_are_marked(command):
    arguments = ("demo", "--policies", "fifo,srtf", "--seeds", 4, "--set", "workload.jobs=100")
    done = command("compare", *arguments, "--out", "kept", "--workers", 1, "--format", "csv")
    assert (done.status, done.err) == (0, "")
    fifo, srtf = (
        [
            run("demo", SMALL | {"seed": s, "scheduler.policy": p}).summary["avg_jct"]
            for s in (1, 2, 3, 4)
        ]
        for p in ("fifo", "srtf")
    )
    first, second = list(csv.DictReader(io.StringIO(done.out)))[:2]
    assert (first["oracle"], second["oracle"], second["seeds"]) == ("False", "True", "4")
    expected = stats.ttest_rel(srtf, fifo).confidence_interval()
    assert (float(second["low"]), float(second["high"])) == pytest.approx(expected)
    assert len(csv_rows("kept/results.csv")) == 8

    text = command("compare", "kept").out
    assert "srtf*" in text and "* An oracle" in text
    assert max(map(len, text.splitlines())) <= 80
    assert "| srtf\\* |" in command("compare", "kept", "--format", "markdown").out
    assert "\\begin{tabular}" in command("compare", "kept", "--format", "latex").out


def test_seeds_that_change_nothing_are_not_taken_for_evidence(replay):
    rows = [("a", 0, 3, 100), ("b", 1, 4, 50), ("c", 2, 1, 5)]
    overrides = [{"seed": s, "scheduler.policy": p} for p in ("fifo", "drf") for s in (1, 2, 3)]
    comparison = Comparison([replay(rows, each) for each in overrides])
    fifo, drf = comparison.contenders
    assert drf.mean("avg_jct") < fifo.mean("avg_jct")
    assert comparison.winner(comparison.measures[0]) is None


def test_one_run_each_is_paired_by_job(replay):
    rows = [(f"j{n}", 1000 * n, 1, 100) for n in range(30)]
    comparison = Comparison([replay(rows), replay(rows, {"cluster.start_delay": 7})])
    interval = comparison.interval(*comparison.contenders[::-1], "avg_jct")
    assert (interval.low, interval.high) == pytest.approx((7, 7))


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"cluster.nodes": 9}, "differ in cluster: cluster.nodes"),
        ({"workload.interval": 99}, "differ in workload: workload.interval"),
        ({"seed": 2}, "differ in workload: they have no seed in common"),
        ({"clock.until": 9000}, "completed different numbers"),
    ],
)
def test_unlike_runs_get_a_warning(command, change, warning):
    done = command("compare", run("demo", SMALL).folder, run("demo", SMALL | change).folder)
    assert done.status == 0
    assert warning in done.err
    assert "cluster.nodes" in change or "No winner" in done.out


def test_a_folders_name_stays_text(demo, command):
    name = "$a_b$ \x1b[1m"
    shutil.copytree(demo, name)
    assert "\x1b" not in command("compare", demo, name).out
    assert r"\$a\_b\$" in command("compare", demo, name, "--format", "latex").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo"], "give PARAMS with --policies"),
        (["demo", "--policies", "fifo"], "two policies or more"),
        (["demo", "--policies", "fifo,sjff"], 'did you mean "sjf"'),
        (["demo", "--policies", "fifo,optimus"], "cannot schedule rigid jobs"),
        (["demo", "--policies", "fifo,sjf", "--seeds", 0], "--seeds"),
        (["demo", "--policies", "fifo,sjf", "--figures", "avg_jtc"], 'did you mean "avg_jct"'),
        (["demo", "--policies", "fifo,sjf", "--baseline", "las"], "not among --policies"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(command, arguments, message):
    done = command("compare", *arguments, "--out", "kept")
    assert done.status == 2
    assert message in done.err
    assert not Path("kept").exists()
