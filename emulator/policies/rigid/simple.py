"""The policies that are one ordering each."""

import math

from emulator.config.fields import setting
from emulator.policies import Decision, View
from emulator.policies.ordering import (
    by_attained_service,
    by_duration,
    by_priority,
    by_remaining_time,
    start_preempting,
    start_skipping,
    start_until_blocked,
)
from emulator.policies.rigid.base import RigidOptions, RigidPolicy


class Fifo(RigidPolicy):
    """Submission order; a job that does not fit blocks those behind it."""

    head_of_line = True
    observe = False

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        start_until_blocked(plan, view.waiting, self.placer)
        return plan.decision()


class ShortestJobFirst(RigidPolicy):
    """Shortest duration first, skipping jobs that do not fit."""

    kinds = {"rigid"}
    oracle = True
    observe = False

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        start_skipping(view, plan, by_duration, self.placer)
        return plan.decision()


class ShortestRemainingTimeFirst(RigidPolicy):
    """Least remaining time first, preempting longer jobs."""

    kinds = {"rigid"}
    oracle = True

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        start_preempting(view, plan, by_remaining_time, self.placer, turn=math.inf)
        return plan.decision()


class LeastAttainedService(RigidPolicy):
    """Fewest GPU-seconds so far first, preempting at slot boundaries."""

    triggers = {*RigidPolicy.triggers, "slot"}

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        start = start_preempting if view.at_slot_boundary else start_skipping
        start(view, plan, by_attained_service, self.placer)
        return plan.decision()


class PriorityOptions(RigidOptions):
    preempt: bool = setting(False, "Whether a job stops those of lower priority to make room")


class Priority(RigidPolicy):
    """Highest priority first, skipping jobs that do not fit."""

    Options = PriorityOptions
    observe = False

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        start = start_preempting if self.options.preempt else start_skipping
        start(view, plan, by_priority, self.placer)
        return plan.decision()
