"""No redundancy, but a second try for the tasks that run long."""

import math
from typing import Annotated, Any, ClassVar

from pydantic import PlainValidator

from emulator.config.fields import setting
from emulator.jobs.redundant.job import PRIMARY
from emulator.policies import JobView, Plan, PolicyOptions, View
from emulator.policies.redundant.base import MapperOptions, QueuePolicy, number_or_auto
from emulator.support.data import Data


class RelaunchOptions(MapperOptions):
    after: Annotated[Any, PlainValidator(number_or_auto)] = setting(
        "auto",
        'From launch to relaunch; "auto" takes the time with the least latency for each k',
        "base durations",
    )


class Relaunch(QueuePolicy):
    """Launch k tasks, and restart the unfinished ones once, `after` so many base durations."""

    Options: ClassVar[type[PolicyOptions]] = RelaunchOptions

    def start(self) -> None:
        self._best: dict[int, float] = {}

    def launch(self, view: View, plan: Plan, job: JobView) -> bool:
        tasks = job.shape.roles[PRIMARY].requested
        if not self.launch_all(plan, job, tasks):
            return False
        after = self.options.after
        if after == "auto":
            after = self._best[tasks] if tasks in self._best else self._tune(view, tasks)
        if after < math.inf:
            plan.set(job, relaunch=after)
        return True

    def _tune(self, view: View, tasks: int) -> float:
        from emulator.jobs.redundant.tuning import Slowdowns

        if not self._best:
            self.warn_if_slowdowns_unknown(view)
        after = self._best[tasks] = Slowdowns(self.slowdown_distribution(view)).best_relaunch(tasks)
        self.log("relaunch tuned", tasks=tasks, after=after if after < math.inf else "never")
        return after

    def snapshot(self) -> Data:
        return {"best": list(self._best.items())}

    def restore(self, state: Data) -> None:
        self._best = dict(state["best"])
