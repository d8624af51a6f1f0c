"""A run's jobs, wherever they come from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, cast

from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.protocol import JobSpec

FRACTIONS = "gpu_fractions"
"""Stands among a workload's `fields` when some job takes part of a GPU."""


@dataclass
class Workload:
    """A run's jobs. `Workload.of` makes one from a list; the constructor takes a stream."""

    jobs: Callable[[], Iterator[JobSpec]]
    """Each call yields the same specs again, in order of `submit`. Nobody may change a spec."""
    count: int
    """How many jobs are reported on. Any that follow them only keep the cluster loaded."""
    kinds: tuple[str, ...]
    """The names of the kinds that its jobs have."""
    fields: frozenset[str] = frozenset()
    """The optional fields that some of the specs have."""
    arrival: str = "trace"
    """A word for its arrival process, for `exp-stats.txt`."""
    distribution: str = "trace"
    """With `arrival`, a word for `exp-stats.txt`."""
    trace_hash: str | None = None
    notes: list[str] = field(default_factory=list)
    """What the user should be told, such as which rows were dropped."""
    unscaled: Callable[[], Iterator[JobSpec]] | None = None
    """A trace's jobs at the load at which it was recorded, those beyond its `window` included."""
    capacity: dict[str, float] = field(default_factory=dict)
    """The size of the cluster that a trace comes from, if it states one."""
    window: tuple[float, float] | None = None
    """The part of a trace that the seed drew, in seconds into the trace."""
    trace_format: str = ""
    """The name of its trace's format, if it has a trace."""
    warnings: list[str] = field(default_factory=list)
    """Those of the `notes` that a run repeats beside its figures."""

    @classmethod
    def of(
        cls, specs: Iterable[JobSpec], arrival: str = "trace", distribution: str = "trace"
    ) -> "Workload":
        """The workload of these specs. It sorts them by `submit`, ties staying in order."""
        specs = sorted(specs, key=lambda spec: spec["submit"])
        kinds = tuple(sorted({spec["kind"] for spec in specs}))
        fields = frozenset[str]().union(*specs)
        if any(cast(float, spec.get("gpus", 0)) % 1 for spec in specs):
            fields |= {FRACTIONS}
        return cls(lambda: iter(specs), len(specs), kinds, fields, arrival, distribution)


@dataclass(frozen=True)
class WorkloadGenerator:
    """Draws jobs from the run's seed, where there is no trace."""

    settings: type[WorkloadParams]
    """Its keys of `[workload]`."""
    generate: Callable[[Any, Params], Workload]
    """Takes an instance of `settings`, and all the params."""
