"""History as a policy: the baseline against which others are compared."""

import math
from bisect import bisect_right

from emulator.policies import Decision, JobView, View
from emulator.policies.fit_filter import FilteredPlacer
from emulator.policies.indexes import fixed_key
from emulator.policies.rigid.base import RigidPolicy


@fixed_key
def _recorded_start(job: JobView) -> float:
    return float(job.truth.get("recorded_start", job.submitted))


class Recorded(RigidPolicy):
    """Starts each job when the trace says that it started, or as soon after that as it fits."""

    kinds = {"rigid"}
    oracle = True
    observe = False

    def decide(self, view: View) -> Decision:
        if "slurm" in view.services:
            from emulator.policies.rigid.recorded_runs import repeat_runs

            return repeat_runs(view, self.placer)
        plan, now, late = view.plan(), view.now, 0
        waiting, filtered = view.waiting_by(_recorded_start), FilteredPlacer(plan, self.placer)
        for job in waiting.scan(lambda job: _recorded_start(job) <= now and filtered.may_fit(job)):
            if filtered.place(job):
                late += now - _recorded_start(job) > 1e-6
        coming = (
            lane[index][0]
            for lane in waiting.lanes.values()
            if (index := bisect_right(lane, (now, math.inf))) < len(lane)
        )
        decision = plan.decision(wake_at=min(coming, default=None))
        if late:
            decision.counters = {"late_starts": late}
        return decision
