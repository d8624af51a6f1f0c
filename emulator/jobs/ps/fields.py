"""The fields of a parameter-server job: in its spec, and on the wire."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from emulator.protocol import Entry, JobSpec, Observed


class PsFields(TypedDict):
    model: str
    epochs: NotRequired[float]
    """Left out, it runs until it converges."""
    mode: NotRequired[str]


class PsSpec(JobSpec, PsFields):
    pass


class Convergence(TypedDict):
    window: int
    threshold: float
    max_epochs: int


class PsDeclared(TypedDict):
    model: str
    mode: str
    epochs: float | None
    convergence: Convergence | None
    measure_time: float


class PsObserved(Observed):
    speed: float | None
    measured_at: float | None
    probe: bool
    started: bool
    losses: NotRequired[list[float]]


class SpeedFunction(TypedDict, total=False):
    """A table of `speeds`, or what the analytic model takes."""

    speeds: Sequence[Sequence[float]]
    network: list[float]
    epoch_steps: float


class PsTruth(SpeedFunction):
    epochs: float


class PsEntry(Entry):
    probe: NotRequired[bool]
