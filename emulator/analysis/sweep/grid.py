"""The points of a sweep, and checking them before any runs."""

import copy
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from emulator.analysis.sweep.axes import Axes
from emulator.analysis.sweep.given import GivenPolicy
from emulator.analysis.sweep.inputs import input_files, named_paths
from emulator.config.loading import ParamsSource
from emulator.config.schema import EXTERNAL, Params
from emulator.config.validation import validate
from emulator.engine.workload import Workload
from emulator.policies import PolicyOptions
from emulator.policies.registry import policy_class
from emulator.runtime.setup import Setup, load_params
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError
from emulator.support.input_files import collecting_inputs, declare_input
from emulator.support.users_code import users_code

WHAT_IF = "what_if"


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
    policy: GivenPolicy | None = None


class Grid:
    def __init__(
        self,
        source: ParamsSource,
        overrides: Data,
        axes: Axes,
        flag: str = "--vary",
        policies: Mapping[str, GivenPolicy] | None = None,
        what_if: Data | None = None,
    ) -> None:
        """`flag` is the option that gave the axes, for messages.

        `policies` has the objects that values of `scheduler.policy` stand for. `what_if` has
        changes that make one further axis: each point is run without them, and with them all.
        """
        self.what_if = what_if or {}
        axes = {WHAT_IF: [False, True], **axes} if what_if else axes
        self._policies = policies or {}
        self.source, self.overrides, self.axes, self._flag = source, overrides, axes, flag
        for key in axes:
            if key in self.what_if:
                raise InputError(f"--what-if {key}: the key is varied already")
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
    def sample(self) -> Point:
        """Some point that has passed the check."""
        return next(point for point in self._points.values() if not point.error)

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
        if self.what_if and given.pop(WHAT_IF, False):
            given |= self.what_if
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
        policy = self._policies.get(params.scheduler.policy)
        files = input_files(tables, [*declared, *opened, *(policy.files if policy else ())])
        return Point(values, tables, files=files, policy=policy)

    def _options(self, params: Params) -> Data:
        """The policy's options with their paths made absolute, once it suits the workload."""
        try:
            setup = self._setup(params)
        except RunError:
            return params.scheduler.options  # the user's code fails, as the run will report
        assert setup.policy_class is not None
        model, options = setup.policy_class.Options, params.scheduler.options
        if not _takes_any(model):
            options = {
                key: value
                for key, value in options.items()
                if key in model.model_fields or not self._some_policy_takes(key)
            }
        try:
            checked = validate(model, options, params.origin, "scheduler.options")
        except InputError as error:
            raise InputError(f"{error} (for the policy {setup.label})") from None
        with suppress(RunError), users_code("asking the policy for its files"):
            policy = copy.copy(setup.instance) or setup.policy_class()
            policy.options = checked
            for file in policy.input_files():
                declare_input(file)
        return checked.model_dump(exclude_unset=True, exclude_none=True)

    def _some_policy_takes(self, option: str) -> bool:
        """Where policies vary, an option is meant only for those that know it."""
        return any(
            _takes_any(model) or option in model.model_fields for model in self._option_models
        )

    @cached_property
    def _option_models(self) -> list[type[PolicyOptions]]:
        models = []
        for name in self.axes.get("scheduler.policy", ()):
            with suppress(InputError, RunError):  # Its own points will say what is wrong.
                if given := self._policies.get(str(name)):
                    models.append(given.policy.Options)
                else:
                    params = load_params(self.source, self.overrides | {"scheduler.policy": name})
                    models.append(
                        policy_class(params.scheduler.policy, "", params.registry).Options
                    )
        return models

    def _setup(self, params: Params) -> Setup:
        """Reading a long trace for every point would take longer than running them."""
        given = self._policies.get(params.scheduler.policy)
        policy = given.policy if given else None
        paths = named_paths(params.resolved() | {"scheduler": {}})
        source = repr([params.workload.generator, *paths])
        if source in self._workloads:
            workload, files = self._workloads[source]
            for file in files:
                declare_input(file)
            with suppress(InputError):
                return Setup.of(params, workload, policy)
        with collecting_inputs() as files:
            setup = Setup.of(params, None, policy)
        self._workloads[source] = setup.workload, files
        return setup

    def _reworded(self, message: str, values: Data) -> str:
        named = re.search(r"(\S+) \(from --set\)", message)
        if named and any(
            f"{key}.".startswith(f"{named[1]}.") or named[1].startswith(f"{key}.") for key in values
        ):
            return message.replace("(from --set)", f"(from {self._flag})", 1)
        return message


def _takes_any(model: type[PolicyOptions]) -> bool:
    return model.model_config.get("extra") == "allow"
