"""The bridge with a scripted scheduler, and its API with a plain HTTP client."""

import json
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

import emulator
from emulator import InputError, RunError
from emulator.bridges.kubernetes import objects
from emulator.bridges.kubernetes.api_server import ADDED, DELETED, ApiServer
from emulator.bridges.kubernetes.configuration import Configuration
from emulator.runtime.resume import Resume
from tests.bridges.programs import script
from tests.helpers import ROOT, cli, csv_rows, new_folder, run, summary_of

JOBS = "id,submit,gpus,tasks,duration\na,0,4,4,100\nb,10,2,1,50\nc,20,2,2,50\n"
STARTS = {"a": 0, "b": 100, "c": 100}
HEADER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


def params(fault="", from_pod=0, **options):
    source = (ROOT / "tests/bridges/kubernetes/scripted_scheduler.py").read_text()
    binary = script("scheduler", f"{source}\nmain({fault!r}, {from_pod})")
    Path("jobs.csv").write_text(JOBS)
    return {
        "cluster": {"nodes": 1, "gpu": 4},
        "workload": {"trace": "jobs.csv"},
        "scheduler": {"policy": "kube-scheduler", "options": {"binary": binary, **options}},
    }


def starts(folder):
    return {row["id"]: float(row["started"]) for row in csv_rows(folder / "jobs.csv")}


def test_an_answer_about_another_pod_is_counted_and_changes_nothing():
    result = run(params("strays", 5))
    assert starts(result.folder) == STARTS
    assert result.summary["counters"]["kube_strays"] == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("dies", "exited with 3 before answering for a pod; its last lines:\n  panic: out of luck"),
        ("double-books", "put job b on node0, but there is no room for it"),
    ],
)
def test_a_scheduler_that_fails_leaves_the_run_resumable(fault, message):
    folder = new_folder()
    with pytest.raises(RunError, match=message) as failure:
        emulator.run(params(fault, 5), out=folder)
    assert "at 10 s" in str(failure.value) and "Traceback" not in str(failure.value)
    assert summary_of(folder)["status"] == "failed"
    params()
    Resume(folder).run().check()
    assert starts(folder) == STARTS


def test_a_scheduler_that_hangs_fails_the_run():
    with pytest.raises(RunError, match=r"silent for 0.5 s \(scheduler.options.timeout\)"):
        run(params("hangs", 1, timeout=0.5))


@pytest.mark.parametrize(
    "command",
    [
        ["run", "demo", "--set", "scheduler.policy=kube-scheduler"],
        ["compare", "demo", "--policies", "fifo,kube-scheduler"],
    ],
)
def test_a_missing_binary_gets_status_2_and_no_folder(command, monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    finished = cli(*command, "--out", "out")
    assert finished.returncode == 2 and "conda-forge kubernetes-server" in finished.stderr
    assert not Path("out").exists()


def configuration(text):
    Path("config.yaml").write_text(text)
    return Configuration.read("config.yaml")


def test_the_default_profile_is_taken_from_among_other_manifests():
    inner = HEADER + (
        "percentageOfNodesToScore: 30\nprofiles:\n- schedulerName: other\n"
        "- {schedulerName: default-scheduler, percentageOfNodesToScore: 70}\n"
    )
    config_map = json.dumps({"kind": "ConfigMap", "data": {"config.yaml": inner}})
    read = configuration(f"kind: ServiceAccount\n---\n{config_map}\n")
    assert read.settings["percentageOfNodesToScore"] == 30
    assert read.profile["percentageOfNodesToScore"] == 70


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: Pod\n", "one document of kind KubeSchedulerConfiguration, not 0"),
        (HEADER + "profiles: [\n", "line 4: not valid YAML"),
        (HEADER + "profiles: most\n", "profiles should be a list of maps"),
        (HEADER + "extenders: [{filterVerb: filter}]\n", "extenders are not supported"),
        (HEADER + "a: &a [*a]\n", "its aliases expand"),
    ],
)
def test_a_bad_configuration_is_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        configuration(text)


def test_a_watch_that_is_opened_again_goes_on_from_its_version():
    server, opener = ApiServer(), build_opener(ProxyHandler({}))
    first, second = (objects.node(name, {}, {}) for name in "ab")
    try:
        assert server.address.startswith("http://127.0.0.1:")
        server.publish((ADDED, first))
        with opener.open(f"{server.address}/api/v1/nodes") as reply:
            version = json.load(reply)["metadata"]["resourceVersion"]
        server.publish((ADDED, second), (DELETED, first))
        watch = f"{server.address}/api/v1/nodes?watch=true&resourceVersion="
        with opener.open(watch + version) as reply:
            events = [json.loads(reply.readline()) for _ in range(2)]
        seen = [(event["type"], objects.name_of(event["object"])) for event in events]
        assert seen == [("ADDED", "b"), ("DELETED", "a")]
        with pytest.raises(HTTPError, match="410"):
            opener.open(watch + "99")
    finally:
        server.close()
