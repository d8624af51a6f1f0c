"""The Scheduler's stand-in when the policy is external: it holds a peer to the protocol."""

import time
from collections.abc import Callable
from typing import cast

from emulator.components.progressor import greeting
from emulator.config.schema import Params
from emulator.hub.codec import decode, encode, is_json
from emulator.hub.message import GENERATOR, HUB, PEER, PROGRESSOR, SCHEDULER, Component, Message
from emulator.hub.payloads import Frame, Peer, Status
from emulator.policies.decision import validate_decision
from emulator.protocol import (
    PROTOCOL,
    TRIGGERS,
    Checkpoint,
    End,
    Error,
    Hello,
    Refusal,
    Schedule,
    Welcome,
)
from emulator.support.data import Data
from emulator.support.errors import RunError, excerpt

_FLAGS = {
    "oracle": False,
    "fill_estimates": False,
    "only_when_waiting": False,
    "head_of_line": False,
    "observe": True,
    "fixed_sizes": False,
}


class ProtocolError(ValueError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Gateway(Component):
    name = SCHEDULER

    def __init__(self, params: Params, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._timeout = params.scheduler.timeout
        self._most_bytes = int(params.scheduler.max_frame * (1 << 20))
        self._greeting = greeting(params.clock.slot, params.seed, params.scheduler.options)
        self._peer: bytes | None = None
        self._json = False
        self._welcomes_due = 0
        """Until the Progressor has answered every hello, what it sends is for an earlier peer."""
        self._session: str | None = None
        """What the last scheduler to attach calls its attachment, to come back to it."""
        self._unanswered: list[Message] = []
        """What that scheduler has been sent since its last decision."""
        self._name = ""
        self._round: int | None = None
        self._asked_at = 0.0
        self._now = 0.0
        self._greeted = self._ended = False

    def on_start(self, t: float, payload: None) -> list[Message]:
        self.alarm = self._clock() + self._timeout
        return []

    def on_alarm(self, t: float, payload: None) -> list[Message]:
        missing = "no decision came" if self._greeted else "no scheduler said hello"
        raise RunError(f"{missing} within {self._timeout:g} wall seconds (scheduler.timeout)")

    def on_welcome(self, t: float, welcome: Welcome) -> list[Message]:
        self._welcomes_due -= 1
        return self._forward((t, HUB, SCHEDULER, "welcome", welcome))

    def on_schedule(self, t: float, schedule: Schedule) -> list[Message]:
        self._asked_at = self._clock()
        if self.alarm is None:
            self.alarm = self._asked_at + self._timeout
        if not self._welcomes_due:
            self._round = schedule["round"]
        return self._forward((t, PROGRESSOR, SCHEDULER, "schedule", schedule))

    def on_refused(self, t: float, refusal: Refusal) -> list[Message]:
        return self._forward((t, PROGRESSOR, SCHEDULER, "refused", refusal))

    def on_end(self, t: float, payload: End) -> list[Message]:
        self._welcomes_due, self.alarm = 0, None
        last = self._forward((t, HUB, SCHEDULER, "end", payload))
        self._peer, self._ended = None, True
        return last

    def on_gone(self, t: float, payload: Peer) -> list[Message]:
        if payload["peer"] != self._peer:
            return []
        self._peer = None
        return [(self._now, SCHEDULER, HUB, "status", Status(scheduler=None))]

    def on_checkpoint(self, t: float, states: Checkpoint) -> list[Message]:
        return [(t, SCHEDULER, GENERATOR, "checkpoint", states)]

    def on_frame(self, t: float, payload: Frame) -> list[Message]:
        if self._ended:
            return []
        peer, frame = payload["peer"], payload["frame"]
        try:
            return self._receive(peer, frame, payload["parts"])
        except (ValueError, OverflowError, RecursionError) as error:
            code = error.code if isinstance(error, ProtocolError) else "malformed"
            text = str(error).encode(errors="replace").decode()
            reply: Message = (self._now, HUB, PEER, "error", Error(code=code, message=text))
            return [self._frame(peer, reply, self._json if peer == self._peer else is_json(frame))]

    def _receive(self, peer: bytes, frame: bytes, parts: int) -> list[Message]:
        if parts > 1:
            raise ValueError(f"a message is one frame, not {parts}; connect a DEALER socket")
        if len(frame) > self._most_bytes:
            limit = f"{self._most_bytes} bytes (scheduler.max_frame)"
            raise ProtocolError("oversized", f"the frame is larger than {limit}")
        _, _, _, kind, payload = decode(frame)
        if kind not in ("hello", "decision"):
            raise ValueError(f"a scheduler sends hello or decision, not {excerpt(kind)}")
        if not isinstance(payload, dict):
            raise ValueError("the payload should be a map")
        if kind == "hello":
            return self._hello(peer, payload, is_json(frame))
        if peer != self._peer:
            raise ProtocolError("out_of_turn", "say hello first")
        decision = validate_decision(payload)
        if decision["round"] != self._round:
            now_open = "none" if self._round is None else self._round
            raise ProtocolError(
                "out_of_turn", f"round {decision['round']} is not open; the open one is {now_open}"
            )
        self._round = self.alarm = None
        self._unanswered = []
        decision["wall"] = self._clock() - self._asked_at
        return [(self._now, SCHEDULER, PROGRESSOR, "decision", decision)]

    def _hello(self, peer: bytes, hello: Data, as_json: bool) -> list[Message]:
        if hello.get("protocol") != PROTOCOL or hello["protocol"] is True:
            spoken = excerpt(hello.get("protocol"))
            raise ProtocolError("version", f"this run speaks protocol {PROTOCOL}, not {spoken}")
        if (session := hello.get("session")) is not None and not _is_word(session):
            raise ValueError("session should be a string of at most 200 printable characters")
        if session is not None and session == self._session:
            return self._rejoin(peer, as_json)
        if self._peer is not None:
            who = "you are" if peer == self._peer else "another scheduler is"
            raise ProtocolError("busy", f"{who} already attached")
        if hello.get("peek") is True:
            return [
                self._frame(peer, (self._now, HUB, SCHEDULER, "options", self._greeting), as_json)
            ]
        checked = _validate_hello(hello)
        if not self._greeted:
            self._greeted, self.alarm = True, None
        self._peer, self._json, self._round = peer, as_json, None
        self._session, self._name, self._unanswered = session, checked["name"], []
        self._welcomes_due += 1
        return [
            (self._now, SCHEDULER, HUB, "status", Status(scheduler=checked["name"])),
            (self._now, SCHEDULER, PROGRESSOR, "hello", checked),
        ]

    def _rejoin(self, peer: bytes, as_json: bool) -> list[Message]:
        """The connection broke, and the scheduler keeps its view. The Progressor need not know."""
        self._peer, self._json = peer, as_json
        rejoined: Message = (self._now, HUB, SCHEDULER, "rejoined", None)
        return [
            (self._now, SCHEDULER, HUB, "status", Status(scheduler=self._name)),
            *(self._frame(peer, message, as_json) for message in (rejoined, *self._unanswered)),
        ]

    def _forward(self, message: Message) -> list[Message]:
        self._now = message[0]
        if self._welcomes_due:
            return []
        self._unanswered.append(message)
        return [] if self._peer is None else [self._frame(self._peer, message, self._json)]

    def _frame(self, peer: bytes, message: Message, as_json: bool) -> Message:
        frame: Frame = {"peer": peer, "frame": encode(message, as_json), "parts": 1}
        return (message[0], SCHEDULER, PEER, "frame", frame)


def _validate_hello(hello: Data) -> Hello:
    name, triggers = hello.get("name", "external"), hello.get("triggers")
    if not _is_word(name):
        raise ValueError("name should be a string of at most 200 printable characters")
    if not isinstance(triggers, list) or not all(trigger in TRIGGERS for trigger in triggers):
        raise ValueError(f"triggers should be a list of any of {', '.join(TRIGGERS)}")
    flags = {flag: _flag(hello, flag, default) for flag, default in _FLAGS.items()}
    checked = cast(Hello, {"name": name, "triggers": sorted(set(triggers)), **flags})
    if not _flag(hello, "resizes", True):
        checked["resizes"] = False
    if _flag(hello, "when_idle", False):
        checked["when_idle"] = True
    if (places := hello.get("places")) is not None:
        if not isinstance(places, list) or not all(map(_is_word, places)):
            raise ValueError("places should be a list of names of kinds")
        checked["places"] = sorted(set(places))
    return checked


def _flag(hello: Data, flag: str, default: bool) -> bool:
    given = default if hello.get(flag) is None else hello[flag]
    if not isinstance(given, bool):
        raise ValueError(f"{flag} should be true or false")
    return given


def _is_word(value: object) -> bool:
    return isinstance(value, str) and value.isprintable() and len(value) <= 200
