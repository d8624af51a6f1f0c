"""The Timer: the clock and its pace."""

import math
import time
from collections.abc import Callable
from typing import cast

from emulator.engine.records import Anchor, Stop
from emulator.hub.message import HUB, PROGRESSOR, TIMER, Component, Message
from emulator.hub.payloads import Grant, Status
from emulator.hub.requests import Requests
from emulator.protocol import Checkpoint, PaceRequest, Reached
from emulator.support.saved import Saved

GRANT_SECONDS = 0.05
MOST_STEPS = 4096
_SLACK_SECONDS = 0.02
"""Commands that come within so much wall time of each other may take effect together."""
_GATHER_SECONDS = 0.01
"""Commands bring a grant no more often than this, so that a flood of them shares rounds."""
_WORK_PER_CHECKPOINT = 25
"""Checkpoints come no more often than lets the run go on for so many times what one took."""


class Timer(Component):
    """Grants the Progressor a horizon, and the next one only when the Statsor has caught up.

    With a single grant under way, no inbox can hold more than that grant's messages.
    """

    name = TIMER
    saved = Saved(
        running="_running",
        next="_next",
        resting="_resting",
        rebuilt="""_speed _limit _clock _paused _decision_waits _anchor _released _granted_at _steps
            _checkpoint_interval _checkpoint_at _commanded _deferred""",
    )

    def __init__(
        self,
        speed: float | None = None,
        *,
        limit: float = math.inf,
        paced_from: float = 0.0,
        checkpoint_interval: float = math.inf,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`speed` is emulated seconds per wall second, or None for no pacing.

        Time before `paced_from` passes unpaced, and time after `limit` is never granted.
        """
        super().__init__()
        self._speed, self._limit, self._clock = speed, limit, clock
        self._running = self._paused = self._decision_waits = False
        self._resting = False
        """Whether an open run has nothing to do, so that an unpaced clock stands still."""
        self._commanded = False
        """Whether commands have gone to the Progressor since the last grant."""
        self._deferred: list[Requests] | None = None
        """The commands that wait for a checkpoint, or None while there is no checkpoint."""
        self._anchor: Anchor | None = None
        """Every deadline counts from this."""
        self._next: float | None = None
        """The time of the next event, or None while a grant is under way."""
        self._released = paced_from
        """The emulated time up to which the clock is known to have run."""
        self._granted_at = 0.0
        self._steps = 16
        self._checkpoint_interval = checkpoint_interval
        self._checkpoint_at = clock() + checkpoint_interval

    def on_start(self, t: float, payload: None) -> list[Message]:
        if self._running:
            return []
        self._running, self._next, self._released = True, t, max(t, self._released)
        return [self._status(), *self._release()]

    def on_reached(self, t: float, payload: Reached) -> list[Message]:
        deferred, self._deferred = self._deferred or [], None
        if not self._running:
            return [self._pass_on(requests) for requests in deferred]
        now = self._clock()
        took, self._granted_at = now - self._granted_at, now
        self._released = max(t, self._released)
        if payload.get("saved"):
            self._checkpoint_at = now + max(self._checkpoint_interval, took * _WORK_PER_CHECKPOINT)
        else:
            # A grant should last long enough to cost nothing, yet end soon enough to stop promptly.
            quick = took < GRANT_SECONDS
            self._steps = min(MOST_STEPS, self._steps * 2) if quick else max(1, self._steps // 2)
            self._resting = "resting" in payload
            # A checkpoint holds the journal's size, so no command may be on its way there.
            if now >= self._checkpoint_at and not self._commanded:
                self._deferred = []
                return [(t, TIMER, PROGRESSOR, "checkpoint", cast(Checkpoint, payload))]
        self._next = payload["next"]
        return [*map(self._pass_on, deferred), *self._release()]

    def on_requests(self, t: float, requests: Requests) -> list[Message]:
        """Clients' commands pass through here to be given the present time."""
        if self._deferred is not None:
            self._deferred.append(requests)
            return []
        if self.alarm is not None and self.alarm <= self._clock():
            # What is due comes first, such as the line of a slot that ended before these came.
            return [*self._release(), self._pass_on(requests)]
        if self.alarm is not None and self._commanded:  # it is gathering them already
            return [self._pass_on(requests)]
        return [self._pass_on(requests), *self._release()]

    def on_commanded(self, t: float, payload: None) -> list[Message]:
        """A caller that steps the run has given the Progressor commands directly."""
        self._commanded = True
        return self._release()

    def _pass_on(self, requests: Requests) -> Message:
        self._commanded = True
        stamped: Requests = {**requests, "slack": _SLACK_SECONDS * (self._speed or 0.0)}
        return (self._present(), TIMER, PROGRESSOR, "requests", stamped)

    def on_hurry(self, t: float, payload: None) -> list[Message]:
        """A live decision has come, and takes effect at the present time."""
        self._decision_waits = True
        return self._release()

    def on_alarm(self, t: float, payload: None) -> list[Message]:
        return self._release()

    def on_pace(self, t: float, pace: PaceRequest) -> list[Message]:
        if self._next is not None:
            self._released = max(self._released, min(self._present(), self._next))
        if speed := pace.get("speed"):
            self._speed = None if speed == "max" else speed
        self._paused, self._anchor, self.alarm = pace["paused"], None, None
        return [(t, TIMER, HUB, "sleeping", None), self._status(), *self._release()]

    def on_stop(self, t: float, stop: Stop) -> list[Message]:
        present = self._present() if self._running and self._speed else 0.0
        self._running, self._next, self.alarm = False, None, None
        return [(present, TIMER, PROGRESSOR, "stop", stop)]

    def _status(self) -> Message:
        status: Status = {"speed": self._speed or "max", "paused": self._paused, "anchor": None}
        return (self._released, TIMER, HUB, "status", status)

    def _present(self) -> float:
        if self._anchor is None:
            return self._released
        wall, emulated, speed = self._anchor
        return max(self._released, emulated + (self._clock() - wall) * speed)

    def _release(self) -> list[Message]:
        t, messages = self._next, list[Message]()
        still = self._paused or (self._resting and self._speed is None)
        if t is None or t > self._limit or (still and not self._commanded):
            return []
        grant: Grant = {"horizon": self._limit, "steps": self._steps, "pace": None, "decide": False}
        if self._paused or (self._speed and self._anchor is None and t < self._released):
            grant["horizon"] = self._released
        elif self._speed is not None:
            if self._anchor is None:
                self._anchor = Anchor(self._clock(), self._released, self._speed)
                anchor: Status = {"anchor": self._anchor, "next": t}
                messages.append((self._released, TIMER, HUB, "status", anchor))
            deadline = self._anchor.wall + (t - self._anchor.emulated) / self._speed
            due = self._clock() >= deadline
            if self._commanded:
                deadline = min(deadline, self._granted_at + _GATHER_SECONDS)
            if self._clock() < deadline and not self._decision_waits:
                self.alarm = deadline
                return [*messages, (self._released, TIMER, HUB, "sleeping", deadline)]
            self._released = max(self._present(), t) if due else self._present()
            grant |= {"horizon": self._released, "pace": self._anchor}
            t = min(t, self._released)
            messages.append((t, TIMER, HUB, "sleeping", None))
        if not self._paused:
            grant["decide"], self._decision_waits = self._decision_waits, False
        self._next, self.alarm, self._commanded = None, None, False
        self._granted_at = self._clock()
        return [*messages, (t, TIMER, PROGRESSOR, "advance", grant)]
