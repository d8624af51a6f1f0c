"""The message, and the state machine that handles it."""

from collections.abc import Callable
from typing import Any

from emulator.support.data import Data

Message = tuple[float, str, str, str, Any]
"""`(t, src, dest, type, payload)`: `t` in emulated seconds, the payload plain data."""

HUB = "hub"
TIMER = "timer"
GENERATOR = "generator"
SCHEDULER = "scheduler"
PROGRESSOR = "progressor"
STATSOR = "statsor"
PEER = "peer"
"""The other end of the socket that an external scheduler attaches to."""

FINISHED, FAILED, INTERRUPTED = "finished", "failed", "interrupted"


class Component:
    """A message goes in and messages come out. The type `x` is handled by `on_x(t, payload)`."""

    name = ""

    def __init__(self) -> None:
        self.alarm: float | None = None
        """The reading of the monotonic clock at which it wants an `alarm` message."""
        self.handlers: dict[str, Callable[[float, Any], list[Message]]] = {
            name.removeprefix("on_"): getattr(self, name)
            for name in dir(type(self))
            if name.startswith("on_")
        }

    def handle(self, message: Message) -> list[Message]:
        return self.handlers[message[3]](message[0], message[4])

    def snapshot(self) -> Data:
        """Its state as plain data, which may share parts with it until the next message."""
        return {}

    def restore(self, state: Data) -> None:
        """Take over a snapshot, on a new instance."""
