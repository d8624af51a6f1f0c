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
    category: NotRequired[str]
    """In Sia's workloads: `scale-gpus` or `rigid`, for a job that `sia` may adapt less."""


class OnGpuType(TypedDict):
    max_local_batch: int
    one_gpu_speed: float
    measured_nodes: int | None


class ElasticDeclared(TypedDict):
    application: str
    batch_size: int | str
    epochs: int
    limits: dict[str, int | None]
    row: NotRequired[int]
    fast_restart: NotRequired[float]
    restart_penalty: NotRequired[float]
    free_moves: NotRequired[bool]
    by_gpu_type: NotRequired[dict[str, OnGpuType]]
    category: NotRequired[str]
    rates: NotRequired[dict[str, float]]


class ElasticObserved(Observed):
    epoch: int
    epoch_start: float
    batch_size: int | str
    local_batch: int
    passes: int
    steps: Sequence[Sequence[float]]
    gradients: Sequence[float] | None
    fit: Sequence[float] | None
    step_types: NotRequired[Sequence[str]]
    fits: NotRequired[dict[str, Sequence[float]]]
    ready_at: NotRequired[float]


class AtDeclaredBatch(TypedDict):
    work: float
    iterations: Sequence[float]
    step_times: list[float]


class ElasticTruth(AtDeclaredBatch):
    duration: float
    rates: dict[str, float]


class ElasticEntry(Entry):
    batch_size: NotRequired[int | float | str]
