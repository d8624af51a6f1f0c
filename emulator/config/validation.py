"""Turning pydantic's findings into one message that names the file, the key and the cause."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from emulator.config.fields import Origin
from emulator.support.errors import InputError, excerpt, suggest

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], table: object, origin: Origin, prefix: str = "") -> Model:
    try:
        return model.model_validate(table, context=origin)
    except ValidationError as error:
        finding = error.errors()[0]
        raise InputError(f"{origin.locate(_key(finding, prefix))}: {_cause(finding)}") from None


def _key(finding: ErrorDetails, prefix: str) -> str:
    parts = [prefix, *finding["loc"], finding.get("ctx", {}).get("key", "")]
    return ".".join(str(part) for part in parts if part != "")


def _cause(finding: ErrorDetails) -> str:
    given = finding["input"]
    match finding["type"]:
        case "key_error":
            return finding["msg"]
        case "missing":
            return "is required"
        case "model_type" | "dict_type":
            return f"should be a table, not {excerpt(given)}"
        case "value_error":
            return str(finding["ctx"]["error"])
        case "literal_error" if isinstance(given, str):
            choices = finding["ctx"]["expected"].split("'")[1::2]
            return f"unknown value {excerpt(given)}; {suggest(given, choices)}"
    return f"{finding['msg'].removeprefix('Input ')}, not {excerpt(given)}"
