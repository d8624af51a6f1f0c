"""The params reference, made from the schema."""

import inspect
import json
import typing
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from emulator.config.cluster import Hardware
from emulator.config.distributions import DISTRIBUTIONS, Distribution
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.plugins import standard_registry


@dataclass
class KeyTable:
    title: str
    model: type[BaseModel]
    omitted: Collection[str] = ()

    @property
    def meaning(self) -> str:
        return inspect.cleandoc(self.model.__doc__ or "").partition("\n")[0]

    def rows(self) -> Iterator[tuple[str, str, str, str]]:
        """Each plain key with its default, unit and meaning."""
        for key, field in self.model.model_fields.items():
            if key not in self.omitted and _inner_model(field.annotation) is None:
                extra = field.json_schema_extra
                unit = str(extra.get("unit", "")) if isinstance(extra, dict) else ""
                meaning = field.description or ""
                if typing.get_origin(field.annotation) is typing.Literal:
                    meaning += f" ({', '.join(map(_toml, typing.get_args(field.annotation)))})"
                yield key, _default(field), unit, meaning


def tables() -> Iterator[KeyTable]:
    yield from _nested("", KeyTable("Top level", Params))
    registry = standard_registry()
    for name in sorted(registry.generators):
        title = f'[workload] with generator = "{name}"'
        yield from _nested(
            "workload",
            KeyTable(title, registry.generators[name].settings, WorkloadParams.model_fields),
        )
    for name in sorted(registry.tables):
        yield from _nested(name, KeyTable(f"[{name}]", registry.tables[name]))
    for name, model in DISTRIBUTIONS.items():
        yield KeyTable(f'A distribution with dist = "{name}"', model, ("dist",))


def key_lines(model: type[BaseModel]) -> list[str]:
    return _lines(KeyTable("", model))


def as_text() -> str:
    blocks = [[f"{table.title}  # {table.meaning}", *_lines(table)] for table in tables()]
    return "\n\n".join("\n".join(block) for block in blocks)


def as_markdown() -> str:
    lines = []
    for table in tables():
        lines += [f"### `{table.title}`", "", table.meaning, ""]
        if rows := list(table.rows()):
            lines += ["| Key | Default | Unit | Meaning |", "|---|---|---|---|"]
            for key, default, unit, meaning in rows:
                shown = default if default in ("required", "none") else f"`{default}`"
                escaped = meaning.replace("|", "&#124;")
                lines.append(f"| `{key}` | {shown} | {unit or '–'} | {escaped} |")
            lines.append("")
    return "\n".join(lines).rstrip()


def _lines(table: KeyTable) -> list[str]:
    return [
        f"  {f'{key} = {default}':<34} {f'[{unit}] ' if unit else ''}{meaning}"
        for key, default, unit, meaning in table.rows()
    ]


def _nested(path: str, table: KeyTable) -> Iterator[KeyTable]:
    yield table
    for key, field in table.model.model_fields.items():
        model = _inner_model(field.annotation)
        if model is not None and key not in table.omitted:
            inner = f"{path}.{key}" if path else key
            title = f"[[{inner}]]" if typing.get_origin(field.annotation) is list else f"[{inner}]"
            # A group takes the hardware keys of its cluster, which are listed there.
            inherits = issubclass(model, Hardware) and issubclass(table.model, Hardware)
            yield from _nested(
                inner, KeyTable(title, model, Hardware.model_fields if inherits else ())
            )


def _inner_model(annotation: object) -> type[BaseModel] | None:
    if typing.get_origin(annotation) is dict:
        return None
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return None if issubclass(annotation, Distribution) else annotation
    return next(filter(None, map(_inner_model, typing.get_args(annotation))), None)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "none" if value is None else _toml(value)


def _toml(value: object) -> str:
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_none=True)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return f"{value:.12g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
