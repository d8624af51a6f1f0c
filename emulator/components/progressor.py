"""The Progressor: moves the world from event to event, and applies decisions."""

from collections import deque
from collections.abc import Callable
from math import inf, nextafter

from emulator.components.commands import Commands
from emulator.components.intake import Intake
from emulator.components.rounds import Rounds
from emulator.engine.decisions import apply_decision
from emulator.engine.lifecycle import REJECTED
from emulator.engine.meter import Meter
from emulator.engine.records import (
    HELLO,
    Anchor,
    Batch,
    Batches,
    CommandRecord,
    HelloRecord,
    RunEnd,
    Stop,
    Totals,
)
from emulator.engine.service import Service
from emulator.engine.snapshots import export_world, restore_world
from emulator.engine.stall import StallWatch
from emulator.engine.timers import LATE
from emulator.engine.workload import Workload
from emulator.engine.world import World
from emulator.hub.message import (
    FAILED,
    FINISHED,
    GENERATOR,
    HUB,
    PROGRESSOR,
    SCHEDULER,
    STATSOR,
    TIMER,
    Component,
    Message,
)
from emulator.hub.payloads import Arrivals, Grant
from emulator.hub.requests import Replies, Requests
from emulator.protocol import (
    PROTOCOL,
    Checkpoint,
    ClusterState,
    DecisionPayload,
    Greeting,
    Hello,
    JobSpec,
    Reached,
    Welcome,
)
from emulator.support.data import Data, pack
from emulator.support.saved import Converted, Nested, Saved
from emulator.support.streams import derive_seed


