"""Policies for parameter-server jobs."""

POLICIES = {
    "optimus": "optimus:Optimus",
    "dl2-drf": "baselines:DominantResourceFairness",
    "dl2-fifo": "baselines:Fifo",
    "dl2-srtf": "baselines:ShortestRemainingFirst",
    "dl2-tetris": "baselines:Tetris",
    "dl2-optimus": "baselines:MarginalGain",
}
