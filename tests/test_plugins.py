"""Plug-ins from outside the package: the examples, a user's file, and an installed package."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import emulator
from emulator import Emulation
from tests.helpers import (
    FAULTS,
    ROOT,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    csv_rows,
    results_of,
    run,
    settings,
    summary_of,
)

EXAMPLES = ROOT / "examples" / "plugins"
STREAMING = str(EXAMPLES / "streaming.toml")
SHORT = {"workload.jobs": 30}

BILLING = """
from emulator.extend import Saved, Section, Service

class Prices(Section):
    gpu_second: float = 1.0

class Billing(Service):
    name = "billing"
    columns = ("bill",)
    saved = Saved(total="total")
    total = 0.0

    def job_ended(self, job, status):
        bill = job.gpu_seconds * self.world.params.section(Prices).gpu_second
        self.total += bill
        return {"bill": bill}

    def summary(self):
        return {"billed": self.total}

def register(registry):
    registry.services.add("billing", Billing)
    registry.tables.add("prices", Prices)
"""
ENTRY_POINTS = """
[emulator.kinds]
streaming = streaming:Streaming
[emulator.columns]
streaming = streaming:COLUMNS
[emulator.generators]
streaming = streaming:GENERATOR
[emulator.tables]
storage = streaming:StorageParams
prices = billing:Prices
[emulator.services]
billing = billing:Billing
[emulator.formats]
condor = condor:CONDOR
"""


def command(*arguments):
    """Run the program, with the packages in `site` installed."""
    path = os.pathsep.join([str(ROOT), os.path.abspath("site")])
    return subprocess.run(
        [sys.executable, "-m", "emulator", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=240,
    )


def output(*arguments):
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(entry_points, package="lab"):
    about = Path(f"site/{package}-1.dist-info")
    about.mkdir(parents=True)
    (about / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    (about / "entry_points.txt").write_text(entry_points)


def column(folder, name):
    return {row["id"]: float(row[name]) for row in csv_rows(f"{folder}/jobs.csv")}


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


@pytest.fixture
def copied():
    shutil.copytree(EXAMPLES, "mine", ignore=shutil.ignore_patterns("__pycache__"))
    Path("mine/billing.py").write_text(BILLING)


@pytest.fixture(params=["files", "package"])
def plugged(request, copied):
    """The examples and a service, either listed in the params or installed."""
    if request.param == "package":
        install(ENTRY_POINTS)
    for name in ("streaming", "condor"):
        listed = f'plugins = ["{name}.py", "billing.py"]' if request.param == "files" else ""
        edit(f"mine/{name}.toml", f'plugins = ["{name}.py"]', listed)
    if request.param == "package":
        for file in Path("mine").glob("*.py"):
            shutil.move(file, "site")


# Each sort, from a file and from a package.


def test_a_kind_and_a_service(plugged):
    given = {"workload.trace": "mine/streaming.csv", "prices.gpu_second": 0.5}
    output("run", "mine/streaming.toml", *settings(given), "--out", "run")
    # From 100 s they want 24 GB/s of 12, so all run at half speed until `video` has done 200 s.
    assert column("run", "finished") == {"video": 500, "text": 600, "images": 800}
    assert column("run", "bill") == {"video": 4 * 400 / 2, "text": 2 * 500 / 2, "images": 4 * 400}
    summary = summary_of("run")
    assert (summary["by_kind"]["streaming"]["peak_demand"], summary["billed"]) == (24, 2900)


def test_a_generator_and_the_trace_that_it_writes(plugged):
    output("trace", "generate", "mine/streaming.toml", "drawn.csv")
    output("run", "mine/streaming.toml", "--set", "storage.bandwidth=1000", "--out", "free")
    drawn = {row["id"]: float(row["duration"]) for row in csv_rows("drawn.csv")}
    assert len(drawn) == 100
    assert column("free", "run_time") == pytest.approx(drawn, abs=1e-5)


def test_a_format(plugged):
    said = output("run", "mine/condor.toml", "--out", "run")
    assert "1 never completed (line 3)" in said
    # 101.0 takes all four GPUs for 600 s, and 103.0 queues behind 101.1.
    assert column("run", "started") == {"101.0": 0, "101.1": 600, "103.0": 600}
    assert column("run", "recorded_start") == {"101.0": 30, "101.1": 640, "103.0": 950}


def test_the_examples_import_only_the_stable_names():
    for file in EXAMPLES.glob("*.py"):
        modules = re.findall(r"^(?:from|import) (\S+)", file.read_text(), re.MULTILINE)
        assert modules == ["emulator.extend"]


def test_the_tutorial_works_as_typed():
    page = (ROOT / "docs/guides/writing-a-kind.md").read_text()
    blocks = re.findall(r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", page, re.DOTALL)
    for file, language, text in blocks:
        if language != "console":
            with Path(file).open("a") as growing:
                growing.write(text)
            continue
        for typed, shown in re.findall(r"\$ emulator (.*)\n([^$]*)", text):
            lines = output(*shlex.split(typed)).splitlines()
            assert [line for line in shown.splitlines() if line not in [*lines, "..."]] == []
    ours, example = run("streaming.toml"), run(STREAMING)
    assert results_of(ours.folder) == results_of(example.folder)


# Formats.


def test_the_trace_commands_take_an_outside_format(copied):
    plugin = ["--set", "plugins=mine/condor.py"]
    report = json.loads(output("trace", "inspect", "mine/condor.txt", *plugin, "--json"))
    assert (report["format"], report["jobs"], report["gpu_seconds"]) == ("condor", 3, 2400 + 600)
    assert report["tenants"] == {"alice": 2, "carol": 1}
    output("trace", "convert", "mine/condor.txt", "plain.csv", *plugin, "--where", "duration<400")
    rows = [(r["id"], r["submit"], r["recorded_start"]) for r in csv_rows("plain.csv")]
    assert rows == [("101.1", "60", "640"), ("103.0", "120", "950")]


def test_a_format_that_is_no_table_with_units_and_dependencies():
    Path("chain.py").write_text("""
