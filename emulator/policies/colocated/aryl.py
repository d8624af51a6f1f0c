"""Aryl (Li et al., 2022; later named Lyra), as DeepBoot's evaluation has it."""

import numpy as np

from emulator.policies import JobView, View
from emulator.policies.colocated.afs import remaining_time
from emulator.policies.colocated.base import SizingPolicy
from emulator.policies.elastic.knapsack import choose_sizes
from emulator.policies.elastic.pieces import limits


class Aryl(SizingPolicy):
    """One GPU each, shortest first; then a knapsack shares the rest, up to each job's request.

    With R a job's remaining time on one GPU, w GPUs are worth R · w / (w + 1).
    """

    oracle = True

    def sizes(self, view: View, jobs: list[JobView], budget: int) -> dict[JobView, int]:
        jobs = sorted(jobs, key=remaining_time)
        admitted, values = jobs[:budget], []
        for job in admitted:
            gpus = np.arange(1, min(job.gpus, limits(job).max_gpus or job.gpus) + 1)
            values.append(remaining_time(job) * (gpus / (gpus + 1) - 1 / 2))
        extras = choose_sizes(values, budget - len(admitted))
        granted = {job: 1 + extra for job, extra in zip(admitted, extras, strict=True)}
        return dict.fromkeys(jobs, 0) | granted
