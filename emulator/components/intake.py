"""Deciding whether to take a client's command, and remembering enough to know a retry."""

from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from itertools import count, islice
from math import floor, inf

from emulator.components.commands import Commands
from emulator.components.listing import active_jobs
from emulator.config.commands import CommandParams
from emulator.engine.records import COMMAND, Command, CommandRecord
from emulator.engine.workload import Workload
from emulator.engine.world import World
from emulator.hub.requests import (
    CANCEL,
    CLOSE,
    NODE,
    QUEUE,
    SUBMIT,
    Refused,
    Replies,
    Reply,
    Request,
    Requests,
)
from emulator.protocol import JobSpec
from emulator.support.errors import InputError, excerpt
from emulator.support.saved import Converted, Saved, Stateful, pairs
from emulator.support.users_code import users_code

MOST_RECEIPTS = 100_000
"""A retry is known as such until so many further commands have been taken."""
_TIMES = ("submit", "eligible", "cancel")


class Intake(Stateful):
    """It changes nothing in the world, so a command that it refuses leaves no trace."""

    saved = Saved(
        ids=Converted("_ids", set, list),
        receipts=Converted("_receipts", OrderedDict, pairs),
        closing="_closing",
        latest=["_batch", "_time"],
        batches="_batches",
        rebuilt="_world _commands _workload _new_world _most_jobs _own_jobs _probe",
    )

    def __init__(
        self, world: World, commands: Commands, workload: Workload, new_world: Callable[[], World]
    ) -> None:
        self._world, self._commands = world, commands
        self._workload, self._new_world = workload, new_world
        self._most_jobs = world.params.section(CommandParams).max_jobs
        self._ids: set[str] = set()
        """Of every job that came by a command."""
        self._receipts: OrderedDict[str, list[str]] = OrderedDict()
        """The ids in the reply to each recent request."""
        self._closing = False
        self._batch, self._time = 0, 0.0
        """The batch that was last added to, and its time."""
        self._batches = 0

    @cached_property
    def _own_jobs(self) -> dict[str, float]:
        """When each job of the run's own workload is submitted."""
        specs = islice(self._workload.jobs(), self._workload.count)
        return {spec["id"]: spec["submit"] for spec in specs}

    @cached_property
    def _probe(self) -> World:
        """An empty twin to try jobs on, because creating one in the world itself leaves traces."""
        return self._new_world()

    def answer(self, present: float, asked: Requests, answered: int, deciding: bool) -> Replies:
        """`answered` is the number of the last round that the scheduler has decided."""
        present = max(self._world.now, self._time, floor(present * 1e6) / 1e6)
        time, batch = present, self._batches + 1
        if self._commands.is_pending(self._batch) and present - self._time <= asked["slack"]:
            time, batch = self._time, self._batch
        replies, taken = list[Reply](), list[Command]()
        for request in asked["requests"]:
            reply: Reply = {}
            try:
                if request["type"] == QUEUE:
                    reply["jobs"] = active_jobs(self._world, self._commands, present, deciding)
                elif (key := request.get("request", "")) in self._receipts:
                    reply["ids"] = self._receipts[key]
                else:
                    taken.append(command := self._checked(request, time))
                    self.take(CommandRecord(time, COMMAND, [command], batch, answered))
                    reply["ids"] = command["ids"]
            except Refused as refusal:
                reply = {"code": refusal.code, "message": str(refusal)}
            if request.get("notes") and "ids" in reply:
                reply["notes"] = request["notes"]
            replies.append(reply)
        record = CommandRecord(time, COMMAND, taken, batch, answered) if taken else None
        return {"replies": replies, "record": record}

    def take(self, record: CommandRecord) -> None:
        """Take commands that have been checked, now or when the journal was written."""
        self._commands.schedule(record)
        self._batches = max(self._batches, record.batch)
        if record.answered is not None:
            self._batch, self._time = record.batch, record.time
        for command in record.commands:
            if command["type"] == SUBMIT:
                self._ids.update(command["ids"])
            self._closing |= command["type"] == CLOSE
            if "request" in command:
                self._receipts[command["request"]] = command["ids"]
                if len(self._receipts) > MOST_RECEIPTS:
                    self._receipts.popitem(last=False)

    def _checked(self, request: Request, time: float) -> Command:
        if time >= (self._world.params.clock.until or inf):
            raise Refused("ended", "the run has reached clock.until")
        if self._commands.backlog >= self._most_jobs:
            raise self._full("commands wait for the scheduler")
        command: Command = {"type": request["type"], "ids": []}
        if "request" in request:
            command["request"] = request["request"]
        if request["type"] == SUBMIT:
            command["specs"] = self._submitted(request["jobs"], time)
            command["ids"] = [spec["id"] for spec in command["specs"]]
        elif request["type"] == CANCEL:
            command["ids"] = [self._cancellable(name, time) for name in request["ids"]]
        elif request["type"] == NODE:
            command["node"], command["action"] = self._node(request["name"]), request["action"]
        return command

    def _full(self, what: str) -> Refused:
        return Refused("full", f"at most {self._most_jobs:,} {what} (commands.max_jobs)")

    def _submitted(self, jobs: list[JobSpec], time: float) -> list[JobSpec]:
        world = self._world
        if not world.params.workload.open:
            raise Refused("closed", "the run takes no jobs; start it with workload.open = true")
        if self._closing:
            raise Refused("closed", "the run has been closed, and takes no more jobs")
        if len(world.jobs) + len(self._commands.expected) + len(jobs) > self._most_jobs:
            raise self._full("jobs may be active")
        named = {job["id"] for job in jobs}
        numbered = (f"s{number}" for number in count(len(self._ids) + 1))
        fresh = (name for name in numbered if name not in named and not self._is_known(name))
        specs = []
        for job in jobs:
            subject = f"job {excerpt(job['id'])}" if job["id"] else "the job"
            if self._is_known(job["id"]):
                raise Refused("duplicate", f"there is a {subject} in this run already")
            for parent in job.get("after", ()):
                if parent not in named and parent not in self._ids:
                    self._check_arrived(parent, f"{subject} comes after another, but ")
            spec = job.copy()
            spec["id"] = job["id"] or next(fresh)
            for field in _TIMES:
                if field in spec:
                    spec[field] += time  # type: ignore[literal-required]
            if reason := self._why_unfit(spec):
                raise Refused("bad_job", f"{subject} cannot run here: {reason}")
            specs.append(spec)
        return specs

    def _why_unfit(self, spec: JobSpec) -> str | None:
        world, probe = self._world, self._probe
        if spec["kind"] not in world.kinds:
            return (
                f"this run takes {' and '.join(world.kinds)} jobs; start one with"
                f" --set workload.kinds={spec['kind']}"
            )
        probe.changes.subscription, probe.now = world.subscription, spec["submit"]
        probe.resized, probe.caller_decides = world.resized, world.caller_decides
        try:
            with users_code("creating it", InputError):
                kind = probe.kinds[spec["kind"]]
                return kind.rejection_reason(kind.create(spec))
        except InputError as error:
            return str(error)

    def _is_known(self, name: str) -> bool:
        return name in self._ids or name in self._own_jobs

    def _check_arrived(self, name: str, context: str = "") -> None:
        """Of a job that did not come by a command."""
        if name not in self._own_jobs:
            raise Refused("unknown_job", f"{context}there is no job {excerpt(name)}")
        if self._own_jobs[name] > self._world.now:
            raise Refused("unknown_job", f"{context}job {excerpt(name)} has not been submitted yet")

    def _cancellable(self, name: str, time: float) -> str:
        commands = self._commands
        if commands.cancels.get(name, inf) > time:
            if name in self._world.jobs or name in commands.expected:
                return name
            if name not in self._ids:
                self._check_arrived(name)
        raise Refused("finished_job", f"job {excerpt(name)} has ended already")

    def _node(self, name: str) -> int:
        nodes = self._world.nodes
        for node in nodes:
            if node.name == name:
                return node.id
        if name.isdecimal() and len(name) < 10 and int(name) < len(nodes):
            return int(name)
        known = f"they go from {nodes[0].name} to {nodes[-1].name}, or from 0 to {len(nodes) - 1}"
        raise Refused("unknown_node", f"there is no node {excerpt(name)}; {known}")
