"""Granting the jobs' requests while they fit, and placing the result."""

import numpy as np

from emulator.policies import Decision, View, best_fit
from emulator.policies.dl2.requests import STOP, Steps
from emulator.policies.ps.slot_plan import PAIR, PS, WORKER, SlotPlan
from emulator.support.archive import Array


class Grants:
    """Fills an empty plan. Unlike in DL2, a task that misses one node is tried on the others."""

    def __init__(self, plan: SlotPlan) -> None:
        self.plan = plan
        self.refused: set[int] = set()
        """The jobs that asked for something that did not fit."""
        self._full_before: dict[int, int] = {}
        """For each demand, how many of the open nodes are known to have no room for it."""

    def first_pairs(self, jobs: range) -> list[int]:
        """Returns the jobs that got one."""
        return [job for job in jobs if self._grant(job, PAIR)]

    def serve(self, steps: Steps) -> Array:
        """Grant every job's first request, then its second, and so on, until one of its own fails.

        Returns the rows that had their turn.
        """
        served, requests = [], zip(steps.jobs.tolist(), steps.actions.tolist(), strict=True)
        for row, (job, action) in enumerate(requests):
            if job not in self.refused:
                served.append(row)
                if action != STOP:
                    self._grant(job, action)
        return np.array(served, int)

    def decision(self, view: View) -> Decision:
        """Jobs that keep their size stay where they are, if the others fit around them."""
        plan, steady = self.plan, view.plan()
        resized = []
        for job, ps, workers in zip(plan.jobs, plan.ps, plan.workers, strict=True):
            if (ps, workers) != (job.count("ps"), job.count("worker")):
                steady.release(job)
                if ps and workers:
                    resized.append((job, {"worker": workers, "ps": ps}))
        resized.sort(key=lambda entry: -entry[0].roles["worker"].demand.get("gpu", 0))
        if all(steady.place(job, best_fit, counts) for job, counts in resized):
            return steady.decision()
        return plan.decision()

    def _grant(self, job: int, what: int) -> bool:
        granted = self.plan.grant(job, what) or (
            self._grant(job, WORKER) and self._grant(job, PS)
            if what == PAIR
            else self._grant_anywhere(job, what)
        )
        if not granted:
            self.refused.add(job)
        return granted

    def _grant_anywhere(self, job: int, what: int) -> bool:
        plan = self.plan
        demand, nodes = plan.demands[job][what].packed, plan.open_nodes
        at = self._full_before.get(demand, 0)
        while at < len(nodes) and not plan.grant_on(job, what, nodes[at]):
            at += 1
        self._full_before[demand] = at
        return at < len(nodes)