from emulator.extend import FileFormat

def read(file, params):
    title, *lengths = file.lines()
    if title == "CHAIN":
        job = {"kind": "rigid", "submit": 1, "gpus": 1}
        return [
            job | {"id": f"s{n}", "duration": float(text), "after": [f"s{n - 1}"] * (n > 0)}
            for n, text in enumerate(filter(None, lengths))
        ]

def register(registry):
    registry.formats.add("chain", FileFormat("chain", read))
""")
    Path("steps").write_text("CHAIN\n2\n3\n")
    given = {"plugins": "chain.py", "workload.trace": "steps", "trace.time_unit": "min"}
    assert column(run("demo", given).folder, "finished") == {"s0": 180, "s1": 360}


def test_outside_and_built_in_kinds_share_a_trace():
    Path("jobs.csv").write_text("id,submit,gpus,duration,read_rate\na,0,1,10,24\nb,0,1,10,\n")
    jobs = run(STREAMING, {"workload.trace": "jobs.csv"}).jobs
    assert jobs[["kind", "finished"]].values.tolist() == [["rigid", 10], ["streaming", 20]]


# With the other features.


@pytest.fixture
def eventful(copied):
    return {
        **SHORT,
        **FAULTS,
        "faults.crash_interval": 3000,
        "plugins": ["mine/streaming.py", "mine/billing.py"],
        "storage.bandwidth": 4,
        "cluster.restart_delay": 20,
        "quotas.default": 4,
        "quotas.borrow": False,
    }


def test_every_transport_and_an_attached_policy_agree(eventful):
    assert_same_everywhere(STREAMING, eventful, "las")


def test_invariants_hold_under_faults_and_quotas(eventful):
    emulation, held = Emulation(STREAMING, eventful), 0
    assert_sound(emulation.fork())
    while emulation.next_decision() is not None:
        emulation.world.validate()
        jobs = emulation.world.jobs.values()
        assert sum(job.gpus for job in jobs) <= eventful["quotas.default"]
        held += sum(not job.visible for job in jobs)
        emulation.decide()
    assert held > 0
    assert sum(job["restarts"] for job in emulation.records.jobs) > 0


def test_a_fork_goes_on_as_the_run_does(eventful):
    assert_restores(Emulation(STREAMING, eventful))


def test_a_run_resumes_once_its_plug_in_is_mended_and_replays(eventful):
    whole = run(STREAMING, eventful).folder
    edit("mine/billing.py", "bill = job", "assert job.order < 20; bill = job")
    with pytest.raises(emulator.RunError):
        emulator.run(STREAMING, {**eventful, "checkpoint.interval": 0}, out="broken")
    assert list(Path("broken/checkpoints").iterdir())
    edit("mine/billing.py", "assert job.order < 20; ", "")
    output("resume", "broken")
    output("replay", "broken", "--out", "again")
    assert results_of(Path("broken")) == results_of(whole)
    assert Path("again/jobs.csv").read_bytes() == (whole / "jobs.csv").read_bytes()


def test_a_branch_changes_a_table_of_the_plug_in():
    trunk = run(STREAMING, {"workload.trace": EXAMPLES / "streaming.csv"}).folder
    output("resume", trunk, "--at", 300, "--set", "storage.bandwidth=24", "--out", "branch")
    # By 300 s they have done 100, 100 and 200 s of work, and then nothing slows them.
    assert column("branch", "finished") == {"video": 400, "text": 500, "images": 700}


def test_a_sweep_notices_edits(copied):
    Path("mine/rates.py").write_text("FACTOR = 1\n")
    edit("mine/billing.py", "bill = job", "from rates import FACTOR\n        bill = FACTOR * job")
    Path("mine/lazy.py").write_text('def register(r): r.services.add("billing", "billing:Billing")')
    given = {
        "plugins": ["mine/streaming.py", "mine/lazy.py"],
        "workload.trace": "mine/streaming.csv",
    }

    def swept():
        varied = ["--vary", "storage.bandwidth=24", "--workers", 1]
        output("sweep", "mine/streaming.toml", *settings(given), *varied, "--out", "sweep")
        (row,) = csv_rows("sweep/results.csv")
        return float(row["billed"])

    gpu_seconds = 4 * 600 + 4 * 200 + 2 * 300
    assert swept() == gpu_seconds
    edit("mine/rates.py", "1", "10")
    assert swept() == 10 * gpu_seconds
    edit("mine/streaming.py", 'work=spec["duration"]', 'work=2 * spec["duration"]')
    assert swept() == 20 * gpu_seconds


def test_compare_runs_a_policy_that_a_plug_in_registers(copied):
    Path("mine/serial.py").write_text("""
