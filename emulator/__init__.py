"""An emulator of a compute cluster, for people who write and choose schedulers."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from emulator.former_paths import FormerPaths
from emulator.support.compiled import prefer_compiled
from emulator.version import VERSION

if TYPE_CHECKING:
    from emulator.analysis.api import compare, report, sweep
    from emulator.analysis.metrics import Metric
    from emulator.analysis.results import Result, load, run
    from emulator.config.fields import setting
    from emulator.policies import (
        Decision,
        Domain,
        JobView,
        Plan,
        Policy,
        PolicyOptions,
        Tree,
        View,
        best_fit,
        emptiest_first,
        first_fit,
        spread,
        topology,
    )
    from emulator.runtime.attach import attach
    from emulator.runtime.client import Connection, connect
    from emulator.runtime.emulation import Emulation
    from emulator.support.errors import InputError, PolicyError, RunError

prefer_compiled()
sys.meta_path.append(FormerPaths())

__version__ = VERSION
__all__ = [
    "Connection",
    "Decision",
    "Domain",
    "Emulation",
    "InputError",
    "JobView",
    "Metric",
    "Plan",
    "Policy",
    "PolicyError",
    "PolicyOptions",
    "Result",
    "RunError",
    "Tree",
    "View",
    "attach",
    "best_fit",
    "compare",
    "connect",
    "emptiest_first",
    "first_fit",
    "load",
    "report",
    "run",
    "setting",
    "spread",
    "sweep",
    "topology",
]

# Names load on first use, so that a command pays only for what it needs.
_HOMES = {
    "analysis.api": ("compare", "report", "sweep"),
    "analysis.metrics": ("Metric",),
    "analysis.results": ("Result", "load", "run"),
    "config.fields": ("setting",),
    "runtime.attach": ("attach",),
    "runtime.client": ("Connection", "connect"),
    "runtime.emulation": ("Emulation",),
    "support.errors": ("InputError", "PolicyError", "RunError"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'emulator' has no attribute {name!r}")
    home = next((module for module, names in _HOMES.items() if name in names), "policies")
    return getattr(import_module(f"emulator.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
