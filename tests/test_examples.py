import ast
import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import FAULTS, ROOT, csv_rows, external_run, run

EXAMPLES = ROOT / "examples"
OVERRIDES = {"workload.jobs": 150, **FAULTS}


def assert_schedules_as_first_fit_fifo(command):
    with external_run("external", OVERRIDES) as (endpoint, outcome):
        client = subprocess.run([*command, endpoint], capture_output=True, text=True, timeout=120)
        folder = outcome.result().folder
    expected = run("demo", {**OVERRIDES, "scheduler.options.placement": "first-fit"})
    assert (client.returncode, client.stderr) == (0, "")
    assert client.stdout == f"mean JCT: {expected.summary['avg_jct']}\n"
    assert csv_rows(folder / "jobs.csv") == csv_rows(expected.folder / "jobs.csv")


def test_the_policy_class_starts_the_smaller_job_first(tmp_path):
    trace = tmp_path / "jobs.csv"
    trace.write_text("id,submit,gpus,duration\nlarge,0,4,10\nsmall,0,1,20\n")
    policy = f"{EXAMPLES / 'smallest_first.py'}:SmallestFirst"
    result = run("demo", {"workload.trace": trace, "cluster.nodes": 1, "scheduler.policy": policy})
    assert dict(zip(result.jobs.id, result.jobs.started, strict=True)) == {"small": 0, "large": 20}


def test_the_python_client_needs_only_pyzmq_and_msgpack():
    nodes = list(ast.walk(ast.parse((EXAMPLES / "client.py").read_text())))
    assert not any(isinstance(node, ast.ImportFrom) for node in nodes)
    imported = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert imported == {"sys", "zmq", "msgpack"}
    assert_schedules_as_first_fit_fifo([sys.executable, EXAMPLES / "client.py"])


def test_the_javascript_client():
    folder = EXAMPLES / "javascript"
    if not shutil.which("node") or not (folder / "node_modules" / "zeromq").is_dir():
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("needs Node.js, and `npm install` in examples/javascript")
    assert_schedules_as_first_fit_fifo(["node", folder / "client.js"])
