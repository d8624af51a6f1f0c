"""The points of a sweep, and checking them before any runs."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from emulator.analysis.sweep.inputs import input_files, named_paths
from emulator.config.loading import parse_value
from emulator.config.schema import EXTERNAL, Params
from emulator.config.validation import validate
from emulator.engine.workload import Workload
from emulator.runtime.setup import Setup, load_params
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError, excerpt
from emulator.support.input_files import collecting_inputs, declare_input
from emulator.support.users_code import users_code

MOST_POINTS = 100_000
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})")
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)

Axes = dict[str, list[Any]]
"""The values of each varied key."""


def parse_axes(arguments: Iterable[str]) -> Axes:
    axes: Axes = {}
    for argument in arguments:
        key, equals, text = (part.strip() for part in argument.partition("="))
        if not key or not equals:
            raise InputError(f"--vary {excerpt(argument)}: should be KEY=A,B,C")
        if key in axes:
            raise InputError(f"--vary {key}: the key is given twice")
        axes[key] = parse_values(text, f"--vary {key}")
    return axes


def parse_values(text: str, where: str) -> list[Any]:
    """Values as for `--set`, between commas. `1..4` stands for 1, 2, 3 and 4."""
    values: dict[str, Any] = {}
    for part in _split(text):
        if not part:
            raise InputError(f"{where}: a value is empty")
        found = [parse_value(part)]
        if span := _RANGE.fullmatch(part):
            first, last = int(span[1]), int(span[2])
            if not 0 <= last - first < MOST_POINTS:
                raise InputError(f"{where}: {part} should rise, by less than {MOST_POINTS:,}")
            found = list(range(first, last + 1))
        for value in found:
            if repr(value) in values:
                raise InputError(f"{where}: {excerpt(value)} is given twice")
            values[repr(value)] = value
    return list(values.values())


def _split(text: str) -> Iterator[str]:
    """At the commas outside brackets and quotes."""
    depth, part = 0, ""
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth <= 0:
            yield part.strip()
            part = ""
        else:
            part += token
    yield part.strip()


def product(axes: Axes) -> list[Data]:
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise InputError(f"--vary: {count:,} points are too many; the limit is {MOST_POINTS:,}")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


@dataclass
class Point:
    values: Data
    """Of the varied keys."""
    tables: Data = field(default_factory=dict)
    """The resolved params."""
    error: str = ""
    """Why these values make no run, if they do not."""
    files: list[Path] = field(default_factory=list)
    """What it will read, as far as is known before it runs."""


class Grid:
    def __init__(self, source: str, overrides: Data, axes: Axes, flag: str = "--vary") -> None:
        """`flag` is the option that gave the axes, for messages."""
        self.source, self.overrides, self.axes, self._flag = source, overrides, axes, flag
        for key in axes:
            if key in overrides:
                raise InputError(f"{flag} {key}: the key is varied, so --set cannot fix it too")
        self._workloads: dict[str, tuple[Workload, list[Path]]] = {}
        self._points: dict[str, Point] = {}

    def check(self, combinations: list[Data]) -> None:
        """Refuse a key or value that works nowhere. One that fails only beside others may stay."""
        points = [self.point(values) for values in combinations]
        if all(point.error for point in points):
            raise InputError(points[0].error)
        working = {repr(pair) for p in points if not p.error for pair in p.values.items()}
        for point in points:
            if any(repr(pair) not in working for pair in point.values.items()):
                raise InputError(point.error)

    @property
    def sample(self) -> Data:
        """The params of some point that has passed the check."""
        return next(point.tables for point in self._points.values() if not point.error)

    def point(self, values: Data) -> Point:
        if repr(values) not in self._points:
            try:
                point = self._resolve(values)
            except InputError as error:
                point = Point(values, error=self._reworded(str(error), values))
            self._points[repr(values)] = point
        return self._points[repr(values)]

    def _resolve(self, values: Data) -> Point:
        given = self.overrides | values
        with collecting_inputs() as declared:
            params = load_params(self.source, given)
        # A change to the params file is judged by its values, not by its text.
        declared = [file for file in declared if file != Path(os.path.abspath(params.origin.name))]
        if params.scheduler.policy == EXTERNAL:
            raise params.error(
                "scheduler.policy", "nothing can attach to these runs; name a policy"
            )
        tables = params.resolved()
        # Neither changes the results of a run in lockstep.
        if params.scheduler.sync == "lockstep":
            for table, key, fastest in (("clock", "speed", "max"), ("hub", "transport", "inline")):
                if table not in given and f"{table}.{key}" not in given:
                    tables[table][key] = fastest
        with collecting_inputs() as opened:
            tables["scheduler"]["options"] = self._options(params)
        return Point(values, tables, files=input_files(tables, [*declared, *opened]))

    def _options(self, params: Params) -> Data:
        """The policy's options with their paths made absolute, once it suits the workload."""
        try:
            setup = self._setup(params)
        except RunError:
            return params.scheduler.options  # the user's code fails, as the run will report
        assert setup.policy_class is not None
        model, options = setup.policy_class.Options, params.scheduler.options
        checked = validate(model, options, params.origin, "scheduler.options")
        with suppress(RunError), users_code("asking the policy for its files"):
            policy = setup.policy_class()
            policy.options = checked
            for file in policy.input_files():
                declare_input(file)
        return checked.model_dump(exclude_unset=True, exclude_none=True)

    def _setup(self, params: Params) -> Setup:
        """Reading a long trace for every point would take longer than running them."""
        paths = named_paths(params.resolved() | {"scheduler": {}})
        source = repr([params.workload.generator, *paths])
        if source in self._workloads:
            workload, files = self._workloads[source]
            for file in files:
                declare_input(file)
            with suppress(InputError):
                return Setup.of(params, workload)
        with collecting_inputs() as files:
            setup = Setup.of(params)
        self._workloads[source] = setup.workload, files
        return setup

    def _reworded(self, message: str, values: Data) -> str:
        named = re.search(r"(\S+) \(from --set\)", message)
        if named and any(
            f"{key}.".startswith(f"{named[1]}.") or named[1].startswith(f"{key}.") for key in values
        ):
            return message.replace("(from --set)", f"(from {self._flag})", 1)
        return message
