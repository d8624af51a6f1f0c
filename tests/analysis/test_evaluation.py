"""Policies by workloads: like is compared with like, and replicates are counted honestly."""

import csv
import io
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emulator
from emulator import InputError, Metric, Policy, PolicyOptions, RunError, setting
from emulator.analysis.compare.comparison import Comparison
from emulator.analysis.compare.evaluation import Evaluation
from emulator.analysis.compare.render import as_table
from emulator.analysis.compare.rows import records_of
from emulator.analysis.measures import measure
from emulator.analysis.results import Result
from emulator.runtime.replay import replay as replay_run
from emulator.runtime.resume import Branch
from emulator.traces.windows import window_start
from tests.helpers import csv_rows, new_folder, run

CLUSTER = {"cluster": {"nodes": 1, "gpu": 4}}


def jobs_frame(count=600):
    random = np.random.default_rng(5)
    columns = {
        "id": range(count),
        "submit": random.exponential(100, count).cumsum().round(),
        "gpus": random.choice([1, 2, 4], count),
        "duration": random.exponential(80, count).round() + 1,
        "team": random.choice(["red", "blue"], count),
    }
    return pd.DataFrame(columns)


def own_policy():
    """Defined in a function, so that no worker can import it, as with a notebook's."""

    class BySize(Policy):
        class Options(PolicyOptions):
            sign: int = setting(1, "1 for the smallest first")

        def __init__(self, fails=False):
            self.fails, self.rounds = fails, 0

        def decide(self, view):
            self.rounds += 1
            assert not self.fails, "no good"
            plan = view.plan()
            for job in sorted(view.waiting, key=lambda job: self.options.sign * job.gpus):
                plan.place(job)
            return plan.decision()

    return BySize


