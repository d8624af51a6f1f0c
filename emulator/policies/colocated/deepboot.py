"""ATS-T, DeepBoot's scheduler of training jobs."""

import math

import numpy as np

from emulator.config.fields import setting
from emulator.jobs.elastic.goodput import Floats, GoodputModel
from emulator.policies import JobView, Plan, PolicyOptions, View
from emulator.policies.colocated.base import SizingPolicy
from emulator.policies.colocated.knapsack import choose_sizes
from emulator.policies.elastic.pieces import limits, tune_batches


class DeepBoot(SizingPolicy):
    """The GPU counts with the greatest sum of fitted speedups, each change discounted (ATS-T).

    With f the fair share, w GPUs are worth goodput(w) / goodput(f). Any count but the present
    one is worth max(age − d · restarts, 0) / (age + d) of that, where d is a restart's cost.
    """

    class Options(PolicyOptions):
        restart_cost: float = setting(10.0, "What a change of size is taken to cost", "s", ge=0)
        true_restart_cost: bool = setting(False, "Take each job's own full restart delay instead")
        max_gpus: int = setting(64, "The most GPUs that one job gets", ge=1)

    def sizes(self, view: View, jobs: list[JobView], budget: int) -> dict[JobView, int]:
        jobs = sorted(jobs, key=lambda job: (job.attained, job.submitted))
        fair_share = max(1, math.ceil(budget / len(jobs)))
        node_gpus = view.ledger.pools["gpu"].top
        values = []
        for job in jobs:
            speedups = self._speedups(job, fair_share, node_gpus)
            value = speedups * self._restart_factor(job, view.now)
            if 0 < (present := job.count()) <= len(value):
                value[present - 1] = speedups[present - 1]
            values.append(value)
        return dict(zip(jobs, choose_sizes(values, budget), strict=True))

    def configure(self, plan: Plan, jobs: list[JobView]) -> None:
        tune_batches(plan, jobs)

    def _speedups(self, job: JobView, fair_share: int, node_gpus: int) -> Floats:
        """On 1, 2, ... packed GPUs."""
        observed, own = job.observed, limits(job)
        largest = max((step[1] for step in observed["steps"]), default=0)
        most = min(max(2 * largest, 1), self.options.max_gpus, own.useful_gpus(own.max_batch))
        if observed["fit"]:
            model = GoodputModel(own, observed["fit"], observed["gradients"])
            if baseline := model.goodput(1, fair_share):
                speedups: Floats = model.table(most, node_gpus)[1, 1:]
                speedups[:node_gpus] = model.table(min(most, node_gpus), node_gpus)[0, 1:]
                return speedups / baseline
        return np.arange(1, most + 1) / fair_share

    def _restart_factor(self, job: JobView, now: float) -> float:
        cost = job.restart_delay if self.options.true_restart_cost else self.options.restart_cost
        age = now - job.submitted
        return float(max(age - cost * job.restarts, 0.0) / (age + cost)) if cost else 1.0
