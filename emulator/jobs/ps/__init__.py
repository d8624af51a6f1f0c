"""Parameter-server training, after Optimus (Peng et al., EuroSys 2018) and DL2 (TPDS 2021)."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.kinds.add("ps", f"{__name__}.kind:ParameterServer")
    registry.tables.add("ps", f"{__name__}.params:PsParams")
    registry.columns.add("ps", f"{__name__}.columns:COLUMNS")
    registry.generators.add("optimus", f"{__name__}.optimus_generator:GENERATOR")
    registry.generators.add("dl2", f"{__name__}.dl2_generator:GENERATOR")
    registry.charts.add("ps", f"{__name__}.charts:CHARTS")
