"""Choosing which rigid job starts next, as an environment and as a policy."""

ENVIRONMENTS = {"emulator/Rigid-v0": "environment:RigidEnv"}
