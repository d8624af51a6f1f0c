"""Reading a params file and applying overrides."""

import copy
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from emulator.config.fields import Origin
from emulator.config.schema import Params, PluginParams
from emulator.config.trace_sets import pick_trace
from emulator.config.validation import validate
from emulator.config.workload import WorkloadParams
from emulator.plugins import Registry, registry_with, standard_registry
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt, suggest
from emulator.support.text import read_text

ParamsSource = str | Path | Mapping[str, Any]
"""A path, the name of a shipped file, or the tables themselves."""

Overrides = Mapping[str, Any] | Iterable[str] | None
"""Dotted keys with their values, or `KEY=VALUE` strings."""

_MOST_BYTES = 16 << 20


def shipped_folder() -> Path:
    package = Path(__file__).resolve().parent.parent
    installed = package / "shipped" / "params"
    return installed if installed.is_dir() else package.parent / "params"


def shipped_names() -> list[str]:
    return sorted(path.stem for path in shipped_folder().glob("*.toml"))


def parse_value(text: str) -> Any:
    """A `--set` value: TOML if it reads as TOML, otherwise a string."""
    try:
        document = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        return text
    return document["value"] if len(document) == 1 else text


def plain(value: Any) -> Any:
    """A copy of a value from Python, as TOML would give it: NumPy's numbers become Python's."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value


def parse_overrides(overrides: Overrides) -> Data:
    if isinstance(overrides, Mapping):
        return {key: plain(value) for key, value in overrides.items()}
    parsed = {}
    for assignment in [overrides] if isinstance(overrides, str) else overrides or ():
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {excerpt(assignment)}: should be KEY=VALUE")
        parsed[key.strip()] = parse_value(text.strip())
    return parsed


def read_params(source: ParamsSource, overrides: Overrides = None) -> Params:
    """Load and check params, and import the plug-ins that they name."""
    changes = parse_overrides(overrides)
    notes: list[str] = []
    overridden = frozenset(changes), frozenset(_texts(changes))
    if isinstance(source, Mapping):
        tables, origin = plain(source), Origin("params", Path(), *overridden)
    elif (path := _find(Path(source))).suffix.lower() == ".py":
        from emulator.config.literals import read_assignments
        from emulator.config.python_params import PythonOrigin, places_of, read_python_params

        given = read_assignments(path)
        # Plug-ins come first, because they decide which names are tables.
        origin = PythonOrigin(str(path), path.parent, *overridden, places_of(given))
        early = {"plugins": given["plugins"].value} if "plugins" in given else {}
        _apply({k: v for k, v in changes.items() if k.split(".")[0] == "plugins"}, early, origin)
        known = [*Params.model_fields, *_registry(early, origin).tables]
        tables, places = read_python_params(path, given, known, notes)
        origin = PythonOrigin(str(path), path.parent, *overridden, places)
    else:
        tables, origin = read_toml(path), Origin(str(path), path.parent, *overridden)
    _apply(changes, tables, origin)

    registry = _registry(tables, origin)
    sections = {}
    for key in [key for key in tables if key not in Params.model_fields]:
        if key not in registry.tables:
            hint = suggest(str(key), [*Params.model_fields, *registry.tables])
            raise InputError(f"{origin.locate(str(key))}: unknown key; {hint}")
        sections[key] = validate(registry.tables[key], tables.pop(key), origin, key)
    if isinstance(tables.get("workload"), dict):
        pick_trace(tables["workload"], tables.get("seed", 1), origin)
    tables["workload"] = _workload(tables.get("workload", {}), origin, registry)
    params = validate(Params, tables, origin)
    params.adopt(origin, sections, notes, registry)
    return params


def _find(path: Path) -> Path:
    if path.exists() and not path.is_dir():
        return path
    if str(path) in shipped_names():
        return shipped_folder() / f"{path}.toml"
    cause = "is a folder, not a params file" if path.is_dir() else "no such file"
    if path.name == str(path):
        cause += f", nor a shipped name; {suggest(path.stem, shipped_names())}"
    raise InputError(f"{path}: {cause}")


def read_toml(path: Path) -> Data:
    try:
        tables = tomllib.loads(read_text(path, _MOST_BYTES))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: not valid TOML: values are nested too deeply") from None
    if not tables:
        raise InputError(f"{path}: the file is empty apart from comments")
    return tables


def _registry(tables: Data, origin: Origin) -> Registry:
    if isinstance(tables.get("plugins"), str):  # as in `--set plugins=mine.py`
        tables["plugins"] = [tables["plugins"]]
    files = validate(PluginParams, {"plugins": tables.get("plugins")}, origin).plugins
    registry = registry_with(files, origin.locate("plugins")) if files else standard_registry()
    for name in registry.tables:
        if name in Params.model_fields:
            cause = f"a table cannot be called {name}, which is a key of every params file"
            raise InputError(f"{registry.tables.source(name)}: {cause}")
    return registry


def _workload(table: object, origin: Origin, registry: Registry) -> WorkloadParams:
    model = WorkloadParams
    if isinstance(table, dict):
        name = str(table.get("generator", WorkloadParams.model_fields["generator"].default))
        if name not in registry.generators:
            cause = registry.generators.unknown(name)
            raise InputError(f"{origin.locate('workload.generator')}: {cause}")
        model = registry.generators[name].settings
        if not (isinstance(model, type) and issubclass(model, WorkloadParams)):
            cause = f"the settings of the generator {name} should be a subclass of WorkloadParams"
            raise InputError(f"{registry.generators.source(name)}: {cause}")
    return validate(model, table, origin, "workload")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield from (value, value.rpartition(":")[0])  # the second is the file of "file.py:Class"
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _apply(changes: Data, tables: Data, origin: Origin) -> None:
    for key, value in changes.items():
        _assign(tables, key, copy.deepcopy(value), origin)


def _assign(tables: Data, key: str, value: Any, origin: Origin) -> None:
    """Set a dotted key, in which a number indexes a list. None removes the key."""
    holder: Any = tables
    *path, last = key.split(".")
    try:
        for part in path:
            holder = holder[int(part)] if isinstance(holder, list) else holder.setdefault(part, {})
        if isinstance(holder, list):
            holder[int(last)] = value
        elif value is None:
            holder.pop(last, None)
        else:
            holder[last] = value
    except (AttributeError, TypeError, ValueError, IndexError):
        raise InputError(f"{origin.locate(key)}: the params have no such table or entry") from None
