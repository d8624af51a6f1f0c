"""Keeps the modules that programs import from version 0.1 importable under their names there."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from importlib.abc import Loader

MOVED = {
    "emulator.cluster.job": "emulator.engine.job",
    "emulator.cluster.kind": "emulator.engine.kind",
    "emulator.cluster.service": "emulator.engine.service",
    "emulator.cluster.world": "emulator.engine.world",
    "emulator.workloads.workload": "emulator.engine.workload",
}
_FORMER_PACKAGE = "emulator.workloads"


class FormerPaths:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == _FORMER_PACKAGE:
            return ModuleSpec(name, None, is_package=True)
        return ModuleSpec(name, cast("Loader", self)) if name in MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
