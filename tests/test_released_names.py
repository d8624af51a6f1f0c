"""Programs written against version 0.1 keep working."""

from importlib import import_module

import pytest

from tests.helpers import emulate, finished_jobs, rigid

PATHS = {
    "policies.ordering": "start_until_blocked start_skipping start_preempting by_priority",
    "policies.elastic.pieces": "place_counts gpu_budget",
    "policies.elastic.goodput": "Goodputs",
    "policies.elastic.knapsack": "choose_sizes",
    "policies.elastic.search": "",
    "policies.shared.base": "HostPolicy Choice",
    "cluster.draw": "Draw",
    "cluster.kind": "Kind Job Service Placement",
    "cluster.job": "Job JobSpec",
    "cluster.world": "World",
    "workloads.workload": "Workload",
    "config.distributions": "Distribution",
    "config.fields": "setting Section",
    "jobs.redundant.formulas": "",
    "jobs.redundant.tuning": "",
    "support.models": "Model",
    "support.archive": "",
    "learning": "",
    "learning.environment": "EmulatorEnv",
    "learning.learner": "Learner",
    "learning.trainer": "Trainer",
    "learning.networks": "",
    "learning.seeds": "",
    "learning.rigid.agent": "AgentPolicy",
    "cli.main": "main build_app",
}


@pytest.mark.parametrize("path", PATHS)
def test_a_released_path_imports(path):
    module = import_module(f"emulator.{path}")
    assert [name for name in PATHS[path].split() if not hasattr(module, name)] == []


OLD_KIND = """
from emulator.cluster.job import Job
from emulator.cluster.kind import Kind
from emulator.cluster.shape import role


class Old(Kind[Job]):
    name = "old"
    instants = 0

    def create(self, spec):
        shape = self.world.shape({"worker": role({"gpu": spec["gpus"]}, 1, 1, 1)})
        return Job(spec, self, shape, spec["duration"])

    def unfit(self, job):
        return "it is unlucky" if job.id == "13" else super().unfit(job)

    def rules_out(self, job):
        return "it is too late" if job.submitted > 100 else super().rules_out(job)

    def objection(self, job, placement, entry):
        job.settle(self.world.now)
        assert job.visible and not job.delayed
        self.objections = True
        return super().objection(job, placement, entry)

    def settle(self):
        self.instants += 1

    def reached(self, job):
        self.world.finish(job)


def register(registry):
    registry.kinds.add("old", Old)
"""


def test_a_kind_with_the_former_method_names_works(tmp_path):
    (tmp_path / "old.py").write_text(OLD_KIND)
    jobs = [rigid("a", 0, 1, 5), rigid("13", 0, 1, 5), rigid("big", 0, 9, 5), rigid("z", 200, 1, 5)]
    run = emulate([{**job, "kind": "old"} for job in jobs], {"plugins": ["old.py"]})
    assert {name: job["reason"] for name, job in finished_jobs(run).items()} == {
        "a": "",
        "13": "it is unlucky",
        "big": "needs 9 gpu; the cluster has 4",
        "z": "it is too late",
    }
    assert run.world.kinds["old"].instants and run.world.kinds["old"].objections


def test_a_policy_can_read_a_shapes_constraints_as_a_map_or_as_attributes():
    shape = emulate([rigid("a", 0, 2, 5, max_nodes=1)]).next_decision().by_id["a"].shape
    assert (shape.constraints, shape.constraints.get("exclusive")) == ({"max_nodes": 1}, None)
    assert (shape.max_nodes, shape.gpu_types, shape.exclusive) == (1, frozenset(), False)
