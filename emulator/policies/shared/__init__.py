"""Policies that give each `shared` task a host."""

POLICIES = {
    "random": "simple:RandomHost",
    "least-loaded": "simple:LeastLoaded",
    "greedy-energy": "simple:GreedyEnergy",
}
