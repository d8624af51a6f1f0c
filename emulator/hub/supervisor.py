"""The hub's own part in a run: starting it, watching over it, and stopping it once."""

import time
from collections.abc import Callable
from typing import Protocol

from emulator.engine.records import Stop
from emulator.hub.message import (
    FAILED,
    HUB,
    INTERRUPTED,
    PROGRESSOR,
    SCHEDULER,
    STATSOR,
    TIMER,
    Component,
    Message,
)
from emulator.hub.payloads import Failure, Status
from emulator.protocol import End, PaceRequest, Progress
from emulator.support.data import Data
from emulator.support.saved import Saved

POLL_SECONDS = 0.1
"""The longest that a signal or a request for another pace goes unnoticed."""
_SLOW_DECISION_SECONDS = 1.0
MOST_OVERDUE_POLLS = 100
"""Counting polls, not seconds, lets a process that was suspended catch up when it goes on."""


class Console(Protocol):
    """Whoever follows the run, and may change its pace."""

    def show(self, progress: Progress) -> None: ...

    def wanted_pace(self) -> PaceRequest | None: ...


class Supervisor(Component):
    name = HUB
    saved = Saved(
        rebuilt="_console _clock _stop _known _heard_at _timer_wakes_at _overdue_polls summary"
    )

    def __init__(
        self, console: Console | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__()
        self._console, self._clock = console, clock
        self._stop: Stop | None = None
        self._known: Status = {}
        self._heard_at = clock()
        self._timer_wakes_at: float | None = None
        self._overdue_polls = 0
        self.summary: Data | None = None
        """Set when the run is over."""

    def on_start(self, t: float, payload: None) -> list[Message]:
        if self._console:
            self.alarm = self._clock() + POLL_SECONDS
        return [(t, HUB, SCHEDULER, "start", None)]

    def on_status(self, t: float, status: Status) -> list[Message]:
        self._known |= status
        self._heard_at = self._clock()
        # The inline hub rings alarms only when it is idle, so a busy run checks its own here.
        overdue = self.alarm is not None and self.alarm <= self._heard_at
        return self.on_alarm(t, None) if overdue else []

    def on_sleeping(self, t: float, until: float | None) -> list[Message]:
        """The Timer waits for nothing but this reading of the clock, or with None has woken."""
        self._timer_wakes_at, self._overdue_polls = until, 0
        return []

    def on_alarm(self, t: float, payload: None) -> list[Message]:
        assert self._console is not None
        self.alarm = self._clock() + POLL_SECONDS
        self._console.show(self._progress())
        pace = self._console.wanted_pace()
        return [(t, HUB, TIMER, "pace", pace)] if pace else self._check_timer(t)

    def _check_timer(self, t: float) -> list[Message]:
        wakes_at, now = self._timer_wakes_at, self._clock()
        if wakes_at is None or now < wakes_at:
            return []
        self._overdue_polls += 1
        if self._overdue_polls != MOST_OVERDUE_POLLS:
            return []
        reason = f"the clock stopped: it is {now - wakes_at:.0f} s overdue with nothing to wait for"
        self._stop = self._stop or Stop(status=FAILED, reason=reason)
        return [(t, HUB, PROGRESSOR, "stop", self._stop)]  # the Timer would not pass it on

    def on_interrupt(self, t: float, payload: None) -> list[Message]:
        return self._stop_once(t, INTERRUPTED, "interrupted by a signal")

    def on_failed(self, t: float, failure: Failure) -> list[Message]:
        """A component raised while handling a message of the type `during`."""
        stop = self._stop_once(t, FAILED, failure["reason"])
        assert self._stop is not None
        # If the orderly way out fails too, skip the step that failed.
        if failure["during"] == "stop":
            return [(t, HUB, STATSOR, "end", self._stop)]
        if failure["during"] == "end" and self.summary is None:
            summary = {"status": FAILED, "reason": failure["reason"]}
            return self.on_closed(t, End(summary=summary, finished=[], finished_at=[]))
        return stop

    def on_closed(self, t: float, end: End) -> list[Message]:
        summary = end["summary"]
        self.summary, self.alarm = summary, None
        if self._console and "jobs" in summary:
            self._known |= {"time": t, "accounted": summary["jobs"], "anchor": None}
            self._console.show(self._progress())
        return [(t, HUB, SCHEDULER, "end", end)]

    def _stop_once(self, t: float, status: str, reason: str) -> list[Message]:
        if self._stop is not None:
            return []
        self._stop = {"status": status, "reason": reason}
        return [(t, HUB, TIMER, "stop", self._stop)]

    def _progress(self) -> Progress:
        known, now = self._known, self._clock()
        emulated_time, due_at = known.get("time", 0), self._heard_at
        if (anchor := known.get("anchor")) and not known.get("paused"):
            wall, emulated, speed = anchor
            following = known.get("next", 0)
            emulated_time = max(emulated_time, min(following, emulated + (now - wall) * speed))
            due_at = max(due_at, wall + (following - emulated) / speed)
        if self.summary is not None:
            state = "ended"
        elif known.get("paused"):
            state = "paused"
        elif known.get("scheduler") is None:
            state = "waiting for a scheduler"
        elif known.get("resting") and known.get("speed") == "max":
            state = "waiting for a command"
        else:
            state = "deciding" if now - due_at > _SLOW_DECISION_SECONDS else "running"
        return {
            "state": state,
            "time": emulated_time,
            "round": known.get("round", 0),
            "running": known.get("running", 0),
            "backlog": known.get("backlog", 0),
            "accounted": known.get("accounted", 0),
            "scheduler": known.get("scheduler"),
            "speed": known.get("speed", "max"),
        }
