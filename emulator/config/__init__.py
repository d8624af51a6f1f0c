"""The params schema, and loading a params file."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.tables.add("commands", f"{__name__}.commands:CommandParams")
    registry.tables.add("train", f"{__name__}.train:TrainParams")
