"""The fields of a redundant job: in its spec, and on the wire."""

from typing import NotRequired, TypedDict

from emulator.protocol import Entry, JobSpec, Observed


class RedundantFields(TypedDict):
    tasks: int
    """k, the results that it needs."""
    base_duration: float
    task_cpus: float


class RedundantSpec(JobSpec, RedundantFields):
    pass


class RedundantDeclared(TypedDict):
    base_duration: float
    size: float


class RedundantObserved(Observed):
    results: int


class RedundantEntry(Entry):
    relaunch: NotRequired[bool | float]
