"""Holds for a workload in which some jobs come after others."""

from collections.abc import Set

from emulator.cluster.services.holds import Holds
from emulator.config.schema import Params


class Dependencies(Holds):
    columns = (*Holds.columns, "after")
    remembers = True

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "after" in fields


SERVICE = Dependencies
