"""The Scheduler: a view built from messages, and the policy that reads it."""

from dataclasses import fields
from operator import attrgetter
from time import perf_counter

from emulator.hub.message import GENERATOR, HUB, PROGRESSOR, SCHEDULER, Component, Message
from emulator.hub.payloads import Status
from emulator.policies.decision import Decision, validate_entry, validate_extras
from emulator.policies.policy import Policy
from emulator.policies.registry import hello_of
from emulator.policies.view import View
from emulator.protocol import (
    Allocate,
    Checkpoint,
    DecisionPayload,
    End,
    Hello,
    Refusal,
    Schedule,
    Welcome,
)
from emulator.support.data import Data, detached, pack
from emulator.support.errors import PolicyError, excerpt
from emulator.support.saved import Saved
from emulator.support.streams import export_stream, restore_stream
from emulator.support.users_code import failure_text, users_code

_EXTRAS = [field.name for field in fields(Decision) if field.name != "allocate"]
_NO_EXTRAS = (None,) * len(_EXTRAS)
_extras_of = attrgetter(*_EXTRAS)


class Scheduler(Component):
    """The same class serves inside a run and attached to one from another process."""

    name = SCHEDULER
    saved = Saved(round="round", asked="asked", by_hand="view policy", rebuilt="_label _stepping")

    def __init__(self, policy: Policy, label: str, *, stepping: bool = False) -> None:
        """When `stepping`, a round stays open until the caller gives `answer` a decision."""
        super().__init__()
        self.policy = policy
        self._label = label
        self._stepping = stepping
        self.view: View | None = None
        self.round = 0
        self.asked = False

    def on_start(self, t: float, payload: None) -> list[Message]:
        status: Message = (t, SCHEDULER, HUB, "status", Status(scheduler=self._label))
        if self.view is None:
            return [status, (t, SCHEDULER, PROGRESSOR, "hello", self.hello)]
        return [status, (t, SCHEDULER, PROGRESSOR, "carry_on", None), *self._answer_open_round()]

    def on_welcome(self, t: float, welcome: Welcome) -> list[Message]:
        self.view, self.asked = View(t, welcome), False
        return []

    def on_schedule(self, t: float, schedule: Schedule) -> list[Message]:
        assert self.view is not None
        self.view.advance(t, schedule)
        self.round, self.asked = schedule["round"], True
        return [] if self._stepping else self.consult()

    def on_checkpoint(self, t: float, states: Checkpoint) -> list[Message]:
        if state := self.snapshot(or_nothing=True):
            states = {**states, "scheduler": pack(state)}
        return [(t, SCHEDULER, GENERATOR, "checkpoint", states)]

    @property
    def hello(self) -> Hello:
        return hello_of(self.policy, self._label)

    def hear(self, t: float, schedule: Schedule) -> None:
        """Open a round that `start` will answer."""
        assert self.view is not None
        self.view.advance(t, schedule)
        self.round, self.asked = schedule["round"], True

    def rehearse(self, t: float, schedule: Schedule, allocate: Allocate) -> None:
        """Let the policy decide a round whose outcome, `allocate`, is settled already."""
        assert self.view is not None
        self.hear(t, schedule)
        self.policy.rehearsing = True
        self.consult()
        self.policy.rehearsing = False
        self.view.propose(allocate)

    def adopt(self, view: View) -> None:
        """Use the view that rebuilt the policy, which may hold on to its jobs, if it is alike."""
        if self.view is not None and detached(view.snapshot()) == detached(self.view.snapshot()):
            self.view = view

    def _answer_open_round(self) -> list[Message]:
        return self.consult() if self.asked and not self._stepping else []

    def on_refused(self, t: float, refusal: Refusal) -> list[Message]:
        assert self.view is not None
        self.view.refuse(refusal["reasons"])
        return []

    def on_end(self, t: float, end: End) -> list[Message]:
        unanswered, self.asked = self.asked, False
        # A caller that steps the run may still read the last round's view, so leave it if possible.
        if unanswered or self.view is None or type(self.policy).run_ended is Policy.run_ended:
            return []
        last: Schedule = {
            "round": self.round,
            "arrived": [],
            "finished": end.get("finished", []),  # a run of version 0.1 does not say
            "finished_at": end.get("finished_at", []),
            "stopped": end.get("stopped", {}),
            "updated": [],
            "nodes": [],
        }
        self.view.advance(t, last)
        with users_code(f"telling the policy {self._label} that the run has ended"):
            self.policy.run_ended(self.view, end["summary"])
        return []

    def consult(self) -> list[Message]:
        """Answer the open round with the policy's decision."""
        assert self.view is not None
        began = perf_counter()
        try:
            decision = self.policy.decide(self.view)
        except (Exception, SystemExit) as error:
            doing = f"the policy {self._label} at {self.view.now:g} s"
            if isinstance(error, PolicyError):  # worded for the user, so it needs no traceback
                raise PolicyError(f"{doing} failed: {error}") from None
            raise PolicyError(failure_text(doing, error)) from None
        return self.answer(decision, perf_counter() - began)

    def answer(self, decision: Decision, wall_time: float = 0.0) -> list[Message]:
        view = self.view
        assert view is not None
        if not isinstance(decision, Decision):
            raise PolicyError(
                f"the policy {self._label} returned {excerpt(decision)}; decide should return a"
                " Decision, such as plan.decision()"
            )
        allocate = decision.allocate
        try:
            if allocate != {} and not view.planned(allocate):
                allocate = {job: validate_entry(job, entry) for job, entry in allocate.items()}
            else:
                allocate = dict(allocate)
            payload: DecisionPayload = {
                "round": self.round,
                "allocate": allocate,
                "wall": wall_time,
            }
            if (extras := _extras_of(decision)) != _NO_EXTRAS:
                payload = {**payload, **validate_extras(dict(zip(_EXTRAS, extras, strict=True)))}
        except (ValueError, AttributeError) as error:
            raise PolicyError(
                f"the policy {self._label} made a malformed decision: {error}"
            ) from None
        view.propose(allocate)
        self.asked = False
        return [(view.now, SCHEDULER, PROGRESSOR, "decision", payload)]

    def snapshot(self, *, or_nothing: bool = False) -> Data:
        """With `or_nothing`, empty if the policy cannot be saved."""
        with users_code(f"the snapshot of the policy {self._label}"):
            remembered = self.policy.snapshot()
            remembered = remembered and detached(remembered)
        if remembered is None and or_nothing:
            return {}
        return {
            "view": self.view and self.view.snapshot(),
            **self.saved.export(self),
            "policy": remembered,
            "random": export_stream(self.policy.random),
        }

    def restore(self, state: Data) -> None:
        """A policy that saved nothing is left as it is: rebuild it first."""
        self.view = state["view"] and View.restored(state["view"])
        self.saved.restore(self, state)
        if state["policy"] is not None:
            with users_code(f"restoring the policy {self._label}"):
                self.policy.restore(state["policy"])
        restore_stream(self.policy.random, state["random"])
