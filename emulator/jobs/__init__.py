"""Job kinds. The module or package `NAME` defines the kind `NAME` by its `KIND`."""

from importlib import import_module
from typing import Any

from emulator.cluster.kind import Kind
from emulator.support.discovery import module_names


def kind_names() -> list[str]:
    return module_names(__name__)


def kind_class(name: str) -> type[Kind[Any]]:
    kind: type[Kind[Any]] = import_module(f"{__name__}.{name}").KIND
    return kind
