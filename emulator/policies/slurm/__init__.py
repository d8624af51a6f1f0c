"""Slurm's controller as a policy: its queue, its two passes, priorities, limits and preemption."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("slurm", f"{__name__}.policy:Slurm")
