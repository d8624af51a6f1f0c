"""The names that messages are sent to, and the state machine that handles them."""

from collections.abc import Callable
from typing import Any

from emulator.hub.payloads import Message as Message
from emulator.support.data import Data
from emulator.support.saved import Saved

HUB = "hub"
TIMER = "timer"
GENERATOR = "generator"
SCHEDULER = "scheduler"
PROGRESSOR = "progressor"
STATSOR = "statsor"
PEER = "peer"
"""The other end of the socket that an external scheduler attaches to."""
CLIENT = "client"
"""Whoever gives the run commands."""

FINISHED, FAILED, INTERRUPTED = "finished", "failed", "interrupted"


class Component:
    """A message goes in and messages come out. The type `x` is handled by `on_x(t, payload)`."""

    name = ""
    saved = Saved(rebuilt="alarm handlers")

    def __init__(self) -> None:
        self.alarm: float | None = None
        """The reading of the monotonic clock at which it wants an `alarm` message."""
        self.handlers: dict[str, Callable[[float, Any], list[Message]]] = {
            name.removeprefix("on_"): getattr(self, name)
            for name in dir(type(self))
            if name.startswith("on_")
        }

    def handle(self, message: Message) -> list[Message]:
        t, _, _, kind, payload = message
        return self.handlers[kind](t, payload)

    def snapshot(self) -> Data:
        """Its state as plain data, which may share parts with it until the next message."""
        return self.saved.export(self)

    def restore(self, state: Data) -> None:
        """Take over a snapshot, on a new instance."""
        self.saved.restore(self, state)
