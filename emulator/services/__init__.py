"""What a cluster does for jobs of every kind."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.services.add("admission", f"{__name__}.admission:Admission")
    registry.services.add("cutoffs", f"{__name__}.cutoffs:Cutoffs")
    registry.services.add("deadlines", f"{__name__}.deadlines:Deadlines")
    registry.services.add("dependencies", f"{__name__}.holds:Dependencies")
    registry.services.add("fairness", f"{__name__}.fairness:FinishTimeFairness")
    registry.services.add("faults", f"{__name__}.faults.service:Faults")
    registry.services.add("fragmentation", f"{__name__}.fragmentation:Fragmentation")
    registry.services.add("history", f"{__name__}.history:HistoryCheck")
    registry.services.add("holds", f"{__name__}.holds:Holds")
    registry.services.add("kept", f"{__name__}.kept:KeptColumns")
    registry.services.add("measuring", f"{__name__}.measuring:Measuring")
    registry.services.add("slowdowns", f"{__name__}.slowdowns:Slowdowns")
    registry.services.add("power", f"{__name__}.power.service:Power")
    registry.services.add("preferences", f"{__name__}.topology.preferences:Preferences")
    registry.services.add("topology", f"{__name__}.topology.service:Topology")
    registry.tables.add("admission", f"{__name__}.admission:AdmissionParams")
    registry.tables.add("faults", f"{__name__}.faults.params:FaultParams")
    registry.tables.add("measure", f"{__name__}.measuring:MeasureParams")
    registry.tables.add("energy", f"{__name__}.power.params:EnergyParams")
    registry.tables.add("quotas", f"{__name__}.quotas.params:QuotaParams")
    registry.tables.add("topology", "emulator.config.topology:TopologyParams")
    registry.charts.add("faults", f"{__name__}.faults.charts:CHARTS")
    registry.charts.add("power", f"{__name__}.power.charts:CHARTS")
    registry.charts.add("topology", f"{__name__}.topology.charts:CHARTS")