import emulator

class Serial(emulator.Policy):
    def decide(self, view):
        plan = view.plan()
        if view.waiting and not view.running:
            plan.place(max(view.waiting, key=lambda job: job.fields["read_rate"]))
        return plan.decision()

def register(registry):
    registry.policies.add("serial", Serial)
""")
    given = {
        "plugins": ["mine/streaming.py", "mine/serial.py"],
        "workload.trace": "mine/streaming.csv",
    }
    options = ["--policies", "fifo,serial", "--seeds", 1, "--workers", 1, "--out", "both"]
    output("compare", "mine/streaming.toml", *settings(given), *options)
    summaries = [summary_of(file.parent) for file in Path("both").glob("**/summary.json")]
    assert {s["policy"]: s["makespan"] for s in summaries} == {"fifo": 800, "serial": 1100}


def test_a_registered_policy_is_listed_shown_and_checked_attached():
    Path("lab.py").write_text("""
from emulator.policies.registry import policy_class

class Patient(policy_class("fifo", "lab")):
    "Takes its turn."

def register(registry):
    registry.policies.add("patient", Patient)
""")
    assert re.search(r"patient .* Takes its turn", output("policies", "--plugin", "lab.py"))
    assert "Takes its turn" in output("policies", "show", "patient", "--plugin", "lab.py")
    assert "pass  reconnection" in output("policies", "check", "patient", "--plugin", "lab.py")


@pytest.mark.parametrize("in_file", [True, False])
def test_python_params_take_a_table_of_a_plug_in(copied, in_file):
    Path("mine/params.py").write_text(
        'storage = {"bandwidth": 24}\ncluster = {"nodes": 4, "gpu": 4}\n'
        'workload = {"trace": "streaming.csv"}\n' + 'plugins = ["streaming.py"]\n' * in_file
    )
    result = run("mine/params.py", [] if in_file else ["plugins=mine/streaming.py"])
    assert column(result.folder, "finished") == {"video": 300, "text": 400, "images": 600}


@pytest.mark.parametrize("files", [["billing", "audit"], ["audit", "billing"]])
def test_a_plug_in_reads_the_table_of_another(copied, files):
    Path("mine/audit.py").write_text("""
from billing import Prices
from emulator.extend import Service

class Audit(Service):
    name = "audit"

    def summary(self):
        return {"price": self.world.params.section(Prices).gpu_second}

def register(registry):
    registry.services.add("audit", Audit)
