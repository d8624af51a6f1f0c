"""Optimus (Peng et al., EuroSys 2018) with an oracle, as Pollux's evaluation has it."""

import heapq
from collections.abc import Sequence

from emulator.cluster.placers import emptiest_first
from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Policy, PolicyOptions, View
from emulator.policies.elastic.pieces import (
    gpu_budget,
    jobs_in_row_order,
    keep_on_draining_nodes,
    place_counts,
)


def step_times(job: JobView) -> Sequence[float]:
    """Seconds an optimiser step on 1, 2, ... packed GPUs, up to the most that the job can use."""
    times: Sequence[float] = job.truth["step_times"]
    return times


def remaining_steps(job: JobView, count_current_epoch: bool = False) -> float:
    """The optimiser steps in the epochs after the present one, and 1 in the last."""
    iterations = job.truth["iterations"]
    done = job.observed["epoch"] - count_current_epoch
    return float(max(1, iterations[-1] - (iterations[done] if done >= 0 else 0)))


class OptimusOracle(Policy):
    """One GPU each, then each spare one to the job whose true remaining time it cuts most."""

    class Options(PolicyOptions):
        count_current_epoch: bool = setting(
            False, "Count the present epoch as remaining work, which the original does not"
        )

    kinds = {"elastic"}
    resizes = False
    triggers = {"slot"}
    oracle = True
    stateless = True

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        if view.now:  # the first decision comes at the end of the first slot
            jobs = jobs_in_row_order(view)
            counts = self._counts(jobs, gpu_budget(view, jobs))
            place_counts(plan, dict(zip(jobs, counts, strict=True)), emptiest_first)
            keep_on_draining_nodes(plan, jobs)
        return plan.decision()

    def _counts(self, jobs: list[JobView], budget: int) -> list[int]:
        counts = [int(index < budget) for index in range(len(jobs))]
        if budget <= len(jobs):
            return counts
        times = [step_times(job) for job in jobs]
        steps = [remaining_steps(job, self.options.count_current_epoch) for job in jobs]

        # An offer is the change in a job's remaining time with one more GPU.
        offers = sorted(
            ((own[1] - own[0]) * steps[index], index)
            for index, own in enumerate(times)
            if len(own) > 1
        )
        for _ in range(budget - len(jobs)):
            if not offers or offers[0][0] >= 0:
                break
            index = offers[0][1]
            own, gpus = times[index], counts[index] + 1
            counts[index] = gpus
            if gpus < len(own):
                heapq.heapreplace(offers, ((own[gpus] - own[gpus - 1]) * steps[index], index))
            else:
                heapq.heappop(offers)
        return counts
