"""The params schema."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    JsonValue,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from emulator.config.cluster import ClusterParams
from emulator.config.fields import (
    AS_ITS_OWN_CLASS,
    FilePath,
    Origin,
    Section,
    absolute_path,
    key_error,
    setting,
)
from emulator.config.workload import WorkloadParams
from emulator.plugins import Registry, standard_registry
from emulator.support.data import Data, pack
from emulator.support.errors import InputError, excerpt

EXTERNAL = "external"
FROM_PYTHON = "<python>:"
"""Starts `scheduler.policy` where the policy was given as an object, and no file has it."""

AnySection = TypeVar("AnySection", bound=Section)


def checked_speed(speed: object) -> float | Literal["max"]:
    if speed == "max":
        return "max"
    if isinstance(speed, int | float) and not isinstance(speed, bool) and 0 < speed < math.inf:
        return float(speed)
    raise ValueError(f'should be "max" or a finite number above 0, not {excerpt(speed)}')


class ClockParams(Section):
    """Emulated time and its pace."""

    slot: float = setting(600.0, "The length of a timeslot", "s", ge=0.001)
    speed: Annotated[Any, PlainValidator(checked_speed)] = setting(
        "max", 'Emulated seconds per wall second: 1 is real time, "max" is unpaced', "×"
    )
    until: float | None = setting(None, "Stop at this emulated time", "s", gt=0)

    @property
    def pace(self) -> float | None:
        return None if self.speed == "max" else float(self.speed)


class HubParams(Section):
    """How the components run and exchange messages."""

    transport: Literal["threads", "zmq", "inline"] = setting(
        "threads", "A thread each with queues, the same over ZeroMQ, or one thread for all"
    )
    record: bool = setting(False, "Record every message, for `emulator replay --messages`")


class CheckpointParams(Section):
    """Saved states, from which `emulator resume` goes on."""

    enabled: bool = setting(True, "Without them, resuming repeats the run from its start")
    interval: float = setting(5.0, "The least time between checkpoints", "wall s", ge=0)
    keep: int = setting(2, "How many of the newest to keep", ge=1)


class SchedulerParams(Section):
    """Who decides."""

    policy: str = setting(
        "fifo", 'A built-in name, "file.py:Class", "module:Class", an entry point or "external"'
    )
    options: dict[str, JsonValue] = setting({}, "The policy's own settings")
    endpoint: str = setting(
        "tcp://127.0.0.1:5555", "Where an external scheduler attaches; port * picks a free one"
    )
    sync: Literal["lockstep", "live"] = setting(
        "lockstep", "Hold the clock for each decision, or let the cluster run on"
    )
    timeout: float = setting(
        300.0, "How long to wait for an external scheduler's hello or decision", "wall s", gt=0
    )
    heartbeat: float = setting(
        5.0,
        "Drop an external scheduler that misses pings for so long; 0: none",
        "wall s",
        ge=0,
        le=1e6,
    )
    stall_slots: int = setting(
        100, "Fail when no job advances for this long and nothing is due", "slots", ge=1
    )
    max_frame: float = setting(
        16.0, "The largest frame accepted from an external scheduler", "MiB", gt=0, le=1024
    )
    keys: FilePath | None = setting(
        None, "A folder made by `emulator keys`: encrypt, and let in only its clients"
    )
    allow_insecure: bool = setting(False, "Allow an endpoint beyond loopback without keys")

    @field_validator("options")
    @classmethod
    def _fit_for_the_wire(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for key, value in options.items():
            try:
                pack(value)
            except OverflowError:
                raise key_error(key, "has a whole number beyond 64 bits") from None
        return options

    @field_validator("policy")
    @classmethod
    def _absolute_file(cls, policy: str, info: ValidationInfo) -> str:
        file, _, class_name = policy.rpartition(":")
        return f"{absolute_path(file, info)}:{class_name}" if file.endswith(".py") else policy


class PluginParams(Section):
    """The key that is read before all others, since a plug-in may add tables and generators."""

    plugins: list[FilePath] | None = setting(
        None, "Python files that add kinds, services, formats, generators or policies"
    )

    @field_validator("plugins")
    @classmethod
    def _python_files(cls, files: list[str] | None) -> list[str] | None:
        for file in files or ():
            if not file.endswith(".py"):
                raise ValueError(f'{file} should be a file whose name ends in ".py"')
        return files


class Params(PluginParams):
    """Everything that determines a run."""

    seed: int = setting(1, "Seeds the workload, faults, noise and policy", ge=0, lt=2**63)
    clock: ClockParams = setting(ClockParams.model_construct(), "")
    hub: HubParams = setting(HubParams.model_construct(), "")
    cluster: ClusterParams = setting(ClusterParams.model_construct(), "")
    workload: Annotated[WorkloadParams, AS_ITS_OWN_CLASS] = setting(
        WorkloadParams.model_construct(), ""
    )
    scheduler: SchedulerParams = setting(SchedulerParams.model_construct(), "")
    checkpoint: CheckpointParams = setting(CheckpointParams.model_construct(), "")

    _origin: Origin = PrivateAttr(default_factory=Origin)
    _sections: dict[str, Section] = PrivateAttr(default_factory=dict)
    _notes: list[str] = PrivateAttr(default_factory=list)
    _registry: Registry = PrivateAttr(default_factory=standard_registry)

    @model_validator(mode="after")
    def _live_needs_pace(self) -> Self:
        if self.scheduler.sync == "live" and self.clock.pace is None:
            raise key_error("scheduler.sync", '"live" needs a paced clock; set clock.speed')
        return self

    def adopt(
        self, origin: Origin, sections: dict[str, Section], notes: list[str], registry: Registry
    ) -> None:
        """Complete loading with what the schema's own fields do not hold."""
        self._origin, self._sections, self._notes = origin, sections, notes
        self._registry = registry

    @property
    def registry(self) -> Registry:
        """The parts that a run with these params can use."""
        return self._registry

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def notes(self) -> list[str]:
        """What the user should be told about how these params were read."""
        return self._notes

    def has(self, model: type[Section]) -> bool:
        """Whether the params hold the optional table that `model` describes."""
        return any(isinstance(given, model) for given in self._sections.values())

    def section(self, model: type[AnySection]) -> AnySection:
        """An optional table that a kind or a service has registered, or its defaults."""
        for given in self._sections.values():
            if isinstance(given, model):
                return given
        return model()

    def with_section(self, name: str, section: Section) -> Self:
        """A copy that has this optional table."""
        params = self.model_copy()
        params._sections = {**self._sections, name: section}
        return params

    def with_notes(self, notes: Sequence[str]) -> Self:
        """A copy that has these further notes."""
        params = self.model_copy()
        params._notes = list(dict.fromkeys([*self._notes, *notes]))
        return params

    def error(self, key: str, cause: str) -> InputError:
        """An error to raise about a dotted key. It names the file that set the key."""
        return InputError(f"{self._origin.locate(key)}: {cause}")

    def resolved(self) -> Data:
        """Every value, defaults included and paths absolute: loading it gives these params."""
        tables = self.model_dump(exclude_none=True)
        for name, section in self._sections.items():
            tables[name] = section.model_dump(exclude_none=True)
        return tables