""")
    given = {**SHORT, "plugins": [f"mine/{name}.py" for name in files], "prices.gpu_second": 3.0}
    output("run", "demo", *settings(given), "--out", "run")
    assert summary_of("run")["price"] == 3


def test_an_edited_file_is_imported_again(copied):
    given = {"plugins": "mine/billing.py", "workload.jobs": 3}
    before = run("demo", given).summary["billed"]
    edit("mine/billing.py", "= 1.0", "= 2.0")
    assert run("demo", given).summary["billed"] == 2 * before > 0


# Reading a run.


def marking(file):
    """Make a plug-in leave a mark whenever it is imported."""
    mark = Path("imported").resolve()
    with Path(file).open("a") as source:
        source.write(f"open({str(mark)!r}, 'w').close()\n")
    return mark


def test_reading_a_run_imports_no_plug_in(copied):
    mark = marking("mine/streaming.py")
    given = {"workload.trace": "mine/streaming.csv", "clock.until": 550}
    output("run", "mine/streaming.toml", *settings(given), "--out", "run")
    mark.unlink()  # which the run itself has left
    shutil.copytree("run", "killed")
    Path("killed/summary.json").unlink()

    assert "video" in output("explain", "run", "video")
    assert "never imports" in command("explain", "killed", "a-job-with-no-row").stderr
    assert "fifo" in output("watch", "run", "--once")
    assert "JCT" in output("compare", "run", "killed")
    output("report", "run", "--out", "report.html")
    assert "streaming" in Path("report.html").read_text()
    result = emulator.load("run")
    assert len(result.jobs) == len(result.waits) == 3
    assert not mark.exists()


def test_explaining_a_branch_imports_no_plug_in_of_its_trunk(copied):
    mark = marking("mine/billing.py")
    trunk = run("demo", {**SHORT, "plugins": "mine/billing.py"}).folder
    output("resume", trunk, "--at", 600, "--out", "branch")
    # A folder from elsewhere may name the file only in the trunk's params, which are in run.json.
    edit("branch/params.toml", f'"{Path("mine/billing.py").resolve()}",', "")
    mark.unlink()
    Path("branch/summary.json").unlink()
    assert command("explain", "branch", "a-job-with-no-row").returncode == 2
    assert not mark.exists()


# Bad plug-ins.

HEAD = """
from emulator.extend import *

def job(name="a", submit=0, **fields):
    return {"id": name, "kind": "rigid", "submit": submit, "gpus": 1, "duration": 1, **fields}

def named(base, name, **members):
    return type("Mine", (base,), {"name": name, **members})

def kind(name):
    return named(Kind, name, create=print)

