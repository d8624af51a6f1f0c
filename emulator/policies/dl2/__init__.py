"""DL2's learned scheduler (Peng et al., TPDS 2021)."""

POLICIES = {"dl2": "policy:Dl2"}
