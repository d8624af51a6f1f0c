"""Policies for elastic training jobs, as in Pollux's evaluation (Qiao et al., OSDI 2021)."""

POLICIES = {
    "tiresias": "tiresias:Tiresias",
    "optimus-oracle": "optimus:OptimusOracle",
    "pollux": "pollux:Pollux",
}
