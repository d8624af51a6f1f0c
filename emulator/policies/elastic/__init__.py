"""Policies for elastic training jobs, as in the evaluations of Pollux and Sia."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("tiresias", f"{__name__}.tiresias:Tiresias")
    registry.policies.add("optimus-oracle", f"{__name__}.optimus:OptimusOracle")
    registry.policies.add("pollux", f"{__name__}.pollux:Pollux")
    registry.policies.add("sia", f"{__name__}.sia:Sia")
    registry.policies.add("sia-gavel", f"{__name__}.sia_gavel:SiaGavel")
