"""Inference requests, served by cached pods beside training (DeepBoot: Chen et al., TPDS 2023)."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.kinds.add("inference", f"{__name__}.kind:Inference")
    registry.tables.add("inference", f"{__name__}.params:InferenceParams")
    registry.columns.add("inference", f"{__name__}.columns:COLUMNS")
    registry.generators.add("inference", f"{__name__}.generator:GENERATOR")
    registry.generators.add("colocated", f"{__name__}.colocated_generator:GENERATOR")
    registry.services.add("lending", f"{__name__}.lending:Lending")
    registry.formats.add("deepboot", f"{__name__}.formats:DEEPBOOT")
    registry.charts.add("inference", f"{__name__}.charts:CHARTS")
