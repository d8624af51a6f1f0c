"""The Timer: the clock and its pace."""

import math
import time
from collections.abc import Callable

from emulator.hub.message import PROGRESSOR, TIMER, Component, Message
from emulator.support.data import Data

GRANT_SECONDS = 0.05
MOST_STEPS = 4096


class Timer(Component):
    """Grants the Progressor a horizon, and the next one only when the Statsor has caught up.

    With a single grant under way, no inbox can hold more than that grant's messages.
    """

    name = TIMER

    def __init__(self, speed: float | None, clock: Callable[[], float] = time.monotonic) -> None:
        """`speed` is emulated seconds per wall second, or None for no pacing."""
        super().__init__()
        self._speed, self._clock = speed, clock
        self._running = False
        self._anchor = (0.0, 0.0)
        """A wall time and the emulated time due then. Every deadline counts from this."""
        self._next: float | None = None
        """The time of the next event, or None while a grant is under way."""
        self._horizon = 0.0
        self._granted_at = 0.0
        self._steps = 16
        self._decision_waits = False

    def on_start(self, t: float, payload: None) -> list[Message]:
        if self._running:
            return []
        self._running, self._anchor, self._next, self._horizon = True, (self._clock(), t), t, t
        return self._release()

    def on_reached(self, t: float, payload: Data) -> list[Message]:
        if not self._running:
            return []
        # A grant should last long enough to cost nothing, and end soon enough to stop promptly.
        quick = self._clock() - self._granted_at < GRANT_SECONDS
        self._steps = min(MOST_STEPS, self._steps * 2) if quick else max(1, self._steps // 2)
        self._next = payload["next"]
        return self._release()

    def on_hurry(self, t: float, payload: None) -> list[Message]:
        """A live decision has come, and takes effect at the present time."""
        self._decision_waits = True
        return self._release()

    def on_alarm(self, t: float, payload: None) -> list[Message]:
        return self._release()

    def on_stop(self, t: float, stop: Data) -> list[Message]:
        present = self._present() if self._running and self._speed else 0.0
        self._running, self._next, self.alarm = False, None, None
        return [(present, TIMER, PROGRESSOR, "stop", stop)]

    def _present(self) -> float:
        assert self._speed is not None
        wall, emulated = self._anchor
        return max(self._horizon, emulated + (self._clock() - wall) * self._speed)

    def _release(self) -> list[Message]:
        if self._next is None:
            return []
        grant: Data = {"horizon": math.inf, "steps": self._steps, "pace": None, "decide": False}
        t = self._next
        if self._speed is not None:
            wall, emulated = self._anchor
            deadline = wall + (t - emulated) / self._speed
            due = self._clock() >= deadline
            if not due and not self._decision_waits:
                self.alarm = deadline
                return []
            self._horizon = max(self._present(), t) if due else self._present()
            pace = [wall, emulated, self._speed]
            grant |= {"horizon": self._horizon, "pace": pace, "decide": self._decision_waits}
            t = min(t, self._horizon)
        self._next, self.alarm, self._decision_waits = None, None, False
        self._granted_at = self._clock()
        return [(t, TIMER, PROGRESSOR, "advance", grant)]

    def snapshot(self) -> Data:
        return {"running": self._running, "next": self._next}

    def restore(self, state: Data) -> None:
        self._running, self._next = state["running"], state["next"]
