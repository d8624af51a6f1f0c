"""The Progressor's side of the conversation with the scheduler."""

from math import inf
from typing import cast

from emulator.engine.lifecycle import HELD, QUEUED
from emulator.engine.records import RoundTotals
from emulator.engine.world import World
from emulator.hub.message import PROGRESSOR, SCHEDULER, Message
from emulator.protocol import DecisionExtras, DecisionPayload, Finished, Reason, Refusal
from emulator.support.data import Data
from emulator.support.saved import Saved

_MOST_LOGGED_REFUSALS = 100
_ALWAYS = ("round", "allocate", "wall")


class Rounds:
    saved = Saved(
        number="number",
        asked="asked",
        answer="answer",
        answer_at="answer_at",
        not_before="not_before",
        wake_at="wake_at",
        again_at="again_at",
        owed="owed",
        forced="forced",
        all_arrived="all_arrived",
        refused="refused",
        last_refusal="last_refusal",
        wall_time="wall_time",
        rebuilt="_world",
    )

    def __init__(self, world: World) -> None:
        self._world = world
        self.number = 0
        self.asked = False
        """Whether a round is still to be answered."""
        self.answer: DecisionPayload | None = None
        """A live decision that has come, and takes effect at `answer_at`."""
        self.answer_at = inf
        self.not_before = 0.0
        """A live decision comes strictly after any commands that took effect during its round."""
        self.wake_at = inf
        self.again_at = inf
        """The instant of a decision that ended jobs, which may have let others through."""
        self.owed = False
        """Whether to ask at the next slot boundary, whatever the triggers."""
        self.forced = False
        self.all_arrived = False
        """Whether every job that the scheduler will ever see has been let through to it."""
        self.refused = 0
        self.last_refusal = ""
        self.wall_time = 0.0

    def ask(self, more_to_come: bool) -> Message | None:
        """The next round, if one is due. `more_to_come` says whether a job may yet be submitted."""
        world = self._world
        changes = world.changes
        self.again_at = inf
        if self.wake_at <= world.now:
            self.wake_at, self.forced = inf, True
        if not (more_to_come or self.all_arrived or world.census.counts[HELD]):
            self.all_arrived = True
            changes.trigger("all_arrived")
        if self.asked or not (changes.due or self.forced):
            return None
        only_waiting = changes.subscription.only_when_waiting and not self.forced
        wanted = world.census.counts[QUEUED] if only_waiting else world.census.visible
        changes.due = changes.blocked = self.forced = False
        if not wanted and (only_waiting or not changes.subscription.when_idle):
            return None
        self.asked, self.owed = True, False
        self.number += 1
        schedule = changes.round(self.number)
        if self.all_arrived and self.tells_all_arrived():
            schedule["all_arrived"] = True
        return (world.now, PROGRESSOR, SCHEDULER, "schedule", schedule)

    def tells_all_arrived(self) -> bool:
        return self.all_arrived and "all_arrived" in self._world.subscription.triggers

    def ask_again(self) -> list[Message]:
        """The unanswered round, for a scheduler that has just been told the present state."""
        self.answer, self.answer_at = None, inf
        if not self.asked:
            return []
        world = self._world
        return [(world.now, PROGRESSOR, SCHEDULER, "schedule", world.changes.round(self.number))]

    def untold(self) -> Finished:
        """The jobs that have ended since the last round."""
        changes = self._world.changes
        ended: Finished = {"finished": changes.finished, "finished_at": changes.finished_at}
        if changes.stopped:
            ended["stopped"] = changes.stopped
        return ended

    def answer_from(self, time: float) -> None:
        self.answer_at = max(time, self.not_before)

    def take_answer(self) -> DecisionPayload:
        answer, self.answer, self.answer_at = self.answer, None, inf
        assert answer is not None
        return answer

    def conclude(self, decision: DecisionPayload, reasons: list[Reason]) -> Message | None:
        """Close the round. Returns the refusal, if there are `reasons`."""
        world = self._world
        self.asked = False
        self.wall_time += decision["wall"]
        allocate, extras = decision["allocate"], _extras(decision)
        if allocate or extras:
            world.records.add_decision(world.now, self.number, allocate, extras)
        if extras:
            self._take_extras(extras, accepted=not reasons)
        if not reasons:
            if world.changes.subscription.head_of_line and world.census.counts[QUEUED]:
                world.changes.blocked = not world.changes.arrived
            return None
        self.owed = True
        self.refused += 1
        self.last_refusal = f"job {reasons[0]['job']}: {reasons[0]['message']}"
        if self.refused <= _MOST_LOGGED_REFUSALS:
            world.log("decision refused", "warning", round=self.number, reasons=reasons[:10])
        refusal: Refusal = {"round": self.number, "reasons": reasons}
        return (world.now, PROGRESSOR, SCHEDULER, "refused", refusal)

    def _take_extras(self, decision: DecisionExtras, accepted: bool) -> None:
        world = self._world
        for entry in decision.get("log", ()):
            level = "warning" if entry.get("level") == "warning" else "info"
            event = str(entry.get("event", "note"))
            stamp = {"event": event, "level": level, "time": world.now, "source": SCHEDULER}
            world.records.log.append(entry | stamp)
        for name, amount in decision.get("counters", {}).items():
            world.counters[name] = world.counters.get(name, 0) + amount
        world.gauges.update(decision.get("gauges", {}))
        if accepted and (decision.get("reject") or decision.get("kill")):
            self.again_at = world.now
        if accepted and "wake_at" in decision:
            # Waking at once could go on for ever without time passing.
            if decision["wake_at"] > world.now:
                self.wake_at = decision["wake_at"]
            else:
                self.owed = True

    def slot_opened(self) -> None:
        self._world.changes.trigger("slot")
        self.forced |= self.owed

    def take_wall_time(self) -> float:
        wall_time, self.wall_time = self.wall_time, 0.0
        return wall_time

    def refusal_hint(self) -> str:
        return f"; the last refusal was for {self.last_refusal}" if self.refused else ""

    def totals(self) -> RoundTotals:
        world, hello = self._world, self._world.subscription.hello
        return {
            "scheduler": hello["name"] if hello else None,
            "oracle": world.changes.revealed_truth,
            "decisions": self.number - self.asked,
            "refused": self.refused,
            "counters": world.counters,
        }

    def snapshot(self) -> Data:
        return self.saved.export(self)

    def restore(self, state: Data) -> None:
        self.saved.restore(self, state)


def _extras(decision: DecisionPayload) -> DecisionExtras | None:
    if len(decision) == len(_ALWAYS):
        return None
    return cast(DecisionExtras, {k: value for k, value in decision.items() if k not in _ALWAYS})
