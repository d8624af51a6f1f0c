"""The files that a run reads, and carrying them to a machine that lacks them."""

import ast
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from typing import Any

from emulator.analysis.reading import flatten
from emulator.support.data import Data

_FOLDER_KEYS = (".profile", ".profiles", ".trace")
"""Of any other folder, such as one that a policy logs to, only the declared files are inputs."""
_REFERENCE = re.compile(r"(?P<module>[\w.]+):[\w.]+")
"""A plug-in may register a part as `"module:name"`, in place of importing it."""


def input_files(tables: Data, declared: Iterable[Path] = ()) -> list[Path]:
    """What the resolved params name, in which every path is absolute, and what was declared."""
    sources = [tables["scheduler"]["policy"].rpartition(":")[0], *tables.get("plugins", ())]
    files = [file for source in sources for file in _code_files(source)]
    for key, path in named_paths(tables):
        if os.path.isfile(path):
            files.append(path)
        elif os.path.isdir(path) and key.endswith(_FOLDER_KEYS):
            files += sorted(inner for inner in path.rglob("*") if inner.is_file())
    return list(dict.fromkeys([*files, *filter(os.path.isfile, declared)]))


def named_paths(tables: Data) -> Iterator[tuple[str, Path]]:
    for key, value in flatten(tables, lists=True).items():
        if key == "workload.traces":  # A run reads only the one in `workload.trace`.
            continue
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and os.path.isabs(text):
                yield key, Path(text)


def digest(path: Path) -> str | None:
    """None for a file that is gone."""
    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def mirrored(path: str | Path, root: Path) -> Path:
    return root.joinpath(*Path(path).parts[1:])


def rerooted(tables: Data, root: Path) -> Data:
    """The params with each path that has a copy under `root` pointing at the copy."""

    def moved(text: str) -> str:
        file = text.rpartition(":")[0] if ".py:" in text else text
        if os.path.isabs(file) and os.path.exists(mirrored(file, root)):
            return str(mirrored(text, root))
        return text

    changed: Data = _mapped(tables, moved)
    return changed


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _code_files(source: str) -> Iterable[Path]:
    """A user's file or module, and the modules beside it that it imports."""
    if source.endswith(".py"):
        folder, pending = Path(source).parent, [Path(source)]
    else:
        folder, pending = Path.cwd(), _module_files(source, Path.cwd())
    found: dict[Path, None] = {}
    while pending:
        if (file := pending.pop()) not in found and file.is_file():
            found[file] = None
            for name in _imported_names(file):
                pending += _module_files(name, folder)
    return found


def _module_files(name: str, folder: Path) -> list[Path]:
    top = name.partition(".")[0]
    if top == "emulator" or not top.isidentifier():
        return []
    return [folder / f"{top}.py", *sorted((folder / top).rglob("*.py"))]


def _imported_names(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, OSError):  # the run itself will report these
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
            elif isinstance(node, ast.Constant) and (
                match := _REFERENCE.fullmatch(str(node.value))
            ):
                yield match["module"]
