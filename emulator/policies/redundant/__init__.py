"""Policies that launch redundant jobs in order of arrival, and choose how many tasks each gets."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("redundancy", f"{__name__}.fixed:Redundancy")
    registry.policies.add("opportunistic", f"{__name__}.opportunistic:Opportunistic")
    registry.policies.add("relaunch", f"{__name__}.relaunch:Relaunch")
    registry.policies.add("learned-redundancy", f"{__name__}.learned:LearnedRedundancy")
    registry.learners.add(
        "learned-redundancy", "emulator.learning.redundancy.learner:RedundancyLearner"
    )
