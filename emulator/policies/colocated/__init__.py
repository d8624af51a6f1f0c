"""Training policies for a cluster that also serves requests (DeepBoot: Chen et al., TPDS 2023)."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.policies.add("deepboot", f"{__name__}.deepboot:DeepBoot")
    registry.policies.add("afs", f"{__name__}.afs:Afs")
    registry.policies.add("aryl", f"{__name__}.aryl:Aryl")
