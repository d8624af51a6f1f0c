import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import emulator
from emulator.analysis.report.run_page import run_page
from emulator.analysis.report.steps import Steps
from tests.helpers import FAULTS, csv_rows, run

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}
OWN_CHARTS = {
    "ps": "ps-tasks",
    "elastic": "elastic-sizes",
    "inference": "inference-pods",
    "redundant": "redundant-slowdown",
    "shared": "shared-cost",
}


@pytest.fixture(scope="module")
def tab():
    """One page for all tests, as opening another costs seconds, and what it complains of."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet, timeout=200_000)
        page, events = browser.new_page(viewport={"width": 1000, "height": 300}), []
        page.set_default_timeout(200_000)
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("request", lambda request: events.append(request.url))
        yield page, events
        browser.close()


@pytest.fixture
def opened(tab, command):
    """Makes a report and opens it. It must log nothing, and ask for nothing but itself."""
    (page, events), path = tab, Path("page.html").resolve()

    def call(*folders):
        assert command("report", *folders, "--out", path).status == 0
        events.clear()
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        assert [each for each in events if not each.startswith("data:")] == [path.as_uri()]
        return page

    return call


def drawn(page, key):
    """What plotly has drawn: the traces, and the titles of the two axes."""
    traces = page.evaluate(
        "key => document.getElementById(key).data.map(({name, x, y}) => ({name, x, y}))", key
    )
    return traces, *(page.text_content(f"#{key} .{axis}title") for axis in "xy")


def seconds_in(label):
    return SECONDS[label.rpartition("(")[2].rstrip(")")]


def charts_of(*results):
    return {chart.key: chart for chart in run_page(results).charts}


def test_the_report_of_each_shipped_file_opens_offline_and_agrees_with_its_jobs(shipped, opened):
    page = opened(shipped)
    keys = page.eval_on_selector_all(".chart:has(.main-svg)", "all => all.map(each => each.id)")
    assert len(keys) == page.locator(".chart").count()
    kinds = emulator.load(shipped).about["kinds"]
    assert {"utilisation", "queue", "nodes", *(OWN_CHARTS.get(k, "jct") for k in kinds)} <= set(
        keys
    )
    for key in keys:
        _, x_label, y_label = drawn(page, key)
        assert x_label and (y_label.endswith(")") or key == "nodes")

    jobs = [job for job in csv_rows(shipped / "jobs.csv") if job["status"] == "completed"]
    traces, x_label, _ = drawn(page, "jct")
    for trace, kind in zip(traces, sorted({job["kind"] for job in jobs}), strict=True):
        jcts = np.array([float(job["jct"]) for job in jobs if job["kind"] == kind])
        x, y = np.array(trace["x"][1:]) * seconds_in(x_label), np.array(trace["y"][1:])
        below, above = (np.mean(jcts <= x[:, None] * by, axis=1) * 100 for by in (0.9999, 1.0001))
        assert np.all((below - 1e-3 <= y) & (y <= above + 1e-3))
        assert (x[0], x[-1], y[-1]) == pytest.approx((jcts.min(), jcts.max(), 100), rel=1e-4)


def test_overlaid_runs_each_show_their_own_queue_and_tenants(demo, opened):
    folders = [demo, run("demo", {"scheduler.policy": "sjf"}).folder]
    page = opened(*folders)
    queues, time_label, _ = drawn(page, "queue")
    bars, _, wait_label = drawn(page, "tenant-wait")
    assert [trace["name"] for trace in queues] == ["fifo", "sjf"]
    for folder, queue, bar in zip(folders, queues, bars, strict=True):
        jobs = csv_rows(folder / "jobs.csv")
        spans = [(float(job["submitted"]), float(job["started"])) for job in jobs]
        assert max(queue["y"]) == max(sum(a <= t < b for a, b in spans) for t, _ in spans)
        area = np.diff(queue["x"]) @ queue["y"][:-1] * seconds_in(time_label)
        assert area == pytest.approx(sum(float(job["wait"]) for job in jobs), rel=1e-4)
        means = [np.mean([float(j["wait"]) for j in jobs if j["tenant"] == t]) for t in bar["x"]]
        assert np.array(bar["y"]) * seconds_in(wait_label) == pytest.approx(means, rel=1e-4)
    assert "sjf*" in page.text_content("#section-1")


def test_names_stay_text_in_the_browser(nasty_run, nasty_names, opened):
    page = opened(nasty_run.folder)
    assert page.locator("img, svg a[href], svg a[*|href]").count() == 0
    cells = page.locator("td").all_text_contents()
    legend = page.locator("#nodes .legendtext").all_text_contents()
    for name in nasty_names:
        assert name.replace("\x1b", "\\x1b") in set(cells) & set(legend)


def test_a_sweeps_report_opens(opened, command):
    vary = ("--vary", "cluster.nodes=4,8", "--seeds", 2, "--set", "workload.jobs=30")
    command("sweep", "demo", *vary, "--workers", 1, "--out", "out")
    (trace,), _, label = drawn(opened("out"), "avg_jct")
    means = np.reshape([float(row["avg_jct"]) for row in csv_rows("out/results.csv")], (2, 2))
    assert trace["x"] == [4, 8]
    assert np.array(trace["y"]) * seconds_in(label) == pytest.approx(means.mean(axis=1))


def test_thinning_keeps_the_mean_and_a_peak_of_one_step():
    values = np.ones(100_000)
    values[54_321] = 900
    series = Steps(np.arange(100_001.0), values).series("", 1, 0)
    assert len(series.y) < 1000
    assert max(series.peak) == 900
    assert np.mean(series.y[:-1]) == pytest.approx(values.mean(), rel=1e-5)


def test_a_queue_that_comes_and_goes_within_a_slot_is_shown(replay):
    result = replay([(f"j{n}", 10, 4, 5) for n in range(20)])
    assert result.stats["backlog"].max() == 0
    assert max(charts_of(result)["queue"].series[0].y) == 19


def test_the_boxes_on_the_nodes_are_the_gpu_time_and_never_overlap():
    result = run("demo", {"workload.jobs": 60, "scheduler.policy": "las", **FAULTS})
    chart = charts_of(result)["nodes"]
    *tenants, outages = chart.boxes
    assert outages.name == "node down or off"
    start, end, low, height = np.array([box[:4] for group in tenants for box in group.boxes]).T
    area = (end - start) @ height * 4 / 0.9 * seconds_in(chart.x_label)
    assert area == pytest.approx(result.summary["gpu_seconds"])
    high = low + height - 1e-9
    meets = (
        (start[:, None] < end)
        & (start < end[:, None])
        & (low[:, None] < high)
        & (low < high[:, None])
    )
    assert meets.sum() == len(start)


def test_a_large_cluster_becomes_a_heat_map_with_the_same_utilisation(replay):
    result = replay([("wide", 0, 600, 1000), ("blip", 500, 600, 0.01)], nodes=300)
    chart = charts_of(result)["nodes"]
    assert (chart.rows_of, np.mean(chart.layers["mean"])) == (3, 50)
    assert np.max(chart.layers["mean"][-1]) == 0 and np.max(chart.layers["peak"][-1]) == 100


def test_recorded_history_is_drawn_beside_the_emulation(replay):
    result = replay([("a", 0, 4, 50, 30), ("b", 0, 2, 10, 100)], columns=["recorded_start"])
    emulated, recorded = charts_of(result)["recorded-use"].series
    assert (emulated.x, emulated.y) == ([0, 50, 60, 110], [4, 2, 0, 0])
    assert (recorded.x, recorded.y) == ([0, 30, 80, 100, 110], [0, 4, 0, 2, 2])


@pytest.mark.parametrize("share", [0, 0.001, 0.01, 0.5])
def test_a_run_that_was_cut_short_anywhere_gives_a_report(demo, command, share):
    shutil.copytree(demo, "cut")
    Path("cut/summary.json").unlink()
    for name in ("exp-stats.txt", "jobs.csv", "allocations.csv", "cluster.jsonl"):
        os.truncate(Path("cut", name), int(Path("cut", name).stat().st_size * share))
    done = command("report", "cut")
    assert done.status == 0 and "has no summary" in done.err
    assert command("report", "cut", demo).status == 0


@pytest.mark.parametrize("rows", [[("slow", 0, 1, 9999)], [("huge", 0, 99, 5)]])
def test_a_run_with_no_completed_job_gives_a_report(replay, command, rows):
    folder = replay(rows, {"clock.until": 100}).folder
    assert command("report", folder, "--figures", "figures").status == 0
    assert "No job has a record of completing" in (folder / "report.html").read_text()


def test_figures_export_with_their_labels_and_names_as_text(nasty_run, command):
    for form in ("svg", "pdf"):
        assert command("report", nasty_run.folder, "--figures", "f", "--format", form).status == 0
    assert {file.stem for file in Path("f").glob("*.pdf")} == set(charts_of(nasty_run))
    assert Path("f/jct.pdf").read_bytes().startswith(b"%PDF")
    texts = {text.strip() for text in ElementTree.parse("f/nodes.svg").getroot().itertext()}
    assert {"Time (min)", "Node", "$x_1$ & 100% \\input{x}"} <= texts


def test_a_report_replaces_only_a_report(demo, command):
    assert [command("report", demo, "--out", "page.html").status for _ in range(2)] == [0, 0]
    Path("mine.html").write_text("mine")
    assert command("report", demo, "--out", "mine.html").status == 2
    assert Path("mine.html").read_text() == "mine"
