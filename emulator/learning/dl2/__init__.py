"""DL2 (Peng et al., TPDS 2021): its environment, and training the `dl2` policy."""

ENVIRONMENTS = {"emulator/DL2-v0": "environment:Dl2Env"}
LEARNERS = {"dl2": "learner:Dl2Learner"}
