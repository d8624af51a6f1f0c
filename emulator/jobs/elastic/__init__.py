"""Data-parallel training with an adaptive batch size, after Pollux (Qiao et al., OSDI 2021)."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.kinds.add("elastic", f"{__name__}.kind:Elastic")
    registry.tables.add("training", f"{__name__}.params:TrainingParams")
    registry.columns.add("elastic", f"{__name__}.columns:COLUMNS")
    registry.generators.add("elastic", f"{__name__}.generator:GENERATOR")
    registry.formats.add("pollux", f"{__name__}.formats:POLLUX")
    registry.charts.add("elastic", f"{__name__}.charts:CHARTS")
