"""Loads the engine's compiled modules in place of their sources, while the two agree.

`setup.py` compiles each module that has a `.pxd` file beside it. They share C structs, so one
changed source rules them all out, and the sources run as they are until the next build.
"""

import json
import os
import sys
from collections.abc import Sequence
from hashlib import sha256
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType

COMPILED, INTERPRETED = "compiled", "interpreted"
PACKAGE = Path(__file__).parent.parent
FOLDER = "_compiled"
SUFFIX = EXTENSION_SUFFIXES[0]
MANIFEST = f"manifest{SUFFIX}.json"
"""Holds the `modules` that were compiled, and the digest of each of their `sources`."""
_SAID = "EMULATOR_STALE_BUILD_NOTED"


class _Finder:
    def __init__(self, modules: Sequence[str]) -> None:
        self._modules = frozenset(modules)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        return spec_from_loader(name, ExtensionFileLoader(name, str(binary(PACKAGE, name))))


def binary(package: Path, module: str) -> Path:
    return package / FOLDER / f"{module}{SUFFIX}"


def digest(source: Path) -> str:
    return sha256(source.read_bytes()).hexdigest()


def switched_off() -> bool:
    return os.environ.get("EMULATOR_ENGINE") == INTERPRETED


def usable_modules(package: Path) -> list[str]:
    """Empty unless the package has a whole build of its present sources."""
    try:
        manifest = json.loads((package / FOLDER / MANIFEST).read_bytes())
        modules: list[str] = manifest["modules"]
        current = all(digest(package / name) == was for name, was in manifest["sources"].items())
        return modules if current and all(binary(package, m).exists() for m in modules) else []
    except (OSError, ValueError, KeyError):
        return []


def prefer_compiled() -> None:
    """Call before any module of the engine is imported."""
    if not switched_off() and (modules := usable_modules(PACKAGE)):
        sys.meta_path.insert(0, _Finder(modules))


def engine() -> str:
    """Which form this process runs."""
    return COMPILED if any(isinstance(each, _Finder) for each in sys.meta_path) else INTERPRETED


def say_if_stale() -> None:
    """Say once, for this process and those that it starts, that a build is out of date."""
    built = (PACKAGE / FOLDER / MANIFEST).exists()
    if built and engine() == INTERPRETED and not switched_off() and _SAID not in os.environ:
        os.environ[_SAID] = "1"
        print(
            "Note: the engine's sources have changed since it was compiled, so it runs interpreted,"
            " at about half the speed; `make compile` builds it again",
            file=sys.stderr,
        )