def register(r):
    """


def drawing(workload):
    return f"r.generators.add('mine', WorkloadGenerator(WorkloadParams, lambda s, p: {workload}))"


def listing(jobs, count=2):
    return drawing(f"Workload(lambda: {jobs}, {count}, ('rigid',))")


def reading(specs, columns="{'when', 'what'}"):
    return f"r.formats.add('mine', TableFormat('mine', {columns}, lambda t, p: {specs}))"


MISTAKES = {
    "a syntax error": ("r.kinds.add(", "SyntaxError"),
    "an exception": ("1 / 0", "ZeroDivisionError"),
    "no name": ("r.kinds.add(kind('x'), 'x')", "add takes a name and then the kind"),
    "a taken name": ("r.kinds.add('rigid', kind('rigid'))", "kind called 'rigid' already"),
    "the wrong class": ("r.kinds.add('x', Job)", "should be a subclass of Kind, not the class Job"),
    "an instance": ("r.tables.add('x', Section())", "should be a subclass of Section"),
    "a class": ("r.formats.add('x', TableFormat)", "should be an instance of TraceFormat"),
    "a bad reference": ("r.kinds.add('x', 'absent:Kind')", "No module named 'absent'"),
    "an abstract kind": ("r.kinds.add('x', named(Kind, 'x'))", "the kind x should define create"),
    "another name": ("r.kinds.add('x', kind('y'))", "has the name 'y', but is registered as x"),
    "a nameless service": ("r.services.add('x', named(Service, ''))", "Mine has no name"),
    "two services of one name": (
        "for name in 'xy': r.services.add(name, named(Service, 'x'))",
        "has the name 'x', but is registered as y",
    ),
    "a service named as a kind": ("r.services.add('ps', named(Service, 'ps'))", "'ps' already"),
    "a kind named as a service": ("r.kinds.add('power', kind('power'))", "'power' already"),
    "a kind as a service": ("r.services.add('x', kind('x'))", "add it to the kinds"),
    "a core table": ("r.tables.add('cluster', Section)", "a table cannot be called cluster"),
    "columns as a string": ("r.columns.add('x', Columns('work', (), print))", "one name or more"),
    "the wrong settings": (
        "r.generators.add('mine', WorkloadGenerator(Section, print))",
        "should be a subclass of WorkloadParams",
    ),
    "a failing generator": (drawing("1 / 0"), "ZeroDivisionError"),
    "no workload": (drawing("[job()]"), "not a Workload"),
    "no jobs": (drawing("Workload.of([])"), "gave no jobs"),
    "an unknown kind": (drawing("Workload.of([job(kind='rigd')])"), "unknown kind 'rigd'"),
    "an undeclared kind": (listing("[job(kind='ps')]"), "not among its kinds"),
    "unsorted jobs": (listing("[job('a', 5), job('b', 2)]"), "job 'b' at 2 s after one at 5 s"),
    "repeated jobs": (listing("[job(), job()]"), "job 'a' twice"),
    "too few jobs": (listing("[job()]"), "1 job, but a count of 2"),
    "a missing field": (listing("[job(duration=None)]"), "duration should be a number"),
    "no plain data": (listing("[job(tags={1})]"), "only plain data"),
    "jobs that come once": ("jobs = iter([job()]); " + listing("jobs", 1), "when asked again"),
    "a failing format": (reading("1 / 0"), "ZeroDivisionError"),
    "a format with no result": (reading("None"), "gave None, not job specs"),
    "a format with a bad id": (reading("[job(7)]"), "id should be a string, not 7"),
    "a format in capitals": (reading("[]", "{'When'}"), "when, not When"),
    "a failing row reader": (
        "r.columns.add('x', Columns(('what',), (), lambda p: lambda row: 1 / 0))",
        "ZeroDivisionError",
    ),
}


def assert_blames(message, *words):
    assert [word for word in words if word not in message] == [], message
    assert not re.search(r'File "\S*(emulator/|pkgutil|importlib)', message), message


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_refused_before_the_run(mistake):
    code, cause = MISTAKES[mistake]
    Path("bad.py").write_text(HEAD + code)
    Path("formats.csv").write_text("when,what\n1,2\n")
    Path("columns.csv").write_text("id,submit,what\n1,2,3\n")
    uses = {
        "generators": {"generator": "mine"},
        "formats": {"trace": "formats.csv"},
        "columns": {"trace": "columns.csv"},
    }
    workload = next((use for group, use in uses.items() if f"r.{group}." in code), {})
    params = {"plugins": ["bad.py"], "cluster": {"nodes": 1, "gpu": 1}, "workload": workload}
    with pytest.raises(emulator.InputError) as refused:
        emulator.run(params, out="run")
    assert_blames(str(refused.value), str(Path("bad.py").resolve()), cause)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "no such file"), ("x = 1", "should define register"), ("def (", "SyntaxError")],
)
def test_a_bad_file_gets_status_2(text, cause):
    if text:
        Path("bad.py").write_text(text)
    done = command("run", "demo", "--set", "plugins=bad.py")
    assert done.returncode == 2
    assert_blames(done.stderr, "bad.py", cause)


@pytest.mark.parametrize(
    ("entry_point", "cause"),
    [
        ("[emulator.services]\nx = absent:Mine", "No module named 'absent'"),
        ("[emulator.services]\nx = json:Mine", "has no attribute 'Mine'"),
        ("[emulator.services]\nx = json", "should be a subclass of Service"),
        ("[emulator.kinds]\nrigid = json:Mine", "kind called 'rigid' already"),
    ],
)
def test_a_bad_entry_point_gets_status_2(entry_point, cause):
    install(entry_point)
    done = command("run", "demo")
    assert done.returncode == 2
    assert_blames(done.stderr, "the package lab", cause)


def test_a_constructor_that_fails_is_blamed_on_its_file(copied):
    edit("mine/streaming.py", "self.share = 1.0", "self.share = 1 / 0")
    done = command("run", "mine/streaming.toml")
    assert done.returncode == 2
    assert_blames(done.stderr, "streaming.py", "ZeroDivisionError")
