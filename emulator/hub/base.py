"""What the three transports have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from emulator.hub.message import HUB, Component, Message
from emulator.hub.payloads import Failure
from emulator.hub.supervisor import Supervisor
from emulator.support.errors import InputError, RunError

if TYPE_CHECKING:
    from emulator.hub.desk import Desk
    from emulator.hub.port import Port


class Hub(ABC):
    """Runs components and routes their messages by `dest`."""

    def __init__(
        self, supervisor: Supervisor, components: Iterable[Component], port: "Port | None" = None
    ) -> None:
        self.supervisor = supervisor
        self.components = {component.name: component for component in (supervisor, *components)}
        self.port = port
        self.error: BaseException | None = None
        """The first exception that a component raised."""
        self.desk: Desk | None = None
        """Where clients' commands come from. Set it before `run`."""
        self.tap: Callable[[Message], None] | None = None
        """Called with each message as it is delivered, on the receiver's thread."""
        self._interrupted = False

    @abstractmethod
    def run(self) -> None:
        """Run until the supervisor has the summary."""

    def interrupt(self) -> None:
        """Stop the run soon. Safe to call from a signal handler."""
        self._interrupted = True

    def _failure(self, message: Message, error: BaseException) -> Message:
        if self.error is None:
            self.error = error
        t, _, dest, kind, _ = message
        expected = isinstance(error, RunError | InputError)
        reason = str(error) if expected else f"the {dest} failed: {type(error).__name__}: {error}"
        return (t, dest, HUB, "failed", Failure(reason=reason, during=kind))


def ring_alarm(component: Component) -> Message | None:
    """The `alarm` message, if the component's time has come."""
    if component.alarm is None or component.alarm > time.monotonic():
        return None
    component.alarm = None
    return (0.0, HUB, component.name, "alarm", None)
