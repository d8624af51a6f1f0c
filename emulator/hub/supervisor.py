"""The hub's own part in a run: starting it, and stopping it once whatever happens."""

from collections.abc import Callable

from emulator.hub.message import (
    FAILED,
    HUB,
    INTERRUPTED,
    SCHEDULER,
    STATSOR,
    TIMER,
    Component,
    Message,
)
from emulator.support.data import Data


class Supervisor(Component):
    name = HUB

    def __init__(self, on_progress: Callable[[Data], None] | None = None) -> None:
        super().__init__()
        self._on_progress = on_progress
        self._stop: Data | None = None
        self.summary: Data | None = None
        """Set when the run is over."""

    def on_start(self, t: float, payload: None) -> list[Message]:
        return [(t, HUB, SCHEDULER, "start", None)]

    def on_progress(self, t: float, progress: Data) -> list[Message]:
        if self._on_progress:
            self._on_progress(progress)
        return []

    def on_interrupt(self, t: float, payload: None) -> list[Message]:
        return self._stop_once(t, INTERRUPTED, "interrupted by a signal")

    def on_failed(self, t: float, failure: Data) -> list[Message]:
        """A component raised while handling a message of the type `during`."""
        stop = self._stop_once(t, FAILED, failure["reason"])
        assert self._stop is not None
        # If the orderly way out fails too, skip the step that failed.
        if failure["during"] == "stop":
            return [(t, HUB, STATSOR, "end", self._stop)]
        if failure["during"] == "end" and self.summary is None:
            return self.on_closed(t, {"status": FAILED, "reason": failure["reason"]})
        return stop

    def on_closed(self, t: float, summary: Data) -> list[Message]:
        self.summary = summary
        return [(t, HUB, SCHEDULER, "end", {"summary": summary})]

    def _stop_once(self, t: float, status: str, reason: str) -> list[Message]:
        if self._stop is not None:
            return []
        self._stop = {"status": status, "reason": reason}
        return [(t, HUB, TIMER, "stop", self._stop)]
