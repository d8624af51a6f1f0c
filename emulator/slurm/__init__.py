"""Slurm: a site's files, and what `sacct` prints, as text or as JSON."""

from emulator.plugins import Registry


def register(registry: Registry) -> None:
    registry.formats.add("sacct", f"{__name__}.sacct:SACCT")
    registry.formats.add("sacct-json", f"{__name__}.sacct_json:SACCT_JSON")
    registry.services.add("site_waits", f"{__name__}.waits:SiteWaits")
    registry.tables.add("slurm", f"{__name__}.params:SlurmParams")
    registry.services.add("slurm", f"{__name__}.service.service:SiteService")
