"""The `[trace]` table."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PlainValidator, field_validator

from emulator.config.fields import FilePath, Length, Section, key_error, setting
from emulator.support.errors import excerpt, suggest

TIME_FIELDS = ("submit", "start", "end", "duration", "wait", "eligible", "estimate")
NETWORK_FIELDS = ("communication", "required", "preferred")
"""They are read only with a `[topology]`."""
REQUEST_FIELDS = (
    *("gpus", "cpus", "mem", "bw", "tasks", "max_nodes", "gpu_types", "exclusive"),
    *("min_nodes", "tasks_per_node", "node_gpus", "node_cpus", "node_mem", "features", "model"),
    *("roles", "recorded_nodes"),
    *NETWORK_FIELDS,
)
LABEL_FIELDS = ("tenant", "user", "partition", "queue", "state")
TEXT_FIELDS = frozenset(
    {"id", "kind", "after", "gpu_types", "features", "model", "roles", *LABEL_FIELDS}
)
MAPPED_FIELDS = ("workers", "suspended")
"""A table has these only through `trace.columns`."""
FIELDS = (
    "id",
    *TIME_FIELDS,
    *REQUEST_FIELDS,
    *LABEL_FIELDS,
    "priority",
    "after",
    "cancel",
    "limit",
    "deadline",
    "due",
    "think_time",
    *MAPPED_FIELDS,
)
"""What a column can be mapped to."""
LATER_FIELDS = (
    *("cancel", "limit", "min_nodes", "features", "model"),
    *("tasks_per_node", "node_gpus", "node_cpus", "node_mem"),
    *NETWORK_FIELDS,
    *("deadline", "due", "think_time", "roles", "recorded_nodes"),
)
"""Version 0.1 ignored columns of these names, so a file may use them for something else. A note
names each that takes effect, and a mapped table has them only through `trace.columns`."""

TimeUnit = Literal["ns", "us", "ms", "s", "min", "h", "d"]
IGNORABLE = (
    *("cpus", "mem", "max_nodes", "gpu_types", "exclusive"),
    *("after", "eligible", "estimate", "priority", *LATER_FIELDS),
)


def _names(given: Any) -> Any:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


def _conditions(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _pairs(given: Any) -> Any:
    if isinstance(given, str):
        pairs = [pair.partition("=") for pair in given.split(",")]
        if not all(equals for _, equals, _ in pairs):
            raise ValueError(f"should be FIELD=COLUMN,FIELD=COLUMN, not {excerpt(given)}")
        return {field.strip(): column.strip() for field, _, column in pairs}
    if isinstance(given, dict):
        return {k: str(column) if type(column) is int else column for k, column in given.items()}
    return given


def _moment(given: Any) -> str:
    if hasattr(given, "isoformat"):  # TOML has dates of its own
        return str(given.isoformat())
    if isinstance(given, bool) or not isinstance(given, str | int | float):
        raise ValueError(f'should be seconds, a length like "7d" or a date, not {excerpt(given)}')
    return str(given)


Moment = Annotated[Any, PlainValidator(_moment)]


class TraceParams(Section):
    """How to read `workload.trace`, and which of its jobs to take."""

    header: Annotated[list[str], BeforeValidator(_names)] = setting(
        [], "The names of the columns, for a file that has no header"
    )
    columns: Annotated[dict[str, str], BeforeValidator(_pairs)] = setting(
        {}, 'The column of each field, by name or from 1: { submit = "arrival", gpus = 3 }'
    )
    time_unit: TimeUnit | None = setting(
        None, "The unit of times that are plain numbers; left out, the format's documented one"
    )
    duration_unit: TimeUnit | None = setting(
        None, "The unit of durations, waits and estimates, if it is not `time_unit`"
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = setting(
        None, "How to read a date like 01/02/24, where no date in the file settles it"
    )
    time_zone: str | None = setting(
        None, 'The zone of dates that name none, like "Europe/Paris"; left out, no clock changes'
    )
    attempts: Literal["sum", "last"] = setting("sum", "Which attempts of a Philly job count")
    tasks: FilePath | None = setting(
        None, "Alibaba PAI's task table; left out, the one beside the job table"
    )
    tenant: Literal["user", "partition", "queue"] | None = setting(
        None, "Take this as a job's tenant, in place of the format's own"
    )
    ignore: Annotated[list[str], BeforeValidator(_names)] = setting(
        [], "Fields of jobs to leave out"
    )
    keep: Annotated[list[str], BeforeValidator(_names)] = setting(
        [], "Further columns to carry to the policy's `job.fields` and to `jobs.csv`"
    )
    start: Moment = setting(
        None, 'Take jobs submitted from then: a date, or a time into the trace like "7d"', "s"
    )
    end: Moment = setting(None, "Take jobs submitted before then, given likewise", "s")
    where: Annotated[list[str], BeforeValidator(_conditions)] = setting(
        [], 'Take jobs that meet all of these: "gpus>=1", "partition=a,b", "state!=failed"'
    )
    window: Length | None = setting(
        None, 'Take the jobs of so long a time, like "7d"; the seed draws its start', "s", gt=0
    )
    first: int | None = setting(None, "Take only so many jobs, the earliest", ge=1)
    load: float = setting(1.0, "Jobs arrive so many times as fast", "×", ge=1e-3, le=1e6)

    @field_validator("columns")
    @classmethod
    def _known_fields(cls, columns: dict[str, str]) -> dict[str, str]:
        for field in columns:
            if field not in FIELDS:
                raise key_error(field, f"unknown field; {suggest(field, FIELDS)}")
        return columns

    @field_validator("ignore")
    @classmethod
    def _ignorable(cls, fields: list[str]) -> list[str]:
        for field in fields:
            if field not in IGNORABLE:
                raise ValueError(
                    f"{excerpt(field)} cannot be left out; {suggest(field, IGNORABLE)}"
                )
        return fields

    @field_validator("keep")
    @classmethod
    def _plain_names(cls, names: list[str]) -> list[str]:
        for name in names:
            if not re.fullmatch(r'\w[^,"\r\n]*', name):
                raise ValueError(f"{excerpt(name)} cannot head a column of jobs.csv; rename it")
        return list(dict.fromkeys(names))

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        from zoneinfo import ZoneInfo

        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f'unknown zone {excerpt(name)}; give one like "Asia/Tokyo"') from None
