"""Earliest deadline first."""

import math

from emulator.config.fields import setting
from emulator.policies import Decision, JobView, View
from emulator.policies.ordering import fixed_key, start_preempting, start_skipping
from emulator.policies.rigid.base import RigidOptions, RigidPolicy


@fixed_key
def by_deadline(job: JobView) -> float:
    """The job that is due soonest first, and those with no deadline last."""
    return math.inf if job.deadline is None else job.submitted + job.deadline


class DeadlineOptions(RigidOptions):
    preempt: bool = setting(True, "Whether a job stops those that are due later to make room")


class EarliestDeadlineFirst(RigidPolicy):
    """Earliest deadline first, preempting jobs that are due later."""

    Options = DeadlineOptions
    observe = False

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        if self.options.preempt:
            start_preempting(view, plan, by_deadline, self.placer, turn=math.inf)
        else:
            start_skipping(view, plan, by_deadline, self.placer)
        return plan.decision()
