"""Finding a policy by its name, and starting it."""

import importlib
import importlib.util
import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from random import Random
from types import ModuleType

from emulator.cluster.news import TRIGGERS
from emulator.config.fields import Origin
from emulator.config.schema import EXTERNAL
from emulator.config.validation import validate
from emulator.policies.policy import Policy
from emulator.support.data import Data
from emulator.support.errors import InputError, PolicyError, excerpt, suggest

ENTRY_POINT_GROUP = "emulator.policies"
_PACKAGE = Path(__file__).parent


@cache
def built_in() -> dict[str, str]:
    """Each built-in policy's `module:Class`, by name."""
    targets = {}
    for family in pkgutil.iter_modules([str(_PACKAGE)], "emulator.policies."):
        if family.ispkg:
            for name, target in importlib.import_module(family.name).POLICIES.items():
                targets[name] = f"{family.name}.{target}"
    return targets


def installed() -> dict[str, str]:
    """The policies that other packages offer as entry points."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def policy_class(name: str, where: str) -> type[Policy]:
    """`where` starts an error message, naming the file and key that gave the name."""
    target = name if ":" in name else built_in().get(name) or installed().get(name)
    if target is None:
        hint = suggest(name, [*built_in(), *installed(), EXTERNAL])
        if name.endswith(".py"):
            hint = f'name the class too, as in "{name}:MyPolicy"'
        raise InputError(f"{where}: unknown policy {excerpt(name)}; {hint}")
    source, _, class_name = target.rpartition(":")
    module = _load_file(Path(source), where) if source.endswith(".py") else _import(source, where)
    found = getattr(module, class_name, None)
    if found is None:
        classes = [
            k for k, value in vars(module).items() if _is_policy(value) and value is not Policy
        ]
        hint = suggest(class_name, classes) if classes else "it defines no policy"
        raise InputError(f"{where}: {source} has no class {excerpt(class_name)}; {hint}")
    if not _is_policy(found) or found.__abstractmethods__:
        raise InputError(f"{where}: {target} should extend emulator.Policy and define decide")
    policy: type[Policy] = found
    return policy


def start_policy(cls: type[Policy], options: Data, seed: int, origin: Origin) -> Policy:
    checked = validate(cls.Options, options, origin, "scheduler.options")
    with users_code(f"starting the policy {cls.__name__}"):
        policy = cls()
        policy.options, policy.seed, policy.random = checked, seed, Random(seed)
        policy.start()
    for trigger in sorted(set(policy.triggers) - set(TRIGGERS)):
        hint = suggest(str(trigger), TRIGGERS)
        raise InputError(f"{cls.__name__}.triggers: unknown trigger {excerpt(trigger)}; {hint}")
    return policy


def traits(policy: Policy, name: str) -> Data:
    """What `hello` says of a policy."""
    return {
        "name": name,
        "triggers": sorted(policy.triggers),
        "oracle": bool(policy.oracle),
        "fill_estimates": bool(policy.fill_estimates),
        "only_when_waiting": bool(policy.only_when_waiting),
        "head_of_line": bool(policy.head_of_line),
        "observe": bool(policy.observe),
        "fixed_sizes": bool(policy.fixed_sizes),
    }


def short_name(name: str) -> str:
    """A policy's name without the folders of its file."""
    return os.path.basename(name)


def users_failure(doing: str, error: BaseException) -> PolicyError:
    """An error that shows the traceback from where the user's own code begins."""
    frames = error.__traceback__
    while frames and _is_loader(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    shown = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    return PolicyError(f"{doing} failed:\n{shown}")


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise users_failure(doing, error) from None


def _is_loader(file: str) -> bool:
    # A compiled module's path begins at the package, so only the end of a path counts.
    scheduler = os.path.join("emulator", "components", "scheduler.py")
    callers = (__file__, scheduler, "contextlib.py", os.path.join("importlib", "__init__.py"))
    return file.startswith("<frozen") or file.endswith(callers)


def _is_policy(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Policy)


def _load_file(path: Path, where: str) -> ModuleType:
    name = f"emulator_policy_{sha256(os.fsencode(path.resolve())).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{where}: {path}: no such file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _make_importable(path.resolve().parent)
    with users_code(f"loading {path}"):
        spec.loader.exec_module(module)
    return module


def _import(name: str, where: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f'{where}: {excerpt(name)} is neither a module nor a file ending in ".py"')
    if not name.startswith("emulator."):
        _make_importable(Path.cwd())
    with users_code(f"importing {name}"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            raise InputError(f"{where}: there is no module {excerpt(name)}") from None


def _make_importable(folder: Path) -> None:
    # Last on the path, so that a user's files shadow no library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
