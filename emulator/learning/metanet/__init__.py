"""Training MetaNet's schedulers and selector, and the selector's choice as an environment."""

ENVIRONMENTS = {"emulator/MetaNet-v0": "environment:MetaNetEnv"}
LEARNERS = dict.fromkeys(
    ("gobi", "gosh", "ga", "graf", "decision-nn", "aco-lstm", "metanet"), "learner:MetaNetLearner"
)
