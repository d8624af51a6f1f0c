"""Tiresias (Gu et al., NSDI 2019), as Pollux's evaluation has it."""

from emulator.cluster.placers import emptiest_first
from emulator.cluster.shape import UNIT
from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Policy, PolicyOptions, View
from emulator.policies.elastic.pieces import gpus_on_up_nodes, row
from emulator.support.data import Data

_SLACK = 1e-6
"""Sums of many floats must still reach a threshold or a budget that they meet exactly."""


class Tiresias(Policy):
    """Requested sizes from two FIFO queues; a job drops to the low one after enough service."""

    class Options(PolicyOptions):
        threshold: float = setting(
            57600.0, "The service at which a job drops to the low queue", "GPU-seconds", ge=0
        )

    kinds = {"elastic", "rigid"}
    resizes = False
    triggers = {"slot"}
    fixed_sizes = True

    def start(self) -> None:
        self._high: list[str] = []
        self._low: list[str] = []

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        queue = self._queue(view)
        if not view.now:  # the first decision comes at the end of the first slot
            return plan.decision()
        budget = _budget(view, queue)
        admitted, skipped = [], []
        for job in queue:
            whole = job.count() == job.roles["worker"].requested
            cost = gpus_on_up_nodes(view, job) if whole else job.gpus
            if cost <= budget + _SLACK:
                budget -= cost
                if not whole:
                    admitted.append(job)
                    plan.release(job)  # the cluster may have taken some of its GPUs
            else:
                skipped.append(job)
                plan.release(job)
        placed = [plan.place(job, emptiest_first) for job in admitted]
        if not all(placed):
            # Cores, memory or a constraint kept a job out: its share need not stand idle.
            for job in skipped:
                if not (job.placement and plan.keep(job)):
                    plan.place(job, emptiest_first)
        return plan.decision()

    def _queue(self, view: View) -> list[JobView]:
        jobs = view.by_id
        known = {*self._high, *self._low}
        new = [job for job in view.jobs if job.id not in known and job.kind in self.kinds]
        high = [jobs[name] for name in self._high if name in jobs]
        high += sorted(new, key=row)
        threshold = self.options.threshold - _SLACK
        demoted = sorted((job for job in high if job.attained >= threshold), key=row)
        if demoted:
            high = [job for job in high if job.attained < threshold]
        low = [jobs[name] for name in self._low if name in jobs] + demoted
        self._high, self._low = [job.id for job in high], [job.id for job in low]
        return high + low

    def snapshot(self) -> Data:
        return {"high": self._high, "low": self._low}

    def restore(self, state: Data) -> None:
        self._high, self._low = state["high"], state["low"]


def _budget(view: View, jobs: list[JobView]) -> float:
    """Unlike `gpu_budget`, it counts fractions of GPUs, which rigid jobs may ask for."""
    ledger = view.ledger
    gaps = sum(sum(ledger.gaps(node).values()) for node in ledger.devices if ledger.up[node])
    return ledger.free("gpu") + gaps / UNIT + sum(gpus_on_up_nodes(view, job) for job in jobs)
