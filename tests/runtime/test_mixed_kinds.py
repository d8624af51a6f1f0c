import ast
from pathlib import Path

import pytest

from emulator import Emulation
from emulator.plugins import standard_registry
from tests.helpers import ROOT, assert_restores, assert_same_everywhere, assert_sound

POLICY = '''
from emulator import Policy, spread


class Mixed(Policy):
    """Gives each job what it asks for, and a redundant one a spare task if a node has room."""

    stateless = True

    def decide(self, view):
        plan = view.plan()
        for job in view.waiting:
            if plan.place(job, spread) and job.kind == "redundant":
                placement = plan.placement(job)
                used = {node for node, _, _ in placement}
                free = [n.id for n in view.nodes if n.id not in used and plan.room(n.id, job)]
                plan.assign(job, [*placement, *[(node, "redundant", 1) for node in free[:1]]])
        return plan.decision()
'''
TRACE = """id,submit,gpus,cpus,duration,application,batch_size,tasks,base_duration,task_cpus
wide,0,8,24,300,,,,,
training,10,4,,,ncf,32768,,,
coded,20,,,,,,2,100,4
late,30,2,4,50,,,,,
small,40,,,,,,1,20,1
"""
PARAMS = {
    "cluster": {"nodes": 3, "gpu": 4, "cpu": 10},
    "workload": {"trace": "jobs.csv"},
    "stragglers": {"slowdown": 1.5},
    "scheduler": {"policy": "mixed.py:Mixed"},
}


@pytest.fixture(autouse=True)
def files():
    Path("mixed.py").write_text(POLICY)
    Path("jobs.csv").write_text(TRACE)


def test_rigid_elastic_and_redundant_jobs_compete_for_one_cluster_under_a_users_policy():
    run = Emulation(PARAMS)
    summary = assert_sound(run)
    completed = {kind: figures["completed"] for kind, figures in summary["by_kind"].items()}
    assert completed == {"elastic": 1, "redundant": 2, "rigid": 2}
    jobs = {job["id"]: job for job in run.records.jobs}
    # The wide job leaves 1, 1 and 4 cores, and the elastic one takes the GPUs that it leaves.
    assert (jobs["coded"]["started"], jobs["coded"]["finished"]) == (300, 450)
    assert (jobs["small"]["finished"], jobs["small"]["launched_tasks"]) == (70, 2)
    assert jobs["training"]["started"] == 10
    # The last rigid job needs the elastic job's GPUs, and the core of the small redundant one.
    assert jobs["training"]["finished"] < jobs["late"]["started"] == 70


def test_the_mixed_run_is_the_same_everywhere_and_restores():
    assert_same_everywhere(PARAMS, {}, "mixed.py:Mixed")
    assert_restores(Emulation(PARAMS), every=2)


def names_in(path):
    """The identifiers, imported modules and whole strings of a source file, in lower case."""
    for node in ast.walk(ast.parse(path.read_text())):
        for field in ("id", "attr", "name", "arg", "module", "value"):
            if isinstance(text := getattr(node, field, None), str) and " " not in text:
                yield from text.lower().replace(".", "_").split("_")


def test_the_progressor_and_what_it_runs_on_name_no_kind():
    kinds, package = set(standard_registry().kinds), ROOT / "emulator"
    assert {"rigid", "elastic", "redundant"} <= kinds
    assert "redundant" in set(names_in(package / "jobs" / "redundant" / "kind.py"))
    parts = ["components/progressor", "components/rounds"]
    parts += [f"engine/{name}" for name in ("world", "decisions", "changes", "timers", "meter")]
    for part in parts:
        source = package / f"{part}.py"
        assert not kinds & set(names_in(source)), part
        assert "emulator.jobs" not in source.read_text(), part
