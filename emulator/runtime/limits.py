"""Refusing a run that would go on for ages, writing a line for each slot until the disk is full."""

from collections.abc import Iterator
from itertools import islice

from emulator.config.schema import Params
from emulator.engine.workload import Workload
from emulator.support.errors import excerpt

YEAR = 365 * 86400
MOST_YEARS = 30
_MOST_SLOTS = 1_000_000
_MOST_SLOTS_A_JOB = 10
_SAMPLE = 256


def check_length(params: Params, workload: Workload) -> None:
    """A run may exceed `MOST_YEARS` only with `clock.until`, or with few slots for its jobs."""
    if params.clock.until is not None:
        return
    slots = max(_MOST_SLOTS, _MOST_SLOTS_A_JOB * workload.count)
    for seconds, key, what in _lengths(params, workload):
        if seconds > max(MOST_YEARS * YEAR, slots * params.clock.slot):
            raise params.error(
                key,
                f"{what} {seconds / YEAR:,.0f} years, and the limit is {MOST_YEARS};"
                " if that is meant, set clock.until or a longer clock.slot",
            )


def _lengths(params: Params, workload: Workload) -> Iterator[tuple[float, str, str]]:
    """Times that the run must outlast, each with the key that it comes from, and words for it."""
    yield params.cluster.start_delay, "cluster.start_delay", "a start would take"
    yield params.cluster.restart_delay, "cluster.restart_delay", "a restart would take"
    from_trace = workload.trace_hash is not None
    if from_trace and workload.kinds == ("rigid",):
        return  # the trace's reader has checked these, with the time unit in mind
    # A generator may draw millions, and its first jobs tell what the others are like.
    jobs = list(
        islice(workload.jobs(), workload.count if from_trace else min(workload.count, _SAMPLE))
    )
    fields = {kind: params.registry.kinds[kind].length_field for kind in workload.kinds}
    for spec in jobs:
        field = fields.get(spec["kind"], "")
        if isinstance(length := spec.get(field), int | float):
            is_key = not from_trace and field in type(params.workload).model_fields
            key = f"workload.{field}" if is_key else "workload"
            yield length, key, f"job {excerpt(spec['id'])} would last"
    if jobs:
        first, last = jobs[0]["submit"], jobs[-1]["submit"]
        yield (
            first + (last - first) * workload.count / len(jobs),
            "workload",
            "jobs would arrive for",
        )
