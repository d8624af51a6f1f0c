"""Tasks that share a host's cores, after MetaNet (Tuli et al., arXiv:2205.10642)."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.kinds.add("shared", f"{__name__}.kind:Shared")
    registry.tables.add("shared", f"{__name__}.params:SharedParams")
    registry.columns.add("shared", f"{__name__}.columns:COLUMNS")
    registry.generators.add("shared", f"{__name__}.generator:GENERATOR")
    registry.charts.add("shared", f"{__name__}.charts:CHARTS")
