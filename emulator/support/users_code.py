"""Importing and running a user's own code, so that its failures show its own traceback."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from emulator.support.errors import InputError, PolicyError, excerpt

_plugins: dict[Path, tuple[bytes, ModuleType]] = {}
"""Each plug-in file that has been imported, with its text at that time."""


def import_source(source: str, where: str, failure: type[Exception] = PolicyError) -> ModuleType:
    """Import a file that ends in `.py`, or a module. `where` starts an error message."""
    if source.endswith(".py"):
        return _import_file(Path(source), where, failure)
    if not all(part.isidentifier() for part in source.split(".")):
        cause = 'is neither a module nor a file ending in ".py"'
        raise InputError(f"{where}: {excerpt(source)} {cause}")
    if not source.startswith("emulator."):
        _make_importable(Path.cwd())
    with users_code(f"importing {source}", failure):
        try:
            return importlib.import_module(source)
        except ModuleNotFoundError as error:
            if not f"{source}.".startswith(f"{error.name}."):
                raise
            raise InputError(f"{where}: there is no module {excerpt(source)}") from None


def import_plugin(path: Path, where: str) -> ModuleType:
    """Import a file once, and again only when it has changed.

    It gets its ordinary name where that is free, so that `import mine` elsewhere gives the same
    classes: a kind finds its table of params by the table's class.
    """
    try:
        source = path.read_bytes()
    except OSError as error:
        cause = error.strerror if path.exists() else "no such file"
        raise InputError(f"{where}: {path}: {cause}") from None
    path = path.resolve()
    earlier_source, module = _plugins.get(path, (None, None))
    if module is not None and earlier_source == source:
        return module
    _make_importable(path.parent)
    name = path.stem if _is_importable(path) else _private_name(path)
    if module is None and name in sys.modules:
        module = sys.modules[name]
    else:
        module = _execute(name, path, source, where)
    _plugins[path] = source, module
    return module


def failure_text(doing: str, error: BaseException) -> str:
    """A message that shows the traceback from where the user's own code begins."""
    frames = error.__traceback__
    while frames and _is_caller(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    shown = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    return f"{doing} failed:\n{shown}"


@contextmanager
def users_code(doing: str, failure: type[Exception] = PolicyError) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise failure(failure_text(doing, error)) from None


_CALLERS = (
    os.path.join("emulator", "support", "users_code.py"),
    os.path.join("emulator", "plugins.py"),
    os.path.join("emulator", "policies", "registry.py"),
    os.path.join("emulator", "components", "scheduler.py"),
    os.path.join("emulator", "engine", "world.py"),
    os.path.join("emulator", "runtime", "inputs.py"),
    os.path.join("emulator", "traces", "recognition.py"),
    os.path.join("emulator", "traces", "formats", "project.py"),
    os.path.join("importlib", "__init__.py"),
    "pkgutil.py",
    "contextlib.py",
)


def _is_caller(file: str) -> bool:
    # A compiled module's path begins at the package, so only the end of a path counts.
    return file.startswith("<frozen") or file.endswith(_CALLERS)


def _import_file(path: Path, where: str, failure: type[Exception]) -> ModuleType:
    name = _private_name(path)
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{where}: {path}: no such file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _make_importable(path.resolve().parent)
    with users_code(f"loading {path}", failure):
        spec.loader.exec_module(module)
    return module


def _execute(name: str, path: Path, source: bytes, where: str) -> ModuleType:
    """Runs the source itself, since cached bytecode misses an edit made within the second."""
    spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(path)))
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        with users_code(f"{where}: loading {path}", InputError):
            exec(compile(source, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _private_name(path: Path) -> str:
    return f"emulator_user_{sha256(os.fsencode(path.resolve())).hexdigest()[:12]}"


def _is_importable(path: Path) -> bool:
    """Whether importing the file's name would find this very file."""
    if not path.stem.isidentifier() or path.stem == "__main__":
        return False
    spec = importlib.util.find_spec(path.stem)
    return spec is not None and Path(spec.origin or "").resolve() == path


def _make_importable(folder: Path) -> None:
    # Last on the path, so that a user's files shadow no library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
