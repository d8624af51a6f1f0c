"""Small runs of redundant jobs whose every time can be worked out."""

from emulator import Decision
from tests.helpers import emulate


def redundant(name, submit, tasks, base_duration, task_cpus=1.0):
    return {
        "id": name,
        "kind": "redundant",
        "submit": submit,
        "tasks": tasks,
        "base_duration": base_duration,
        "task_cpus": task_cpus,
    }


def on_nodes(speeds, specs, overrides=None, *, cpu=1, policy="redundancy", **options):
    """Tasks are late only by their nodes' speeds."""
    params = {
        "cluster": {"cpu": cpu, "groups": [{"nodes": 1, "speed": speed} for speed in speeds]},
        "stragglers": {"slowdown": 1},
        "scheduler": {"policy": policy, "options": options},
    }
    return emulate(specs, overrides, params=params)


def history(emulation, job):
    """Each change of a job's placement: when, why, and the nodes that it has then."""
    return [
        (time, cause, [node for node, _, _ in placement])
        for time, name, cause, _, _, placement in emulation.records.allocations
        if name == job
    ]


def entry(primary, extra=(), **fields):
    placement = [[node, "worker", 1] for node in primary] + [[n, "redundant", 1] for n in extra]
    return {"placement": placement, **fields}


def answer(emulation, allocate, wake_at=None):
    view = emulation.next_decision()
    emulation.decide(Decision(allocate, wake_at))
    return view
