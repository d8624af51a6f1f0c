"""Finding the modules of a package, so that a new kind, format or command is just a new file."""

import pkgutil
from importlib import import_module
from types import ModuleType


def module_names(package: str) -> list[str]:
    found = pkgutil.iter_modules(import_module(package).__path__)
    return sorted(module.name for module in found if not module.name.startswith("_"))


def modules(package: str) -> list[ModuleType]:
    return [import_module(f"{package}.{name}") for name in module_names(package)]
