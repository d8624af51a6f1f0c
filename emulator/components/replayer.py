"""The Scheduler's stand-in while a run is repeated from its journal."""

import math
from collections.abc import Iterator

from emulator.components.scheduler import Scheduler
from emulator.engine.records import DecisionRecord
from emulator.hub.message import PROGRESSOR, SCHEDULER, Component, Message
from emulator.protocol import DecisionPayload, End, Hello, Refusal, Schedule, Welcome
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
        decisions: Iterator[DecisionRecord],
        *,
        hello: Hello | None,
        shadow: Scheduler | None,
        live: bool,
        last_round: float = math.inf,
    ) -> None:
        super().__init__()
        self._decisions, self._hello, self._shadow = decisions, hello, shadow
        self._live, self._last_round = live, last_round
        self.ahead = next(decisions, None)
        """The journal's first decision that has not been given yet."""
        self.open_round: tuple[float, Schedule] | None = None

    def on_start(self, t: float, payload: None) -> list[Message]:
        if self._hello is None:
            return [(t, SCHEDULER, PROGRESSOR, "carry_on", None)]
        return [(t, SCHEDULER, PROGRESSOR, "hello", self._hello)]

    def on_welcome(self, t: float, welcome: Welcome) -> list[Message]:
        return self._shadow.on_welcome(t, welcome) if self._shadow else []

    def on_refused(self, t: float, refusal: Refusal) -> list[Message]:
        return self._shadow.on_refused(t, refusal) if self._shadow else []

    def on_end(self, t: float, end: End) -> list[Message]:
        return self._shadow.on_end(t, end) if self._shadow else []

    def on_schedule(self, t: float, schedule: Schedule) -> list[Message]:
        number, entry = schedule["round"], self.ahead
        if number > self._last_round:
            self.open_round = t, schedule
            return []
        # The journal leaves out lockstep decisions that said nothing.
        decision: DecisionPayload = {"round": number, "allocate": {}, "wall": 0.0}
        if entry is not None and entry.round == number:
            if entry.time < t or (entry.time > t and not self._live):
                raise Divergence(
                    f"round {number} came at {t!r} s; the journal has {entry.time!r} s"
                )
            decision = {**decision, "allocate": entry.allocate, **(entry.extras or {})}
            self.ahead = next(self._decisions, None)
        elif entry is not None and (entry.round < number or entry.time < t):
            raise Divergence(
                f"round {entry.round}, which the journal has at {entry.time!r} s, never came"
            )
        elif self._live:
            decision["at"] = math.inf
        if self._shadow:
            self._shadow.rehearse(t, schedule, decision["allocate"])
        return [(t, SCHEDULER, PROGRESSOR, "decision", decision)]
