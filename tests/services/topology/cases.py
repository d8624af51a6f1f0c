"""Racks of four nodes of 8 GPUs, and a policy that places jobs where it is told."""

from emulator.policies import Decision, Policy
from tests.helpers import emulate, finished_jobs, validating


def racks(count=2, uplink=100, **topology):
    levels = [{"name": "rack", "size": 4, "uplink": uplink}]
    return {
        "cluster": {"nodes": 4 * count, "gpu": 8},
        "topology": {"node_uplink": 100, "levels": levels, "communication": 0.25, **topology},
    }


class Pinned(Policy):
    """Starts each job on its `{node: tasks}` as soon as those are free and up."""

    stateless = True

    def __init__(self, rows):
        self.rows = rows

    def decide(self, view):
        plan = view.plan()
        for job in view.waiting:
            plan.assign(job, [(node, "worker", n) for node, n in self.rows[job.id].items()])
        return plan.decision()


class Insistent(Pinned):
    """Asks for the placements whether or not they are allowed."""

    def decide(self, view):
        rows = {job.id: self.rows[job.id].items() for job in view.waiting}
        return Decision(
            {job: {"placement": [(n, "worker", k) for n, k in row]} for job, row in rows.items()}
        )


def pinned(specs, rows, params=None, overrides=None):
    """The jobs' records by id, and the summary."""
    with validating():
        run = emulate(specs, overrides, params=params or racks(), policy=Pinned(rows))
        return finished_jobs(run), run.summary


def whole(*nodes):
    return dict.fromkeys(nodes, 8)
