"""The registry of everything that can be added: policies, kinds, services, formats and more.

A part comes from one of three places, and each group lists them in this order:

1. the built-in modules below, each through its `register(registry)`;
2. the files that a params file lists under `plugins`, through the same function;
3. installed packages, as entry points in the group `emulator.GROUP`.

A part may be given as `"module:name"`. It is then imported when a run first needs it, except that
the parts of a user's file are all imported and checked at once.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from emulator.support.errors import InputError, excerpt, suggest
from emulator.support.users_code import import_plugin, users_code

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
    "emulator.policies.slurm",
    "emulator.policies.ps",
    "emulator.policies.dl2",
    "emulator.policies.elastic",
    "emulator.policies.gavel",
    "emulator.policies.colocated",
    "emulator.policies.headway",
    "emulator.policies.redundant",
    "emulator.policies.shared",
    "emulator.bridges",
)


class _EntryPoint(NamedTuple):
    reference: str
    source: str
    """Names the package, for messages."""


class Group:
    """The parts of one sort, by name. Iterating gives the names."""

    def __init__(
        self,
        name: str,
        noun: str,
        base: str,
        *,
        instances: bool = False,
        check: Callable[[str, Any], None] | None = None,
    ) -> None:
        """Each part extends the class that `base` refers to, or is one of its `instances`.

        `check` takes the name and the part of a plug-in, and raises `InputError` to refuse it.
        """
        self._name, self._noun, self._base = name, noun, base
        self._instances, self._check = instances, check
        self.added: dict[str, object] = {}
        """The parts that are not from an installed package."""
        self.files: dict[str, str] = {}
        """For those of them that a user's file has added, that file."""

    def add(self, name: str, part: object) -> None:
        """Register a part, or a reference `"module:name"` to one."""
        if not isinstance(name, str) or not name:
            raise InputError(f"add takes a name and then the {self._noun}, not {excerpt(name)}")
        if name in self.added:
            owner = f", in {self.files[name]}" if name in self.files else ""
            raise InputError(f"there is a {self._noun} called {excerpt(name)} already{owner}")
        self.added[name] = part

    def __iter__(self) -> Iterator[str]:
        return iter(self.added | self._installed())

    def __contains__(self, name: object) -> bool:
        return name in self.added or name in self._installed()

    def __getitem__(self, name: str) -> Any:
        part = self.reference(name)
        self._refuse_rivals(name)
        with self.blaming(name):
            if isinstance(part, str):
                with users_code(f"loading the {self._noun} {name} from {part}", InputError):
                    part = resolve_name(part)
            if self.source(name):
                self._validate(name, part)
        return part

    def values(self) -> list[Any]:
        """Every part, imported."""
        return [self[name] for name in self]

    def reference(self, name: str) -> object:
        """The part as it was registered, without importing it."""
        if name not in self:
            raise InputError(self.unknown(name))
        return self.added[name] if name in self.added else self._installed()[name][0].reference

    def source(self, name: str) -> str | None:
        """The file or the package that a part comes from, or None if it is built in."""
        if name in self.added or name not in self:
            return self.files.get(name)
        return self._installed()[name][0].source

    def blaming(self, name: str) -> AbstractContextManager[None]:
        """Within it, an `InputError` starts with the plug-in that the part comes from."""
        source = self.source(name)
        return _prefixed(source) if source else nullcontext()

    def running(self, name: str) -> AbstractContextManager[None]:
        """Within it, a plug-in's exception becomes an `InputError` that shows its traceback."""
        if source := self.source(name):
            return users_code(f"{source}: the {self._noun} {name}", InputError)
        return nullcontext()

    def unknown(self, name: str) -> str:
        """What to say of a name that is not in the group."""
        return f"unknown {self._noun} {excerpt(name)}; {suggest(name, self)}"

    def _installed(self) -> dict[str, list[_EntryPoint]]:
        return _entry_points(tuple(sys.path)).get(self._name, {})

    def _refuse_rivals(self, name: str) -> None:
        """A user's file may stand in for an installed part, as while working on its package."""
        if name in self.files:
            return
        sources = ["the emulator itself"] if name in self.added else []
        sources += [point.source for point in self._installed().get(name, ())]
        if len(sources) > 1:
            cause = f"there is a {self._noun} called {excerpt(name)} already, in {sources[0]}"
            raise InputError(f"{sources[1]}: {cause}")

    def _validate(self, name: str, part: Any) -> None:
        base, what = resolve_name(self._base), f"the {self._noun} {name}"
        extends = isinstance(part, type) and issubclass(part, base)
        if not (isinstance(part, base) if self._instances else extends):
            wanted = f"{'an instance' if self._instances else 'a subclass'} of {base.__name__}"
            found = f"the class {part.__name__}" if isinstance(part, type) else excerpt(part)
            raise InputError(f"{what} should be {wanted}, not {found}")
        if inspect.isabstract(part):
            raise InputError(f"{what} should define {', '.join(sorted(part.__abstractmethods__))}")
        if self._check:
            self._check(name, part)


