"""ATS-T, DeepBoot's scheduler of training jobs."""

import math

from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Plan, PolicyOptions, View
from emulator.policies.colocated.base import SizingPolicy
from emulator.policies.elastic.goodput import Goodputs, restart_factor, size_cap
from emulator.policies.elastic.knapsack import Floats, choose_sizes
from emulator.policies.elastic.pieces import tune_batches


class DeepBoot(SizingPolicy):
    """The GPU counts with the greatest sum of fitted speedups, each change discounted (ATS-T).

    With f the fair share, w GPUs are worth goodput(w) / goodput(f). Any count but the present
    one is worth max(age − d · restarts, 0) / (age + d) of that, where d is the restart penalty.
    """

    class Options(PolicyOptions):
        restart_penalty: float = setting(
            10.0, "The delay that a change of size is expected to cost", "s", ge=0
        )
        own_restart_delay: bool = setting(False, "Expect each job's full restart delay instead")
        max_job_gpus: int = setting(64, "The most GPUs for one job", ge=1)

    def start(self) -> None:
        self._goodputs = Goodputs()

    def decide(self, view: View) -> Decision:
        self._goodputs.forget(view.finished)
        return super().decide(view)

    def sizes(self, view: View, jobs: list[JobView], budget: int) -> dict[JobView, int]:
        jobs = sorted(jobs, key=lambda job: (job.attained, job.submitted))
        fair_share = max(1, math.ceil(budget / len(jobs)))
        values = [self._values(view, job, fair_share) for job in jobs]
        return dict(zip(jobs, choose_sizes(values, budget), strict=True))

    def configure(self, plan: Plan, jobs: list[JobView]) -> None:
        tune_batches(plan, jobs)

    def _values(self, view: View, job: JobView, fair_share: int) -> Floats:
        """On 0, 1, 2, ... GPUs, packed on as few nodes as can be."""
        options, node_gpus = self.options, view.ledger.pools["gpu"].top
        most = size_cap(job, options.max_job_gpus)
        on_one_node, speedups = self._goodputs.speedups(job, most, node_gpus, fair_share)
        speedups[: node_gpus + 1] = on_one_node[: node_gpus + 1]
        delay = job.restart_delay if options.own_restart_delay else options.restart_penalty
        values: Floats = speedups * restart_factor(job, view.now, delay)
        if (present := job.count()) <= most:
            values[present] = speedups[present]
        return values
