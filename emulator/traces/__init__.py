"""What all trace readers share, and the formats of rigid jobs."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.tables.add("trace", f"{__name__}.params:TraceParams")
    registry.formats.add("alibaba-2023", f"{__name__}.formats.alibaba:PODS_2023")
    registry.formats.add("alibaba-2025", f"{__name__}.formats.alibaba:INSTANCES_2025")
    registry.formats.add("alibaba-2026", f"{__name__}.formats.alibaba:SPOT_2026")
    registry.formats.add("batsim", f"{__name__}.formats.batsim:BATSIM")
    registry.formats.add("helios", f"{__name__}.formats.helios:HELIOS")
    registry.formats.add("acme", f"{__name__}.formats.helios:ACME")
    registry.formats.add("alibaba-2020", f"{__name__}.formats.pai:PAI")
    registry.formats.add("alibaba-2020-extract", f"{__name__}.formats.pai:PAI_EXTRACT")
    registry.formats.add("philly-csv", f"{__name__}.formats.philly:PHILLY_CSV")
    registry.formats.add("philly-lumos", f"{__name__}.formats.philly:LUMOS")
    registry.formats.add("philly-rfold", f"{__name__}.formats.philly:RFOLD")
    registry.formats.add("philly-elasticflow", f"{__name__}.formats.philly:ELASTICFLOW")
    registry.formats.add("philly-json", f"{__name__}.formats.philly_json:PHILLY_JSON")
    registry.formats.add("emulator-csv", f"{__name__}.formats.project:PROJECT_CSV")
    registry.formats.add("swf", f"{__name__}.formats.swf:SWF")
    registry.formats.add("tiresias", f"{__name__}.formats.tiresias:TIRESIAS")
