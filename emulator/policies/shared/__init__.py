"""Policies that give each `shared` task a host."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("random", f"{__name__}.simple:RandomHost")
    registry.policies.add("least-loaded", f"{__name__}.simple:LeastLoaded")
    registry.policies.add("greedy-energy", f"{__name__}.simple:GreedyEnergy")
    registry.policies.add("gobi", f"{__name__}.learned:Gobi")
    registry.policies.add("gosh", f"{__name__}.learned:Gosh")
    registry.policies.add("ga", f"{__name__}.learned:Genetic")
    registry.policies.add("graf", f"{__name__}.learned:Graf")
    registry.policies.add("decision-nn", f"{__name__}.learned:DecisionNN")
    registry.policies.add("aco-lstm", f"{__name__}.learned:AcoLstm")
    registry.policies.add("metanet", f"{__name__}.learned:MetaNet")
    for learned in ("gobi", "gosh", "ga", "graf", "decision-nn", "aco-lstm", "metanet"):
        registry.learners.add(learned, "emulator.learning.metanet.learner:MetaNetLearner")
