"""Jobs' fitted goodput, from what a scheduler observes."""

from typing import Any

import numpy as np

from emulator.jobs.elastic.fitting import fit_step_time
from emulator.jobs.elastic.goodput import Floats, GoodputModel
from emulator.policies import JobView
from emulator.policies.elastic.pieces import limits


def size_cap(job: JobView, most: int = 64) -> int:
    """Pollux lets a job grow only to twice the size at which it has been measured."""
    own, seen = limits(job), max((step[1] for step in job.observed["steps"]), default=0)
    return min(max(2 * seen, 1), most, own.useful_gpus(own.max_batch))


def restart_factor(job: JobView, now: float, delay: float) -> float:
    """The share of its life that a job would have been running, with one more restart."""
    age = now - job.submitted
    return max(age - delay * job.restarts, 0.0) / (age + delay) if delay else 1.0


class Goodputs:
    """Models and tables, kept while the measurements stand. It holds nothing worth a snapshot."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Any, GoodputModel, dict[tuple[int, int], Floats]]] = {}

    def forget(self, jobs: list[JobView]) -> None:
        """Call it with `view.finished` in every round."""
        for job in jobs:
            self._known.pop(job.id, None)

    def model(self, job: JobView) -> GoodputModel | None:
        """None until the job has measured a step."""
        observed = job.observed
        if observed["gradients"] is None:
            return None
        version = len(observed["steps"]), *observed["gradients"]
        known = self._known.get(job.id)
        if known is None or known[0] != version:
            # Where types of GPU differ the job has a fit for each, and this is one for them all.
            fit = known[1].fit if known and known[0][0] == version[0] else observed["fit"]
            fit = fit or fit_step_time(observed["steps"])
            self._known[job.id] = version, GoodputModel(limits(job), fit, observed["gradients"]), {}
        return self._known[job.id][1]

    def speedup(self, job: JobView, nodes: int, gpus: int, baseline: int = 1) -> float:
        """Goodput over that of `baseline` GPUs on one node; linear for an unmeasured job."""
        model = self.model(job)
        return gpus / baseline if model is None else model.speedup(nodes, gpus, baseline)

    def speedups(self, job: JobView, most_gpus: int, node_gpus: int, baseline: int = 1) -> Floats:
        """The same by GPU count from 0: in row 0 on one node, in row 1 on several.

        A size that cannot be placed so has 0.
        """
        model = self.model(job)
        if model is None or not model.goodput(1, baseline):
            linear = np.tile(np.arange(most_gpus + 1) / baseline, (2, 1))
            linear[0, node_gpus + 1 :] = linear[1, :2] = 0
            return linear
        tables = self._known[job.id][2]
        if (most_gpus, node_gpus) not in tables:
            tables[most_gpus, node_gpus] = model.table(most_gpus, node_gpus)
        return tables[most_gpus, node_gpus] / model.goodput(1, baseline)