class Registry:
    """What `register` is given. Each attribute is a group of parts, with `add(name, part)`."""

    def __init__(self) -> None:
        self.policies = Group("policies", "policy", "emulator.policies.policy:Policy")
        """Policies, by the name that `scheduler.policy` gives."""
        self.kinds = Group("kinds", "kind", "emulator.engine.kind:Kind", check=self._check_name)
        """Kinds of job, by their `name`."""
        self.columns = Group(
            "columns", "set of columns", "emulator.traces.columns:Columns", instances=True
        )
        """What a kind's jobs have in the project's CSV, by the name of the kind."""
        self.services = Group(
            "services", "service", "emulator.engine.service:Service", check=self._check_service
        )
        """Behaviour for jobs of every kind. Services run by their `order`."""
        self.formats = Group(
            "formats", "format", "emulator.traces.table:TraceFormat", instances=True
        )
        """Trace formats. Of those that match a file equally well, the first is taken."""
        self.generators = Group(
            "generators", "generator", "emulator.engine.workload:WorkloadGenerator", instances=True
        )
        """Workload generators, by the name that `workload.generator` gives."""
        self.tables = Group("tables", "table", "emulator.config.fields:Section")
        """Optional tables of a params file, by their heading."""
        self.charts = Group(
            "charts", "set of charts", "emulator.analysis.report.runs:ChartSet", instances=True
        )
        """Sections of a report. A report never imports a user's file, so these need a package."""
        self.learners = Group("learners", "learner", "emulator.learning.learner:Learner")
        """What `emulator train` runs, by the name of the policy whose model it trains."""

    def _add_file(self, file: str, register: Callable[["Registry"], object]) -> None:
        """Call a file's `register`, then import and check what it has added."""
        known = {group: len(group.added) for group in vars(self).values()}
        with _prefixed(file), users_code("its register", InputError):
            register(self)
        new = [(group, name) for group in known for name in list(group.added)[known[group] :]]
        for group, name in new:
            group.files[name] = file
        for group, name in new:
            group.added[name] = group[name]

    def _check_service(self, name: str, service: Any) -> None:
        if issubclass(service, resolve_name("emulator.engine.kind:Kind")):
            raise InputError(f"{service.__name__} is a kind, so add it to the kinds")
        self._check_name(name, service)

    def _check_name(self, name: str, part: Any) -> None:
        """A run keeps its kinds and services, and their saved state, under each one's `name`."""
        if part.name != name:
            found = f"has the name {excerpt(part.name)}" if part.name else "has no name"
            raise InputError(
                f'{part.__name__} {found}, but is registered as {name}; set name = "{name}"'
            )
        services = self.services
        built_in = [services[each].name for each in services.added if not services.source(each)]
        if name in built_in or (name in self.kinds and name in services):
            raise InputError(f"another kind or service has the name {excerpt(name)} already")


def registry_with(files: Sequence[str], where: str = "plugins") -> Registry:
    """The built-in and installed parts, and those of a user's files."""
    registry = Registry()
    for module in BUILT_IN:
        import_module(module).register(registry)
    for file in dict.fromkeys(files):
        register = getattr(import_plugin(Path(file), where), "register", None)
        if not callable(register):
            raise InputError(f"{where}: {file} should define register(registry)")
        with _prefixed(where):
            registry._add_file(file, register)
    return registry


@cache
def standard_registry() -> Registry:
    """The built-in and installed parts."""
    return registry_with(())


@contextmanager
def _prefixed(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@cache
def _entry_points(search_path: tuple[str, ...]) -> dict[str, dict[str, list[_EntryPoint]]]:
    """By group and name. The scan is too slow to repeat for each episode of a training."""
    from importlib.metadata import entry_points

    found: dict[str, dict[str, list[_EntryPoint]]] = {}
    points = entry_points()
    for heading in points.groups:
        prefix, _, group = heading.partition(".")
        if prefix != "emulator":
            continue
        for point in sorted(points.select(group=heading), key=lambda point: point.name):
            reference = "".join(point.value.partition("[")[0].split())  # without its extras
            source = f"the package {point.dist.name if point.dist else ''} (entry point {heading})"
            named = found.setdefault(group, {})
            named.setdefault(point.name, []).append(_EntryPoint(reference, source))
    return found
