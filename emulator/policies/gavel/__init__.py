"""Gavel's policies for rigid jobs on several types of GPU (Narayanan et al., OSDI 2020)."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("gavel-fifo", f"{__name__}.policies:GavelFifo")
    registry.policies.add("gavel-max-min", f"{__name__}.policies:GavelMaxMin")
    registry.policies.add("gavel-makespan", f"{__name__}.policies:GavelMakespan")
    registry.policies.add("gavel-finish-time", f"{__name__}.policies:GavelFinishTime")
