"""The registry of everything that can be added: policies, kinds, services, formats and more.

A part comes from one of three places, and each group lists them in this order:

1. the built-in modules below, each through its `register(registry)`;
2. the files that a params file lists under `plugins`, through the same function;
3. installed packages, as entry points in the group `emulator.GROUP`.

A part may be given as `"module:name"`. It is then imported when a run first needs it.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from emulator.support.errors import InputError, excerpt, suggest
from emulator.support.users_code import import_source, users_code

BUILT_IN = (
    "emulator.config",
    "emulator.traces",
    "emulator.slurm",
    "emulator.jobs.rigid",
    "emulator.jobs.ps",
    "emulator.jobs.elastic",
    "emulator.jobs.inference",
    "emulator.jobs.redundant",
    "emulator.jobs.shared",
    "emulator.services",
    "emulator.policies.rigid",
    "emulator.policies.ps",
    "emulator.policies.dl2",
    "emulator.policies.elastic",
    "emulator.policies.colocated",
    "emulator.policies.headway",
    "emulator.policies.redundant",
    "emulator.policies.shared",
)


class Group:
    """The parts of one sort, by name. Iterating gives the names."""

    def __init__(self, name: str, noun: str, base: str) -> None:
        """Each part must be a subclass or an instance of the class that `base` refers to."""
        self._name, self._noun, self._base = name, noun, base
        self.added: dict[str, object] = {}
        """The parts that are not from an installed package."""

    def add(self, name: str, part: object) -> None:
        """Register a part, or a reference `"module:name"` to one."""
        if name in self.added:
            raise InputError(f"there is a {self._noun} called {excerpt(name)} already")
        self.added[name] = part

    def __iter__(self) -> Iterator[str]:
        return iter(self.added | self._installed())

    def __contains__(self, name: object) -> bool:
        return name in self.added or name in self._installed()

    def __getitem__(self, name: str) -> Any:
        part = self.reference(name)
        if isinstance(part, str):
            with users_code(f"loading the {self._noun} {name} from {part}", InputError):
                part = resolve_name(part)
        base = resolve_name(self._base)
        if not (issubclass if isinstance(part, type) else isinstance)(part, base):  # type: ignore[arg-type]
            wanted = self._base.replace(":", ".")
            raise InputError(f"the {self._noun} {name} should be an {wanted}, not {excerpt(part)}")
        return part

    def values(self) -> list[Any]:
        """Every part, imported."""
        return [self[name] for name in self]

    def reference(self, name: str) -> object:
        """The part as it was registered, without importing it."""
        if name not in self:
            raise InputError(self.unknown(name))
        return self.added[name] if name in self.added else self._installed()[name]

    def unknown(self, name: str) -> str:
        """What to say of a name that is not in the group."""
        return f"unknown {self._noun} {excerpt(name)}; {suggest(name, self)}"

    def _installed(self) -> dict[str, str]:
        return _entry_points(tuple(sys.path)).get(self._name, {})


class Registry:
    """What `register` is given. Each attribute is a `Group`, with `add(name, part)`."""

    def __init__(self) -> None:
        self.policies = Group("policies", "policy", "emulator.policies.policy:Policy")
        """Policies, by the name that `scheduler.policy` gives."""
        self.kinds = Group("kinds", "kind", "emulator.engine.kind:Kind")
        """Kinds of job, by their `name`."""
        self.columns = Group("columns", "set of columns", "emulator.traces.columns:Columns")
        """What a kind's jobs have in the project's CSV, by the name of the kind."""
        self.services = Group("services", "service", "emulator.engine.service:Service")
        """Behaviour for jobs of every kind. Services run by their `order`."""
        self.formats = Group("formats", "format", "emulator.traces.table:TraceFormat")
        """Trace formats. Of those that match a file equally well, the first is taken."""
        self.generators = Group(
            "generators", "generator", "emulator.engine.workload:WorkloadGenerator"
        )
        """Workload generators, by the name that `workload.generator` gives."""
        self.tables = Group("tables", "table", "emulator.config.fields:Section")
        """Optional tables of a params file, by their heading."""
        self.charts = Group("charts", "set of charts", "emulator.analysis.report.runs:ChartSet")
        """Sections of a report. A report never imports a user's file, so these need a package."""
        self.learners = Group("learners", "learner", "emulator.learning.learner:Learner")
        """What `emulator train` runs, by the name of the policy whose model it trains."""


def registry_with(files: Sequence[str], where: str = "plugins") -> Registry:
    """The built-in and installed parts, and those of a user's files."""
    registry = Registry()
    for module in BUILT_IN:
        import_module(module).register(registry)
    for file in dict.fromkeys(files):
        register = getattr(import_source(file, where, InputError), "register", None)
        if not callable(register):
            raise InputError(f"{where}: {file} should define register(registry)")
        try:
            with users_code("its register", InputError):
                register(registry)
        except InputError as error:
            raise InputError(f"{where}: {file}: {error}") from None
    return registry


@cache
def standard_registry() -> Registry:
    """The built-in and installed parts."""
    return registry_with(())


@cache
def _entry_points(search_path: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """By group and name. The scan is too slow to repeat for each episode of a training."""
    from importlib.metadata import distributions

    found: dict[str, dict[str, str]] = {}
    points = (point for package in distributions() for point in package.entry_points)
    for point in sorted(points, key=lambda point: point.name):
        prefix, _, group = point.group.partition(".")
        if prefix == "emulator":
            found.setdefault(group, {})[point.name] = f"{point.module}:{point.attr or ''}"
    return found
