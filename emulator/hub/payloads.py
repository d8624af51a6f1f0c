"""Every type of message with its payload, so that mypy checks both ends.

What a scheduler sends and receives is in `protocol.py`, and the records in `engine/records.py`.
"""

from typing import Literal, TypedDict

from emulator.engine.records import Anchor, Batches, RunEnd, Stop
from emulator.hub.requests import Replies, Reply, Requests
from emulator.protocol import (
    Checkpoint,
    DecisionPayload,
    End,
    Error,
    Greeting,
    Hello,
    JobSpec,
    PaceRequest,
    Reached,
    Refusal,
    Schedule,
    Speed,
    Welcome,
)


class Grant(TypedDict):
    """How far the Progressor may go before it reports back."""

    horizon: float
    steps: int
    """The most instants that it may go through."""
    pace: Anchor | None
    decide: bool
    """Whether a live decision is to take effect."""


class Arrivals(TypedDict):
    jobs: list[JobSpec]
    next: float
    """When the job after these is submitted, or inf if there is none."""


class Status(TypedDict, total=False):
    """Whatever a component has to add to what the supervisor knows."""

    time: float
    next: float
    round: int
    running: int
    backlog: int
    accounted: int
    scheduler: str | None
    speed: Speed
    paused: bool
    resting: bool
    anchor: Anchor | None


class Failure(TypedDict):
    reason: str
    during: str
    """The type of the message whose handler raised."""


class Peer(TypedDict):
    peer: bytes


class Frame(Peer):
    frame: bytes
    parts: int


Message = (
    tuple[
        float,
        str,
        str,
        Literal[
            "start",
            "carry_on",
            "commanded",
            "more",
            "hurry",
            "alarm",
            "interrupt",
            "exit",
            "rejoined",
        ],
        None,
    ]
    | tuple[float, str, str, Literal["hello"], Hello]
    | tuple[float, str, str, Literal["welcome"], Welcome]
    | tuple[float, str, str, Literal["options"], Greeting]
    | tuple[float, str, str, Literal["schedule"], Schedule]
    | tuple[float, str, str, Literal["decision"], DecisionPayload]
    | tuple[float, str, str, Literal["refused"], Refusal]
    | tuple[float, str, str, Literal["error"], Error]
    | tuple[float, str, str, Literal["requests"], Requests]
    | tuple[float, str, str, Literal["replies"], Replies]
    | tuple[float, str, str, Literal["ok", "error"], Reply]
    | tuple[float, str, str, Literal["end"], End | RunEnd | Stop]
    | tuple[float, str, str, Literal["advance"], Grant]
    | tuple[float, str, str, Literal["reached"], Reached]
    | tuple[float, str, str, Literal["checkpoint"], Checkpoint]
    | tuple[float, str, str, Literal["arrivals"], Arrivals]
    | tuple[float, str, str, Literal["records"], Batches]
    | tuple[float, str, str, Literal["pace"], PaceRequest]
    | tuple[float, str, str, Literal["sleeping"], float | None]
    | tuple[float, str, str, Literal["status"], Status]
    | tuple[float, str, str, Literal["stop"], Stop]
    | tuple[float, str, str, Literal["failed"], Failure]
    | tuple[float, str, str, Literal["closed"], End]
    | tuple[float, str, str, Literal["frame"], Frame]
    | tuple[float, str, str, Literal["gone"], Peer]
)
"""`(t, src, dest, type, payload)`: `t` in emulated seconds, and the payload plain data."""
