"""Policies for elastic training jobs, as in Pollux's evaluation (Qiao et al., OSDI 2021)."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("tiresias", f"{__name__}.tiresias:Tiresias")
    registry.policies.add("optimus-oracle", f"{__name__}.optimus:OptimusOracle")
    registry.policies.add("pollux", f"{__name__}.pollux:Pollux")
