"""Learning how many redundant tasks to launch, after Aktas and Soljanin (arXiv:1906.05345)."""

ENVIRONMENTS = {"emulator/Redundancy-v0": "environment:RedundancyEnv"}
LEARNERS = {"learned-redundancy": "learner:RedundancyLearner"}
