"""DL2's learned scheduler (Peng et al., TPDS 2021)."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("dl2", f"{__name__}.policy:Dl2")
    registry.learners.add("dl2", "emulator.learning.dl2.learner:Dl2Learner")