def red_wait(result):
    return result.jobs.query("team == 'red'")["wait"].mean()


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Only to be read."""
    return emulator.sweep(
        CLUSTER,
        {"trace.window": "3h", "trace.keep": "team", "measure.warm_up": 300},
        workload=jobs_frame(),
        policies=["fifo", "sjf", own_policy()],
        vary={"trace.load": np.array([1, 2])},
        seeds=4,
        metrics={"red_wait": Metric(red_wait, "s", "lower")},
        out=tmp_path_factory.mktemp("sweep"),
        workers=1,
    )


def test_every_difference_and_interval_is_scipys_within_its_own_load(swept):
    table = emulator.compare(swept).set_index(["figure", "trace.load", "policy"])
    folder = Path(swept.attrs["folder"])
    assert len(swept) == 24 and emulator.load(folder).equals(swept)

    def values(key, load, policy):
        rows = swept[(swept["trace.load"] == load) & (swept["scheduler.policy"] == policy)]
        results = [emulator.load(folder / name) for name in rows["run"]]
        return np.array([red_wait(r) if key == "red_wait" else r.summary[key] for r in results])

    for key in ("avg_jct", "p95_wait", "red_wait"):
        for load in (1, 2):
            for policy in ("sjf", "BySize"):
                ours, theirs = values(key, load, policy), values(key, load, "fifo")
                row = table.loc[key, load, policy]
                expected = (
                    (ours - theirs).mean(),
                    *stats.ttest_rel(ours, theirs).confidence_interval(),
                )
                assert (row["difference"], row["low"], row["high"]) == pytest.approx(expected)
                own = stats.ttest_1samp(ours, 0).confidence_interval()
                assert (row["mean_low"], row["mean_high"]) == pytest.approx(own)


def test_the_table_has_a_column_for_each_load_under_the_users_names(swept, command):
    labels = ("--label", "BySize=Ours & co", "--label", "trace.load=Load", "--label", "avg_jct=JCT")
    done = command("compare", swept.attrs["folder"], *labels, "--format", "latex")
    assert r"Figure & Run & Load=1 & Load=2 \\" in done.out
    assert r" & Ours \& co & " in done.out and "JCT & fifo & " in done.out
    assert "red wait" in done.out and r"$\pm$" in done.out and "4 windows" in done.out
    assert done.err == ""


def test_some_rows_of_a_sweep_are_compared_by_a_kept_column(swept):
    rows = swept[swept["trace.load"] == 2]
    table = emulator.compare(rows, by="team", baseline="sjf").set_index(["figure", "policy"])
    means = []
    for name in rows[rows["scheduler.policy"] == "fifo"]["run"]:
        jobs = emulator.load(Path(swept.attrs["folder"], name)).jobs
        means.append(jobs.query("team == 'blue' and submitted >= 300")["wait"].mean())
    assert table.loc["avg_wait[team=blue]", "fifo"]["mean"] == pytest.approx(np.mean(means))
    assert set(table["baseline"]) == {"sjf"}


def test_a_distribution_pools_the_seeds_of_each_policy(swept):
    folder = Path(swept.attrs["folder"])
    rows = swept[swept["trace.load"] == 2]
    labels = {"BySize": "Ours", "JCT": "Response"}
    of_sweep = emulator.report(swept, out="a.html", labels=labels)
    of_runs = emulator.report([folder / name for name in rows["run"]], out="b.html", labels=labels)
    jobs = pd.concat(
        emulator.load(folder / name).jobs
        for name in rows[rows["scheduler.policy"] == "BySize"]["run"]
    )
    jcts = jobs.query("submitted >= 300")["jct"].to_numpy()
    for points in (of_sweep.query("chart == 'jct-load-2'"), of_runs.query("chart == 'jct'")):
        assert list(points["series"].unique()) == ["fifo", "sjf", "Ours"]
        curve = points[points["series"] == "Ours"].iloc[1:]
        unit = {"Response (s)": 1, "Response (min)": 60, "Response (h)": 3600}[
            curve["x_label"].iloc[0]
        ]
        expected = [np.mean(jcts <= x * unit * 1.00001) * 100 for x in curve["x"]]
        assert curve["y"].tolist() == pytest.approx(expected, abs=1e-3)


def test_a_figure_with_many_long_names_keeps_its_axes():
    from emulator.analysis.report.charts import Chart, Series
    from emulator.analysis.report.paper import drawn

    series = [Series(f"a rather long name of a policy {n}", [0, 1], [0, n]) for n in range(24)]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        ElementTree.fromstring(drawn(Chart("k", "", "x", "y", series), "svg"))


def made_up(policy, seed, avg_jct, *, load=1.0, window=None, completed=9):
    summary = {"status": "finished", "policy": policy, "seed": seed, "completed": completed}
    result = Result(Path(f"{policy}-{load}-{seed}"), summary | {"avg_jct": avg_jct})
    result.params = {"seed": seed, "scheduler": {"policy": policy}, "trace": {"load": load}}
    result.about = {"trace_hash": "x", "window": window or [seed, seed + 1]}
    return result


def test_no_verdict_is_given_across_workloads():
    runs = [
        made_up("a", seed, load * 100 + seed**load, load=load)
        for load in (1, 2)
        for seed in range(4)
    ]
    evaluation = Evaluation(runs, ["avg_jct"])
    assert [(r["low"], r["verdict"]) for r in records_of(evaluation)] == [
        (None, "baseline"),
        (None, ""),
    ]
    assert "differ in workload: trace.load" in evaluation.warnings[0]


def test_a_table_that_is_left_out_counts_as_its_defaults(replay):
    rows = [("a", 0, 1, 5), ("b", 9, 1, 5)]
    plain, stated, faster = (
        replay(rows, each) for each in ({}, {"trace.load": 1}, {"trace.load": 2})
    )
    assert Evaluation([plain, stated]).warnings == []
    evaluation = Evaluation([plain, faster])
    assert evaluation.warnings == ["The runs differ in workload: trace.load."]
    assert [r["run"] for r in records_of(evaluation)[:2]] == ["fifo load=1", "fifo load=2"]


def test_a_lower_time_over_fewer_jobs_is_marked():
    runs = [made_up("a", seed, 100 + seed) for seed in range(3)]
    runs += [made_up("b", seed, 50 + seed / 2, completed=5) for seed in range(3)]
    evaluation = Evaluation(runs)
    records = {(r["figure"], r["run"]): r for r in records_of(evaluation)}
    assert (records["avg_jct", "b"]["verdict"], records["avg_jct", "b"]["caveat"]) == (
        "lower",
        "fewer jobs",
    )
    assert records["completed", "b"]["difference"] == -4
    assert "b†" in str(as_table(evaluation))


@pytest.mark.parametrize("seeds", [5, 20])
def test_with_no_true_difference_intervals_cover_zero_though_windows_overlap(seeds):
    """Each hour of a trace adds noise of its own, so windows that share hours are correlated."""
    random, covered, naive, trials = np.random.default_rng(seeds), 0, 0, 300
    starts = [int(window_start(range(551), 100, seed, seed)) for seed in range(seeds)]
    for _ in range(trials):
        noise, runs = random.normal(size=(2, 550)), []
        for policy, hours in zip("ab", noise, strict=True):
            runs += [
                made_up(policy, seed, hours[at : at + 100].mean(), window=[at, at + 100])
                for seed, at in enumerate(starts)
            ]
        comparison = Comparison(runs, ["avg_jct"])
        assert comparison.replicates == 5
        covered += not comparison.interval(*comparison.contenders, "avg_jct").sign
        each = np.reshape([run.summary["avg_jct"] for run in runs], (2, -1))
        naive += stats.ttest_rel(*each).pvalue > 0.05
    assert 0.92 <= covered / trials <= 0.98
    assert naive == covered if seeds == 5 else naive / trials < 0.8


def test_a_trace_sweep_has_intervals_by_job_and_says_that_seeds_change_nothing(command):
    jobs_frame(60).to_csv("t.csv", index=False)
    arguments = ("replay", "--set", "workload.trace=t.csv", "--set", "cluster.nodes=1")
    arguments += ("--vary", "trace.load=4,8", "--vary", "scheduler.policy=fifo,sjf", "--seeds", 2)
    assert "seed changes nothing" in command("sweep", *arguments, "--workers", 1, "--out", "o").err
    rows = csv.DictReader(io.StringIO(command("compare", "o", "--format", "csv").out))
    rows = [row for row in rows if row["run"] == "sjf"]
    assert {row["figure"] for row in rows if row["low"]} == {"avg_jct", "avg_wait"}
    assert all(
        float(r["low"]) <= float(r["difference"]) <= float(r["high"]) for r in rows if r["low"]
    )


def test_the_files_of_a_set_are_replicates_and_count_once():
    for number, part in enumerate(np.split(np.arange(90), 3)):
        jobs_frame().iloc[part].to_csv(f"part-{number}.csv", index=False)
    overrides = {"workload.trace": "part-*.csv", "trace.load": 3}
    with pytest.warns(UserWarning, match="4 seeds overlap, and count as 3 replicates"):
        table = emulator.compare(CLUSTER, overrides, policies=["fifo", "sjf"], seeds=4, workers=1)
    fifo, sjf = (
        [
            run(
                CLUSTER, overrides | {"workload.trace": f"part-{n}.csv", "scheduler.policy": p}
            ).summary["avg_jct"]
            for n in range(3)
        ]
        for p in ("fifo", "sjf")
    )
    expected = stats.ttest_rel(sjf, fifo).confidence_interval()
    assert tuple(table.iloc[1][["low", "high"]]) == pytest.approx(expected)


def test_a_what_if_is_paired_with_the_params_as_they_are_and_options_go_where_they_are_known(
    command,
):
    overrides = ("--set", "workload.jobs=30", "--set", "scheduler.options.half_life=60")
    arguments = ("demo", "--policies", "fifo,fair-share", "--what-if", "cluster.start_delay=50")
    done = command(
        "compare", *arguments, *overrides, "--seeds", 2, "--workers", 1, "--format", "csv"
    )
    rows = [row for row in csv.DictReader(io.StringIO(done.out)) if row["figure"] == "avg_jct"]
    assert len(rows) == 4 and {row["baseline"] for row in rows} == {"fifo start_delay=0"}
    assert float(rows[2]["difference"]) >= 50
    typo = command("compare", *arguments, "--set", "scheduler.options.half_lief=60")
    assert typo.status == 2 and "unknown key" in typo.err


@pytest.mark.parametrize(
    ("value", "size", "text"),
    [
        (14.328, 36000, "14.3 s"),
        (1800, 36000, "0.500 h"),
        (0.0042, 0.0042, "4.20 ms"),
        (0, 36000, "0 h"),
    ],
)
def test_a_small_value_gets_a_unit_of_its_own(value, size, text):
    assert measure("avg_wait").show(value, size) == text


def test_a_run_takes_a_policy_object_and_a_frame_and_its_folder_replays():
    policy = own_policy()()
    result = emulator.run(CLUSTER, policy=policy, workload=jobs_frame(20), out="out")
    assert (result.summary["policy"], result.summary["decisions"]) == ("BySize", policy.rounds)
    assert replay_run(result.folder).difference is None
    with pytest.raises(InputError, match="BySize was given to this run as a Python object"):
        Branch(result.folder, 100, {}, new_folder())
    assert (
        Branch(result.folder, 100, {"scheduler.policy": "fifo"}, new_folder()).run().summary["jobs"]
        == 20
    )
    with pytest.raises(RunError, match="the policy BySize at"):
        emulator.run("demo", policy=own_policy()(fails=True))


def test_the_policy_that_failed_is_named_and_a_changed_object_is_run_again():
    by_size, small = own_policy(), {"workload.jobs": 10}
    arguments = {"seeds": 1, "out": "out", "workers": 1}
    with pytest.raises(RunError, match=r"1 run failed.*scheduler.policy=two.*no good"):
        emulator.compare(
            "demo", small, policies={"one": by_size(), "two": by_size(True)}, **arguments
        )
    with pytest.warns(UserWarning, match="scheduler.policy=one"):
        frame = emulator.sweep(
            "demo", small, policies={"one": by_size(True), "two": by_size()}, **arguments
        )
    assert frame["status"].tolist() == ["failed", "finished"]


def test_a_metric_that_raises_is_named_and_the_runs_are_kept_for_find(command):
    Path("m.py").write_text(
        "def bad(run):\n    return run.jobs['nope'].max()\n"
        "def waiters(run):\n    return (run.jobs['wait'] > 0).sum()\n"
    )
    rows = "".join(f"j{n},0,8,100\n" for n in range(6))
    Path("t.csv").write_text("id,submit,gpus,duration\n" + rows)
    Path("p.toml").write_text('cluster = {nodes = 2, gpu = 8}\nworkload.trace = "t.csv"')
    arguments = ("sweep", "p.toml", "--vary", "cluster.nodes=2,4,6", "--workers", 1, "--out", "out")
    done = command(*arguments, "--metric", "m.py:bad")
    assert done.status == 2 and "the metric bad on" in done.err and "KeyError: 'nope'" in done.err
    assert len(csv_rows("out/results.csv")) == 3
    done = command(*arguments, "--metric", "late=m.py:waiters", "--find", "late<=2")
    assert "has 4 nodes: 2 at 4; 4 at 2" in done.out and "of which 2 had been done" in done.out
    assert "has a figure of that name" in command(*arguments, "--metric", "avg_jct=m.py:bad").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"cluster.nodes": 4}}, "should be a list of values"),
        ({"policies": ["fifo", int]}, "should extend emulator.Policy"),
        ({"policies": ["fifo", "fifo"]}, "given twice"),
        ({"seeds": 2, "metrics": {"m": 3}}, "should be a function"),
        ({"seeds": 2, "workload": jobs_frame(5).assign(gpus=-1)}, "row 0: gpus '-1' is negative"),
        ({"vary": {"trace.window": ["9d"]}, "workload": jobs_frame(5)}, "longer than"),
        ({}, "give vary"),
    ],
)
def test_bad_input_from_python_is_refused_and_leaves_no_sweep(arguments, message):
    with pytest.raises(InputError, match=message):
        emulator.sweep("demo", **arguments)
    assert not list(Path().glob("logs/*"))
