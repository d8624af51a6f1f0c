"""Redundant jobs, after Aktas and Soljanin (arXiv:1906.05345): any k of n tasks finish a job."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.kinds.add("redundant", f"{__name__}.kind:Redundant")
    registry.tables.add("stragglers", f"{__name__}.params:StragglerParams")
    registry.columns.add("redundant", f"{__name__}.columns:COLUMNS")
    registry.generators.add("redundant", f"{__name__}.generator:GENERATOR")
    registry.charts.add("redundant", f"{__name__}.charts:CHARTS")
