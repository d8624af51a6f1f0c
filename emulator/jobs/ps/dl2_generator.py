"""DL2's workloads: jobs with declared epochs, a few at the start of each slot."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from emulator.config.fields import FilePath, setting
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.jobs import arrivals
from emulator.jobs.ps.catalogue import DL2_EPOCH_SCALE, DL2_MODELS
from emulator.jobs.ps.fields import (
    PsSpec,
)
from emulator.jobs.ps.speeds import Speeds
from emulator.support.errors import InputError
from emulator.support.streams import stream
from emulator.support.text import read_text
from emulator.traces.table import DELIMITERS, Table, column_name

_OFFSETS = 5
_MOST_BYTES = 64 << 20


class Settings(WorkloadParams):
    """Parameter-server jobs as in DL2."""

    arrival: Literal["uniform", "poisson", "pattern"] = setting(
        "poisson", "Each slot brings `per_slot` jobs, so many on average, or what `pattern` says"
    )
    per_slot: int = setting(3, "The most jobs that arrive in a slot", ge=1, le=1e6)
    clip: bool = setting(True, "Whether to cut bursts down to `per_slot`, as DL2 does")
    pattern: FilePath | None = setting(
        None, "A CSV with a row a slot, and its arrivals under `jobs` or `max_<per_slot>`"
    )
    models: list[str] = setting(list(DL2_MODELS), "Each is equally likely", min_length=1)
    epoch_scale: float = setting(
        float(DL2_EPOCH_SCALE), "Every model's epochs are in proportion to this", gt=0, le=1e12
    )
    vary_epochs: bool = setting(False, "Whether each job has from 90% to 109% of its model's")


def generate(settings: Settings, params: Params) -> Workload:
    speeds = Speeds(params)
    speeds.require(settings.models, ["sync"])
    if (settings.arrival == "pattern") != (settings.pattern is not None):
        raise params.error("workload.pattern", 'goes with arrival = "pattern"; give both or none')
    pattern = _read_pattern(Path(settings.pattern), settings.per_slot) if settings.pattern else []

    def counts() -> Iterator[int]:
        each = _arrivals_by_slot(settings, params.seed, pattern)
        return (min(count, settings.per_slot) for count in each) if settings.clip else each

    def jobs() -> Iterator[PsSpec]:
        models = stream(params.seed, "workload/model")
        lengths = stream(params.seed, "workload/epochs")
        slots = (slot for slot, count in enumerate(counts()) for _ in range(count))
        for number, slot in zip(range(1, settings.jobs + 1), slots, strict=False):
            model = models.choice(settings.models)
            epochs = int(speeds.models[model].epochs * settings.epoch_scale / DL2_EPOCH_SCALE)
            if settings.vary_epochs:
                epochs = epochs * lengths.randint(90, 109) // 100
            submit = slot * params.clock.slot
            yield PsSpec(
                id=str(number), kind="ps", submit=submit, model=model, epochs=max(1, epochs)
            )

    if settings.pattern and (offered := sum(counts())) < settings.jobs:
        raise params.error("workload.jobs", f"{settings.pattern} has room for only {offered} jobs")
    return Workload(jobs, settings.jobs, ("ps",), arrival=settings.arrival, distribution="uniform")


def _arrivals_by_slot(settings: Settings, seed: int, pattern: list[int]) -> Iterator[int]:
    random = stream(seed, "workload/arrival")
    if settings.arrival == "uniform":
        yield from itertools.repeat(settings.per_slot)
    elif settings.arrival == "pattern":
        offset = random.randrange(_OFFSETS) % len(pattern)
        yield from pattern[offset:] + pattern[:offset]
    else:
        slot = count = 0
        for time in arrivals.poisson(random, 1 / settings.per_slot):
            while time >= slot + 1:
                yield count
                slot, count = slot + 1, 0
            count += 1


def _read_pattern(path: Path, per_slot: int) -> list[int]:
    lines = read_text(path, _MOST_BYTES).split("\n")
    wanted = (f"max_{per_slot}", "jobs")
    for number, line in enumerate(lines, 1):
        delimiter = max(DELIMITERS, key=line.count)
        columns = [column_name(cell.strip(' "')) for cell in line.split(delimiter)]
        if column := next((name for name in wanted if name in columns), None):
            table = Table(path, "\n".join(lines[number:]), delimiter, columns, number)
            if counts := [row.whole(column) for row in table.rows()]:
                return counts
            raise InputError(f"{path}: no slots follow the header on line {number}")
    raise InputError(f"{path}: line 1: the header has no column {' or '.join(wanted)}")


GENERATOR = WorkloadGenerator(Settings, generate)