class Progressor(Component):
    name = PROGRESSOR
    saved = Saved(
        started="_started",
        open_instant="_open_instant",
        next_arrival="_next_arrival",
        following="_following",
        batches="_batches",
        outbox="_outbox",
        grant="_grant",
        steps="_steps",
        arrivals=Converted("_arrivals", deque, list),
        meter=Nested("_meter"),
        rounds=Nested("_rounds"),
        intake=Nested("_intake"),
        by_hand="_world _stall _commands",
        rebuilt="_until _may_be_live _live _ended _awaits_arrivals _pace _next_batch _open",
    )

    def __init__(self, world: World, workload: Workload, new_world: Callable[[], World]) -> None:
        """The `workload` and an empty world like this one serve to check clients' commands."""
        super().__init__()
        params = world.params
        self._world = world
        self._meter = Meter(world)
        self._rounds = Rounds(world)
        self._commands = Commands(world)
        self._intake = Intake(world, self._commands, workload, new_world)
        self._next_batch, self._open = inf, self._commands.open
        """Copies of what `_commands` says, which the event loop reads faster."""
        self._until = params.clock.until or inf
        self._may_be_live = params.scheduler.sync == "live"
        self._live = False
        self._stall = StallWatch(world)
        self._started = self._ended = self._awaits_arrivals = False
        self._open_instant = True
        """Whether this instant's node changes, arrivals and decision are still to come."""
        self._arrivals: deque[JobSpec] = deque()
        self._next_arrival = self._following = 0.0
        self._grant: Grant | None = None
        self._pace: Anchor | None = None
        self._steps = 0
        self._batches: list[Batch] = []
        self._outbox: list[Message] = []

    def on_hello(self, t: float, hello: Hello) -> list[Message]:
        if self._ended:
            return []
        world, params = self._world, self._world.params
        world.changes.subscribe(hello)
        if not self._started:
            self._started = True
            world.start()
            world.changes.trigger("slot")
        world.log("scheduler attached", name=hello["name"], triggers=hello["triggers"])
        world.records.journal.append(HelloRecord(world.now, HELLO, hello))
        for job, reason in world.stranded_jobs().items():
            world.stop(job, REJECTED, reason)
        changes = world.changes
        changes.clear()
        state: ClusterState = {
            "slot": params.clock.slot,
            "start_delay": world.start_delay,
            "max_nodes": params.cluster.max_nodes,
            "nodes": changes.describe_nodes(range(len(world.nodes))),
            "jobs": changes.describe_jobs([job for job in world.jobs.values() if job.visible]),
            "services": {n: said for n, s in world.services.items() if (said := s.announce())},
        }
        if self._rounds.tells_all_arrived():
            state["all_arrived"] = True
        unchanging = greeting(params.clock.slot, params.seed, params.scheduler.options)
        welcome: Welcome = {**unchanging, **state}
        return [
            (world.now, HUB, SCHEDULER, "welcome", welcome),
            *self._rounds.ask_again(),
            (world.now, PROGRESSOR, TIMER, "start", None),
        ]

    def on_carry_on(self, t: float, payload: None) -> list[Message]:
        """The scheduler has its view already, as after a restore."""
        return [(self._world.now, PROGRESSOR, TIMER, "start", None)]

    def on_advance(self, t: float, grant: Grant) -> list[Message]:
        self._grant, self._steps, self._pace = grant, grant["steps"], grant["pace"]
        self._live = self._may_be_live and self._pace is not None
        if grant["decide"] and self._rounds.answer is not None:
            self._rounds.answer_from(grant["horizon"] if self._live else self._world.now)
        return self._run()

    def on_arrivals(self, t: float, batch: Arrivals) -> list[Message]:
        self._arrivals.extend(batch["jobs"])
        self._following = batch["next"]
        self._awaits_arrivals = False
        self._note_next_arrival()
        return self._run()

    def on_requests(self, t: float, requests: Requests) -> list[Message]:
        """Answer clients at once, whatever the clock waits for. The next grant has the effects."""
        if self._ended:
            return []
        replies = self.answer(t, requests)
        self._flush_records()
        return self._send((max(t, self._world.now), PROGRESSOR, STATSOR, "replies", replies))

    def answer(self, present: float, requests: Requests) -> Replies:
        rounds = self._rounds
        replies = self._intake.answer(present, requests, rounds.number - rounds.asked, rounds.asked)
        self._next_batch = self._commands.next_batch
        return replies

    def take(self, record: CommandRecord) -> None:
        """Schedule commands from a journal."""
        self._intake.take(record)
        self._next_batch = self._commands.next_batch

    def on_decision(self, t: float, decision: DecisionPayload) -> list[Message]:
        if self._ended:
            return []
        if not self._may_be_live:
            self._apply(decision)
        elif self._live:
            self._rounds.answer = decision
            return [(t, PROGRESSOR, TIMER, "hurry", None)]
        else:
            # A replayed decision takes effect when the journal says, and any other at once.
            self._rounds.answer = decision
            self._rounds.answer_from(decision.get("at", self._world.now))
        return self._run()

    def on_checkpoint(self, t: float, reached: Checkpoint) -> list[Message]:
        """Start a checkpoint on its way through the components, unless a round is open."""
        if self._ended:
            return []
        if self._rounds.asked:
            skipped: Checkpoint = {**reached, "saved": True}
            return [(t, PROGRESSOR, TIMER, "reached", skipped)]
        states: Checkpoint = {**reached, "progressor": pack(self.snapshot())}
        return [(t, PROGRESSOR, SCHEDULER, "checkpoint", states)]

    def on_stop(self, t: float, stop: Stop) -> list[Message]:
        if self._ended:
            return []
        held = self._open_instant or (self._rounds.asked and not self._live)
        events = (self._world.timers.next_time(), self._next_arrival, self._meter.slot_end)
        if not held and self._world.now < t < min(*events, self._next_batch, self._until):
            self._meter.pass_time(t)
        return self._end(stop["status"], stop["reason"])

    def idle_until(self, time: float) -> None:
        """Let time pass to a moment before the next event."""
        self._meter.pass_time(time)

    def change_course(self, time: float, new_scheduler: bool) -> bool:
        """Go on at `time`, when a branch's params take effect. True if a round is open then."""
        if new_scheduler:
            self._rounds.wake_at = time
        self._world.call_at(time, Service(self._world), None)  # so that time stops there
        return self._rounds.asked

    def drop_grant(self) -> None:
        """Forget the grant under way, because another Timer takes over."""
        self._grant = None

    def _run(self) -> list[Message]:
        """Go on until a decision, more arrivals or more time is needed."""
        world, rounds = self._world, self._rounds
        owed = rounds.asked and not self._live and rounds.answer is None
        if self._grant is None or owed or self._awaits_arrivals or self._ended:
            messages, self._outbox = self._outbox, []
            return messages
        while not world.is_over():
            if not self._open_instant and (stop := self._begin_instant(self._grant["horizon"])):
                return stop
            world.fire(LATE + 1)
            if self._next_arrival <= world.now and not self._admit():
                self._open_instant = self._awaits_arrivals = True
                return self._send((world.now, PROGRESSOR, GENERATOR, "more", None))
            self._open_instant = False
            if world.watched:
                world.after_instant()
            if rounds.answer_at <= world.now:
                self._apply(rounds.take_answer())
            if schedule := rounds.ask(self._next_arrival < inf or self._open):
                if not self._live:
                    return self._send(schedule)
                self._outbox.append(schedule)
        return self._end(FINISHED, "no job is left")

    def _begin_instant(self, horizon: float) -> list[Message] | None:
        """Go to the next instant, and through its completions. Returns messages to stop with."""
        world, meter, rounds = self._world, self._meter, self._rounds
        now = min(self._next_arrival, meter.slot_end, rounds.wake_at, rounds.answer_at, self._until)
        now = min(now, world.timers.next_time(), rounds.again_at)
        if self._next_batch < now:
            return self._begin_batch(horizon)
        if self._open and horizon == inf and now > world.now and self._has_nothing_to_do():
            return self._hand_back(now, resting=True)
        if now > horizon or self._steps <= 0:
            return self._hand_back(now)
        self._steps -= 1
        if now > world.now:
            meter.pass_time(now)
        world.fire(LATE)
        if world.is_over():
            return self._end(FINISHED, "no job is left")
        if now >= self._until:
            return self._end(FINISHED, "reached clock.until")
        if now >= meter.slot_end and (stalled := self._close_slot()):
            return self._end(FAILED, stalled)
        return None

    def _begin_batch(self, horizon: float) -> list[Message] | None:
        """Commands have an instant of their own, after all else that is due at their time."""
        world, commands, now = self._world, self._commands, self._next_batch
        if now > horizon or self._steps <= 0:
            return self._hand_back(now)
        self._steps -= 1
        if now > world.now:
            self._meter.pass_time(now)
        if self._rounds.asked:
            self._rounds.not_before = nextafter(now, inf)
        commands.take_batch()
        self._next_batch = commands.next_batch
        self._stall.start_afresh()
        if commands.closed:
            self._arrivals.clear()
            self._following = inf
        commands.admit()
        self._note_next_arrival()
        return self._end(FINISHED, "no job is left") if world.is_over() else None

    def _has_nothing_to_do(self) -> bool:
        awaited = min(self._next_arrival, self._next_batch, self._until, self._rounds.answer_at)
        return awaited == inf and (not self._world.jobs or self._stall.stalled)

    def _admit(self) -> bool:
        """Submit the jobs that are due. False if the Generator holds more of them."""
        world, arrivals = self._world, self._arrivals
        while arrivals and arrivals[0]["submit"] <= world.now:
            world.submit(arrivals.popleft())
        if self._open and (arrivals or self._following > world.now):
            self._commands.admit()
        self._note_next_arrival()
        return self._next_arrival > world.now

    def _note_next_arrival(self) -> None:
        self._next_arrival = self._arrivals[0]["submit"] if self._arrivals else self._following
        if self._open:
            self._open = self._commands.open
            self._next_arrival = min(self._next_arrival, self._commands.next_arrival)
        if self._next_arrival == inf and not self._open:
            self._world.closed = True

    def _apply(self, decision: DecisionPayload) -> None:
        world = self._world
        if self._may_be_live:
            decision = {**_without(set(world.changes.finished), decision), "at": world.now}
        reasons = apply_decision(world, decision)
        if refusal := self._rounds.conclude(decision, reasons):
            self._outbox.append(refusal)
        elif decision["allocate"]:
            self._stall.placed_in_slot = True
        if world.watched:
            world.after_instant()

    def _close_slot(self) -> str | None:
        """Returns why the run cannot go on, if it has stalled."""
        rounds, advanced = self._rounds, self._meter.advanced
        known, all_in = self._stall.stalled, self._open and self._next_arrival == inf
        stalled = self._stall.close_slot(
            advanced, rounds.number, rounds.asked, rounds.wake_at < inf, all_in=all_in
        )
        if stalled and not self._open:
            return stalled + rounds.refusal_hint()
        if stalled and not known:  # a command may yet help
            self._world.log("run stalled", "warning", reason=stalled + rounds.refusal_hint())
        self._record_slot()
        rounds.slot_opened()
        return None

    def _record_slot(self, *, complete: bool = False) -> None:
        slot = self._meter.close_slot(self._rounds.take_wall_time(), complete)
        self._batches.append({**self._world.records.drain(), "slot": slot})

    def _send(self, message: Message) -> list[Message]:
        """Everything waiting to go out, then `message`."""
        if not self._batches and not self._outbox:
            return [message]
        messages, self._outbox = self._outbox, []
        if self._batches:
            records: Batches = {"batches": self._batches, "pace": self._pace}
            messages.append((self._world.now, PROGRESSOR, STATSOR, "records", records))
            self._batches = []
        return [*messages, message]

    def _flush_records(self) -> None:
        if batch := self._world.records.drain():
            self._batches.append(batch)

    def _hand_back(self, next_instant: float, resting: bool = False) -> list[Message]:
        world, self._grant = self._world, None
        self._flush_records()
        reached: Reached = {
            "next": next_instant,
            "round": self._rounds.number,
            "running": world.placed,
            "backlog": len(world.jobs) - world.placed,
        }
        if resting:
            reached["resting"] = True
        return self._send((world.now, PROGRESSOR, STATSOR, "reached", reached))

    def _end(self, status: str, reason: str) -> list[Message]:
        world = self._world
        if world.records.jobs or not self._meter.slot_is_blank:
            self._record_slot(complete=world.is_over())
        world.record_unfinished()
        self._flush_records()
        totals: Totals = {
            **self._meter.totals(),
            **self._rounds.totals(),
            "not_submitted": self._commands.not_submitted,
            "services": {name: service.summary() for name, service in world.services.items()},
        }
        self._ended = True
        # In one message, so that no checkpoint can fall between the last records and the end.
        end: RunEnd = {"status": status, "reason": reason, "totals": totals}
        end |= {"batches": self._batches, "pace": self._pace, "untold": self._rounds.untold()}
        self._batches = []
        return self._send((world.now, PROGRESSOR, STATSOR, "end", end))

    def snapshot(self) -> Data:
        own = {**self.saved.export(self), **self._stall.snapshot()}
        return {**own, "commands": self._commands.snapshot(), "world": export_world(self._world)}

    def restore(self, state: Data) -> None:
        if "commands" in state:
            self._commands.restore(state["commands"])
        self._next_batch, self._open = self._commands.next_batch, self._commands.open
        restore_world(self._world, state["world"])
        self.saved.restore(self, state)
        self._stall.restore(state)


def _without(gone: set[str], decision: DecisionPayload) -> DecisionPayload:
    """A live decision, less what it says of jobs that ended while it was being made."""
    rest = decision.copy()
    rest["allocate"] = {job: each for job, each in decision["allocate"].items() if job not in gone}
    for key in ("reject", "kill"):
        if key in decision:
            rest[key] = [job for job in decision[key] if job not in gone]
    return rest


def greeting(slot: float, seed: int, options: Data) -> Greeting:
    """The part of `welcome` that never changes."""
    return {
        "protocol": PROTOCOL,
        "slot": slot,
        "seed": derive_seed(seed, "policy"),
        "options": options,
    }
