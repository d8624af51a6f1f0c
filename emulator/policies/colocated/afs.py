"""AFS (Hwang et al., NSDI 2021), as DeepBoot's evaluation has it."""

import heapq

from emulator.jobs.elastic.batches import AUTO
from emulator.policies import JobView, View
from emulator.policies.colocated.base import SizingPolicy
from emulator.policies.elastic.optimus import remaining_steps, step_times
from emulator.policies.elastic.pieces import limits


def remaining_time(job: JobView) -> float:
    """On one GPU, by Optimus's count of the steps that are left."""
    return remaining_steps(job) * step_times(job)[0]


def throughput(job: JobView, gpus: int) -> float:
    """Samples a second on packed GPUs, at the batch size that the job asked for."""
    own, batch = limits(job), job.fields["batch_size"]
    if batch == AUTO:
        batch = own.first_batch(int(job.gpus))
    local_batch, passes = own.split(batch, gpus, 2 if gpus == 1 else 1)
    return gpus * local_batch * passes / step_times(job)[gpus - 1]


class Afs(SizingPolicy):
    """One GPU each, shortest first; then each GPU to the job whose throughput it raises most."""

    oracle = True

    def sizes(self, view: View, jobs: list[JobView], budget: int) -> dict[JobView, int]:
        counts = dict.fromkeys(sorted(jobs, key=lambda job: job.order), 0)
        bids = [(-1.0, remaining_time(job), -job.order, job) for job in counts]
        heapq.heapify(bids)
        while bids and budget:
            job = heapq.heappop(bids)[-1]
            counts[job] += 1
            budget -= 1
            if (gain := self.gain(job, counts[job])) is not None:
                heapq.heappush(bids, (-gain, counts[job], -job.order, job))
        return counts

    def gain(self, job: JobView, gpus: int) -> float | None:
        """1 − T(n) / T(n + 1), or None if the job cannot use another GPU or is no faster for it."""
        if gpus >= len(step_times(job)):
            return None
        gain = 1 - throughput(job, gpus) / throughput(job, gpus + 1)
        return gain if gain > 0 else None
