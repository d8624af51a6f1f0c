"""Policies that give each `shared` task a host."""

POLICIES = {
    "random": "simple:RandomHost",
    "least-loaded": "simple:LeastLoaded",
    "greedy-energy": "simple:GreedyEnergy",
    "gobi": "learned:Gobi",
    "gosh": "learned:Gosh",
    "ga": "learned:Genetic",
    "graf": "learned:Graf",
    "decision-nn": "learned:DecisionNN",
    "aco-lstm": "learned:AcoLstm",
    "metanet": "learned:MetaNet",
}
