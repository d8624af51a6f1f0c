"""How a kind's jobs are written in the project's CSV."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from emulator.config.schema import Params
from emulator.support.errors import InputError, excerpt
from emulator.traces.table import Row, column_name

RowReader = Callable[[Row], Mapping[str, object]]
"""From a row to the fields that a kind adds to a job's spec."""


@dataclass(frozen=True)
class Columns:
    """A kind's columns. Every kind's are imported for every CSV, so keep heavy imports out."""

    required: tuple[str, ...]
    """They tell a row's kind, where it has no column `kind`."""
    optional: tuple[str, ...]
    """The other columns that the reader uses. Every job's, such as `tenant`, are implied."""
    reader: Callable[[Params], RowReader]
    """Called once for a trace that has jobs of the kind. It returns a function that takes a `Row`
    and gives the fields of that job's spec."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """What `emulator trace generate` writes where a spec lacks the field."""

    def __post_init__(self) -> None:
        if cause := why_not_columns(self.required) or why_not_columns(
            (*self.required, *self.optional)
        ):
            raise InputError(f"a kind's columns {cause}")


def why_not_columns(names: Collection[str]) -> str | None:
    """Why no header could be recognised by these names, if so."""
    if isinstance(names, str) or not names:
        return f"should be one name or more, as in ('work',), not {excerpt(names)}"
    for name in names:
        if name != column_name(name):
            return f"should be spelled as headers are read: {column_name(name)}, not {name}"
    return None
