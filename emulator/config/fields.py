"""What the params schema is built from: a strict table, and fields with units."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from emulator.support.errors import excerpt, suggest
from emulator.support.units import parse_duration


def setting(default: Any, meaning: str, unit: str = "", **limits: Any) -> Any:
    """Declare a key of a table, with the meaning and the unit that the reference shows.

    `...` as the default makes it required. `limits` are those of pydantic's `Field`, such as
    `ge=0`.
    """
    return Field(default, description=meaning, json_schema_extra={"unit": unit}, **limits)


def key_error(key: str, cause: str) -> PydanticCustomError:
    """For a table's validator to raise, so that the message names one key of that table."""
    return PydanticCustomError("key_error", "{cause}", {"key": key, "cause": cause})


class Section(BaseModel):
    """A table of settings: no unknown keys, no coercion, no infinities.

    Subclass it, and declare each key as an annotated attribute whose value is a `setting`.
    """

    model_config = ConfigDict(
        strict=True, extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config["extra"] == "forbid":
            for key in table:
                if key not in cls.model_fields:
                    raise key_error(str(key), f"unknown key; {suggest(str(key), cls.model_fields)}")
        return table


def _dump(section: Section, info: SerializationInfo) -> dict[str, Any]:
    return section.model_dump(exclude_unset=info.exclude_unset, exclude_none=info.exclude_none)


AS_ITS_OWN_CLASS = PlainSerializer(_dump)
"""Marks a key whose value may be a subclass with further keys. Before pydantic 2.14,
`SerializeAsAny` fails on a class that has not been built yet, as that of a default may be."""


@dataclass(frozen=True)
class Origin:
    """Where params came from, for error messages and relative paths."""

    name: str = "params"
    folder: Path = Path()
    overridden_keys: frozenset[str] = frozenset()
    overriding_texts: frozenset[str] = frozenset()

    def absolute(self, path: str) -> str:
        base = Path() if path in self.overriding_texts else self.folder
        return os.path.realpath(base / os.path.expanduser(path))

    def locate(self, key: str) -> str:
        """The start of an error message about `key`."""
        overridden = any(
            f"{key}.".startswith(f"{given}.") or given.startswith(f"{key}.")
            for given in self.overridden_keys
        )
        return f"{self.name}: {key}{' (from --set)' if overridden else ''}"


def _seconds(given: object) -> object:
    if isinstance(given, str) and (seconds := parse_duration(given)) is None:
        raise ValueError(f'should be seconds or a length like "7d", not {excerpt(given)}')
    return seconds if isinstance(given, str) else given


Length = Annotated[float, BeforeValidator(_seconds)]
"""The type of a key that is a length of time: seconds, or text such as `"90min"` or `"7d"`."""


def absolute_path(path: str, info: ValidationInfo) -> str:
    if not path or "\0" in path:
        raise ValueError("is not a path")
    origin = info.context if isinstance(info.context, Origin) else Origin()
    return origin.absolute(path)


FilePath = Annotated[str, AfterValidator(absolute_path)]
"""The type of a key that names a file. It is made absolute: from the params file's folder, or from
the working directory when given by `--set`.
"""
