"""The results that were corrected after each version, whose runs may therefore not repeat."""

from collections.abc import Callable
from typing import NamedTuple

from emulator.engine.workload import Workload
from emulator.runtime.setup import Setup
from emulator.traces.params import LATER_FIELDS


class Correction(NamedTuple):
    last_faulty_version: str
    what: str
    may_apply: Callable[[Setup], bool]


def _has(setup: Setup, table: str) -> bool:
    return table in setup.params.resolved()


def _holds_jobs(setup: Setup) -> bool:
    return _has(setup, "quotas") or not setup.workload.fields.isdisjoint({"after", "eligible"})


def _reads(*formats: str) -> Callable[[Setup], bool]:
    return lambda setup: setup.workload.trace_format in formats


CORRECTIONS = (
    Correction(
        "0.1.0",
        "quotas bind a job that grows",
        lambda setup: _has(setup, "quotas") and setup.workload.kinds != ("rigid",),
    ),
    Correction(
        "0.1.0",
        "admission.max_waiting counts jobs that pass through holds",
        lambda setup: _has(setup, "admission") and _holds_jobs(setup),
    ),
    Correction(
        "0.1.0",
        "finish-time fairness counts jobs that pass through holds",
        lambda setup: "application" in setup.workload.fields and _holds_jobs(setup),
    ),
    Correction(
        "0.1.0",
        "resizing the cluster repairs no node",
        lambda setup: _has(setup, "faults") and setup.params.cluster.max_nodes is not None,
    ),
    Correction(
        "0.1.0",
        "a job that is too large for a branch's smaller cluster is rejected",
        lambda setup: setup.earlier_nodes > setup.params.cluster.size,
    ),
    Correction(
        "0.1.0",
        "a job whose last worker is taken back for inference loses its whole placement",
        lambda setup: {"ps", "inference"} <= set(setup.workload.kinds),
    ),
    Correction(
        "0.1.0",
        "an exclusive job shares its nodes with nothing",
        lambda setup: "exclusive" in setup.workload.fields,
    ),
    Correction(
        "0.1.0",
        "a stalled run stops although repairs are due",
        lambda setup: _has(setup, "faults"),
    ),
    Correction(
        "0.1.0",
        "columns such as cancel, limit, min_nodes and features take effect",
        lambda setup: not (setup.workload.fields - {"model"}).isdisjoint(LATER_FIELDS),
    ),
    Correction(
        "0.1.0",
        "an elastic job observes the step times of the type of GPU that it runs on",
        lambda setup: "elastic" in setup.workload.kinds and bool(setup.params.cluster.gpu_speeds),
    ),
    Correction(
        "0.1.0",
        "durations leave out suspended time and clock changes, and a Unix time of 0 is none",
        _reads("sacct", "sacct-json", "helios", "acme", "philly-json", "mapped"),
    ),
    Correction(
        "0.1.0",
        "a job spans as many nodes as it really did, however its totals split",
        _reads("sacct", "sacct-json", "helios", "acme", "mapped"),
    ),
    Correction(
        "0.1.0",
        "GPUs count when they are shards, or stand in a column spelled like Alloc Tres",
        _reads("sacct", "sacct-json"),
    ),
    Correction(
        "0.1.0",
        "a listed node may have several types of GPU",
        lambda setup: any(group.gpu_counts for group in setup.params.cluster.groups),
    ),
    Correction(
        "0.1.0",
        "a Batsim job is stopped at its walltime, and sequences of delays are replayed",
        _reads("batsim"),
    ),
    Correction(
        "0.1.0",
        "a job's unlike tasks each take their own share",
        _reads("alibaba-2020"),
    ),
    Correction(
        "0.1.0",
        "jobs that cross the ends of the trace are cut to it",
        _reads("alibaba-2025"),
    ),
    Correction(
        "0.1.0",
        "SWF's partitions, preceding jobs and think times take effect",
        _reads("swf"),
    ),
)


def corrections_since(version: str, setups: list[Setup]) -> str:
    """A sentence on the corrections that may apply to a run of that version, or nothing."""
    names = [
        each.what
        for each in CORRECTIONS
        if _numbers(version) <= _numbers(each.last_faulty_version)
        and any(map(each.may_apply, setups))
    ]
    if not names:
        return ""
    return f"; version {version} made this run, before these corrections: {'; '.join(names)}"


def may_be_misread(version: str, workload: Workload) -> bool:
    """Whether that version may have found other jobs in the same trace."""
    has_rigid_trace = bool(workload.trace_format) and "rigid" in workload.kinds
    return has_rigid_trace and _numbers(version) <= _numbers("0.1.0")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]
