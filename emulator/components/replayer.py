"""The Scheduler's stand-in while a run is repeated from its journal."""

import math
from collections.abc import Iterator
from typing import Any

from emulator.components.scheduler import Scheduler
from emulator.hub.message import PROGRESSOR, SCHEDULER, Component, Message
from emulator.support.data import Data
from emulator.support.errors import RunError


class Divergence(RunError):
    """A repeated run has left the course that its journal records."""


class Replayer(Component):
    """Answers each round as the journal does. After `last_round` it leaves the next one open.

    A `shadow` hears every round and is asked too, so that its policy ends up as it was.
    """

    name = SCHEDULER

    def __init__(
        self,
        decisions: Iterator[list[Any]],
        *,
        hello: Data | None,
        shadow: Scheduler | None,
        live: bool,
        last_round: float = math.inf,
    ) -> None:
        super().__init__()
        self._decisions, self._hello, self._shadow = decisions, hello, shadow
        self._live, self._last_round = live, last_round
        self.ahead = next(decisions, None)
        """The journal's first decision that has not been given yet."""
        self.open_round: Message | None = None

    def on_start(self, t: float, payload: None) -> list[Message]:
        if self._hello is None:
            return [(t, SCHEDULER, PROGRESSOR, "carry_on", None)]
        return [(t, SCHEDULER, PROGRESSOR, "hello", self._hello)]

    def on_welcome(self, t: float, welcome: Data) -> list[Message]:
        return self._shadow.on_welcome(t, welcome) if self._shadow else []

    def on_refused(self, t: float, refusal: Data) -> list[Message]:
        return self._shadow.on_refused(t, refusal) if self._shadow else []

    def on_end(self, t: float, payload: Data) -> list[Message]:
        return []

    def on_schedule(self, t: float, schedule: Data) -> list[Message]:
        number, entry = schedule["round"], self.ahead
        if number > self._last_round:
            self.open_round = (t, PROGRESSOR, SCHEDULER, "schedule", schedule)
            return []
        # The journal leaves out lockstep decisions that said nothing.
        decision: Data = {"round": number, "allocate": {}, "wall": 0.0}
        if entry is not None and entry[1] == number:
            if entry[0] < t or (entry[0] > t and not self._live):
                raise Divergence(f"round {number} came at {t!r} s; the journal has {entry[0]!r} s")
            decision |= {"allocate": entry[2], **(entry[3] if len(entry) > 3 else {})}
            self.ahead = next(self._decisions, None)
        elif entry is not None and (entry[1] < number or entry[0] < t):
            raise Divergence(
                f"round {entry[1]}, which the journal has at {entry[0]!r} s, never came"
            )
        elif self._live:
            decision["at"] = math.inf
        if self._shadow:
            self._shadow.rehearse(t, schedule, decision["allocate"])
        return [(t, SCHEDULER, PROGRESSOR, "decision", decision)]
