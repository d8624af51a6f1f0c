"""Policies that give each job what it requests, or nothing."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("fifo", f"{__name__}.simple:Fifo")
    registry.policies.add("backfill", f"{__name__}.backfill:Backfill")
    registry.policies.add("sjf", f"{__name__}.simple:ShortestJobFirst")
    registry.policies.add("srtf", f"{__name__}.simple:ShortestRemainingTimeFirst")
    registry.policies.add("las", f"{__name__}.simple:LeastAttainedService")
    registry.policies.add("edf", f"{__name__}.deadlines:EarliestDeadlineFirst")
    registry.policies.add("drf", f"{__name__}.fairness:DominantResourceFairness")
    registry.policies.add("fair-share", f"{__name__}.fairness:FairShare")
    registry.policies.add("priority", f"{__name__}.simple:Priority")
    registry.policies.add("priority-backfill", f"{__name__}.backfill:PriorityBackfill")
    registry.policies.add("quota", f"{__name__}.quota:Quota")
    registry.policies.add("recorded", f"{__name__}.recorded:Recorded")
