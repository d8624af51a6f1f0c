"""Policies for parameter-server jobs."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("optimus", f"{__name__}.optimus:Optimus")
    registry.policies.add("dl2-drf", f"{__name__}.baselines:DominantResourceFairness")
    registry.policies.add("dl2-fifo", f"{__name__}.baselines:Fifo")
    registry.policies.add("dl2-srtf", f"{__name__}.baselines:ShortestRemainingFirst")
    registry.policies.add("dl2-tetris", f"{__name__}.baselines:Tetris")
    registry.policies.add("dl2-optimus", f"{__name__}.baselines:MarginalGain")
