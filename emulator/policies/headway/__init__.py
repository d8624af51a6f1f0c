"""This project's own policy, for elastic and parameter-server jobs."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("headway", f"{__name__}.policy:Headway")
