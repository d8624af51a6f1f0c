"""What the tests of inference share."""

from collections import Counter

from emulator import Policy
from tests.helpers import emulate, finished_jobs, rigid

FAULTS = {
    "faults.failure_interval": 600,
    "faults.repair_time": 40,
    "faults.drain_interval": 600,
    "faults.drain_time": 40,
    "faults.slow_interval": 300,
    "faults.slow_time": 40,
    "faults.crash_interval": 200,
    "faults.checkpoint_interval": 20,
}


def request(name, submit, duration=2.0, service="a", cold_start=5.0):
    return {
        "id": name,
        "kind": "inference",
        "submit": submit,
        "service": service,
        "model": "bert",
        "duration": duration,
        "cold_start": cold_start,
    }


def colocated(specs, nodes=2, gpu=2, overrides=None, policy=None, **inference):
    params = {"cluster": {"nodes": nodes, "gpu": gpu}, "inference": inference}
    return emulate(specs, overrides, params=params, policy=policy)


def outcome(specs, *arguments, **settings):
    return finished_jobs(colocated(specs, *arguments, **settings))


def nodes_of(emulation, job):
    """Each placement that the job had, as GPUs by node, with its time."""
    return [
        (time, {node: count for node, _, count in placement})
        for time, name, cause, _, _, placement in emulation.records.allocations
        if name == job and cause != "completed"
    ]


def finished(specs, *arguments, **settings):
    emulation = colocated(specs, *arguments, **settings)
    assert emulation.finish()["refused"] == 0
    return emulation


class Pinned(Policy):
    """Starts each job once, on the nodes that its tenant names: "0 0 1" is two GPUs and one."""

    triggers = {"arrival"}
    stateless = True

    def decide(self, view):
        plan = view.plan()
        for job in view.arrived:
            counts = Counter(map(int, job.tenant.split()))
            assert plan.assign(job, [(node, "worker", n) for node, n in counts.items()])
        return plan.decision()


PINNED = {"scheduler.policy": f"{__name__}:Pinned", "clock.until": 500}


def pinned(name, nodes, submit=0.0):
    return rigid(name, submit, len(nodes.split()), 1000.0, tenant=nodes)
