"""How a kind's jobs are written in the project's CSV."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from emulator.config.schema import Params
from emulator.traces.table import Row

RowReader = Callable[[Row], Mapping[str, object]]
"""From a row to the fields that a kind adds to a job's spec."""


@dataclass(frozen=True)
class Columns:
    """A kind's columns. Every kind's are imported for every CSV, so keep heavy imports out."""

    required: tuple[str, ...]
    """They tell a row's kind, where it has no column `kind`."""
    optional: tuple[str, ...]
    reader: Callable[[Params], RowReader]
    """Called once for a trace that has jobs of the kind."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """What `emulator trace generate` writes where a spec lacks the field."""
