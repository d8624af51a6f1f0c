"""The fields of an elastic job: in its spec, and on the wire."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from emulator.protocol import Entry, JobSpec, Observed


class ElasticFields(TypedDict):
    application: str
    gpus: int
    batch_size: int | str
    """A number of samples, or `"auto"`."""


class ElasticSpec(JobSpec, ElasticFields):
    row: NotRequired[int]
    """Its row in the workload, by which Pollux's simulator breaks ties."""


class ElasticDeclared(TypedDict):
    application: str
    batch_size: int | str
    epochs: int
    limits: dict[str, int | None]
    row: NotRequired[int]
    fast_restart: NotRequired[float]


class ElasticObserved(Observed):
    epoch: int
    epoch_start: float
    batch_size: int | str
    local_batch: int
    passes: int
    steps: Sequence[Sequence[float]]
    gradients: Sequence[float] | None
    fit: Sequence[float] | None


class AtDeclaredBatch(TypedDict):
    work: float
    iterations: Sequence[float]
    step_times: list[float]


class ElasticTruth(AtDeclaredBatch):
    duration: float


class ElasticEntry(Entry):
    batch_size: NotRequired[int | float | str]
