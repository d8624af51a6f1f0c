"""Policies that give each job what it requests, or nothing."""

POLICIES = {
    "fifo": "simple:Fifo",
    "backfill": "backfill:Backfill",
    "sjf": "simple:ShortestJobFirst",
    "srtf": "simple:ShortestRemainingTimeFirst",
    "las": "simple:LeastAttainedService",
    "drf": "fairness:DominantResourceFairness",
    "fair-share": "fairness:FairShare",
    "priority": "simple:Priority",
    "priority-backfill": "backfill:PriorityBackfill",
    "quota": "quota:Quota",
    "recorded": "recorded:Recorded",
}
