"""Rigid jobs: a fixed size for a fixed duration."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.kinds.add("rigid", f"{__name__}.kind:Rigid")
    registry.columns.add("rigid", f"{__name__}.columns:COLUMNS")
    registry.generators.add("rigid", f"{__name__}.generator:GENERATOR")
    registry.generators.add("models", f"{__name__}.models_generator:GENERATOR")
    registry.tables.add("models", f"{__name__}.params:ModelParams")
    registry.formats.add("gavel", f"{__name__}.formats:GAVEL")
