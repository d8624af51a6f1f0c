"""Declaring, once, which of an object's attributes a checkpoint holds, and under which keys.

The keys are the checkpoint's format, so an attribute can be renamed freely and a key cannot. A key
that an older checkpoint lacks leaves its attribute as the constructor set it.
"""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

from emulator.support.data import Data


def _unchanged(value: Any) -> Any:
    return value


class Converted(NamedTuple):
    """An attribute that is no plain data, or does not come back from msgpack as it was."""

    attribute: str
    """The attribute's name."""
    load: Callable[[Any], Any]
    """From the saved value to the attribute's."""
    dump: Callable[[Any], Any] = _unchanged
    """From the attribute's value to plain data."""


class Nested(NamedTuple):
    """An attribute that has `snapshot` and `restore` of its own, or is None."""

    attribute: str


Field = str | Converted | Nested | list["Field"]
"""The name of an attribute, or one of the above. A list of fields is saved as a list."""


class Saved:
    """Which attributes a checkpoint holds, as in `saved = Saved(total="_total")`."""

    def __init__(self, *, by_hand: str = "", rebuilt: str = "", **fields: Field) -> None:
        """Each other argument is a key of the checkpoint, with its field.

        `by_hand` names the attributes that the class's own `snapshot` adds, and `rebuilt` those
        that follow from the params or from the rest. A test finds any attribute that is left out.
        """
        self._fields = fields
        named = _attributes(list(fields.values()))
        self.declared = frozenset((*named, *by_hand.split(), *rebuilt.split()))

    def export(self, owner: object) -> Data:
        return {key: _export(owner, field) for key, field in self._fields.items()}

    def restore(self, owner: object, state: Data) -> None:
        for key, field in self._fields.items():
            if key in state:
                _restore(owner, field, state[key])


def pairs(mapping: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """For `Converted.dump`: a map whose keys are not strings."""
    return list(mapping.items())


def _attributes(field: Field) -> Iterator[str]:
    if isinstance(field, list):
        for each in field:
            yield from _attributes(each)
    else:
        yield field if isinstance(field, str) else field.attribute


def _export(owner: object, field: Field) -> Any:
    match field:
        case str():
            return getattr(owner, field)
        case Converted():
            return field.dump(getattr(owner, field.attribute))
        case Nested():
            part = getattr(owner, field.attribute)
            return None if part is None else part.snapshot()
        case _:
            return [_export(owner, each) for each in field]


def _restore(owner: object, field: Field, value: Any) -> None:
    match field:
        case str():
            setattr(owner, field, value)
        case Converted():
            setattr(owner, field.attribute, field.load(value))
        case Nested():
            if (part := getattr(owner, field.attribute)) is not None and value is not None:
                part.restore(value)
        case _:
            for each, item in zip(field, value, strict=True):
                _restore(owner, each, item)


class Stateful:
    """An object whose `saved` says all that there is to snapshot."""

    saved: ClassVar[Saved] = Saved()

    def snapshot(self) -> Data:
        """Its state as plain data, which may share parts with it until it next changes."""
        return self.saved.export(self)

    def restore(self, state: Data) -> None:
        """Take over a snapshot, on a new instance."""
        self.saved.restore(self, state)
