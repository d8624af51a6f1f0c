"""The fields of an inference request."""

from typing import TypedDict

from emulator.protocol import JobSpec


class RequestFields(TypedDict):
    service: str
    model: str
    duration: float
    cold_start: float
    """The seconds that a new pod of its service takes to load."""


class RequestSpec(JobSpec, RequestFields):
    pass
