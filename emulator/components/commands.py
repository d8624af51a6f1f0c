"""The commands that a run has acknowledged, and what they do to the world when their time comes."""

from heapq import heappop, heappush
from math import inf

from emulator.cluster.nodes import DOWN, DRAINING, UP
from emulator.engine.lifecycle import CANCELLED
from emulator.engine.records import Command, CommandRecord
from emulator.engine.world import World
from emulator.hub.requests import CANCEL, CLOSE, DRAIN, FAIL, NODE, REPAIR, SUBMIT
from emulator.protocol import JobSpec
from emulator.services.cutoffs import BY_OWNER
from emulator.services.faults.service import Faults
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved, Stateful, pairs

_HEALTH = {DRAIN: DRAINING, FAIL: DOWN, REPAIR: UP}


def _tuples(rows: list[list[object]]) -> list[tuple[object, ...]]:
    return list(map(tuple, rows))


class Commands(Stateful):
    """A *batch* of commands takes effect together, after all else that happens at its time.

    Only taking effect touches the world. So a replay may schedule a whole journal beforehand.
    """

    saved = Saved(
        open="open",
        closed="closed",
        dropped="dropped",
        expected="expected",
        cancels="cancels",
        backlog="backlog",
        batches=Converted("_batches", dict, pairs),
        due=Converted("_due", _tuples),
        arrivals=Converted("_arrivals", _tuples),
        serial="_serial",
        rebuilt="_world",
    )

    def __init__(self, world: World) -> None:
        self._world = world
        self.open = world.params.workload.open
        """Whether a job may still come by a command."""
        self.closed = False
        """Whether `close` has taken effect, which stops the workload's own arrivals too."""
        self.dropped = 0
        """How many of the workload's jobs that kept from arriving."""
        self.expected: dict[str, JobSpec] = {}
        """The submitted jobs that have yet to arrive."""
        self.cancels: dict[str, float] = {}
        """The jobs that are about to be cancelled, and when."""
        self.backlog = 0
        """How many commands have yet to take effect."""
        self._batches: dict[int, list[Command]] = {}
        self._due: list[tuple[float, int]] = []
        self._arrivals: list[tuple[float, int, str]] = []
        self._serial = 0
        if self.open:
            # The world closes with the last job that it reports on, so it awaits one more.
            world.reported, world.closed = world.reported + 1, False

    @property
    def next_batch(self) -> float:
        return self._due[0][0] if self._due else inf

    @property
    def next_arrival(self) -> float:
        return self._arrivals[0][0] if self._arrivals else inf

    @property
    def not_submitted(self) -> int:
        world = self._world
        coming = sum(name in self.expected for _, _, name in self._arrivals)
        return max(0, world.reported - self.open - world.submitted) + self.dropped + coming

    def is_pending(self, batch: int) -> bool:
        return batch in self._batches

    def schedule(self, record: CommandRecord) -> None:
        if record.batch not in self._batches:
            self._batches[record.batch] = []
            heappush(self._due, (record.time, record.batch))
        for command in record.commands:
            self._batches[record.batch].append(command)
            self.backlog += 1
            self.expected.update((spec["id"], spec) for spec in command.get("specs", ()))
            for name in command["ids"] if command["type"] == CANCEL else ():
                self.cancels[name] = min(record.time, self.cancels.get(name, inf))

    def take_batch(self) -> None:
        """The next batch takes effect now. Its jobs are left for `admit`."""
        for command in self._batches.pop(heappop(self._due)[1]):
            self.backlog -= 1
            if command["type"] == SUBMIT:
                for spec in command["specs"]:
                    self._serial += 1
                    heappush(self._arrivals, (spec["submit"], self._serial, spec["id"]))
            elif command["type"] == CANCEL:
                self._cancel(command["ids"])
            elif command["type"] == NODE:
                self._set_node(command["node"], command["action"])
            elif command["type"] == CLOSE:
                self._close()

    def admit(self) -> None:
        """Submit the jobs that are due."""
        world, arrivals = self._world, self._arrivals
        while arrivals and (arrivals[0][0] <= world.now or arrivals[0][2] not in self.expected):
            self._submit(heappop(arrivals)[2])
        if self.open and self.closed and not arrivals:
            self.open, world.reported = False, world.reported - 1

    def _submit(self, name: str) -> None:
        world = self._world
        if spec := self.expected.pop(name, None):
            world.reported += 1
            world.submit({**spec, "submit": world.now})

    def _cancel(self, names: list[str]) -> None:
        world = self._world
        self.admit()
        for name in names:
            self.cancels.pop(name, None)
            self._submit(name)  # one that is due later still gets its row
            if job := world.jobs.get(name):
                world.stop(job, CANCELLED, BY_OWNER)

    def _set_node(self, node: int, action: str) -> None:
        world = self._world
        world.log("node command", node=node, action=action)
        if isinstance(faults := world.services.get(Faults.name), Faults):
            faults.command(node, action)
        elif world.nodes[node].health not in (_HEALTH[action], DOWN if action == DRAIN else None):
            world.set_health(node, _HEALTH[action])

    def _close(self) -> None:
        world = self._world
        world.log("run closed")
        # Jobs beyond `reported` only load the cluster, and were never counted.
        dropped = max(0, world.reported - self.open - world.submitted)
        self.closed, self.dropped = True, self.dropped + dropped
        world.reported -= dropped

    def snapshot(self) -> Data:
        changed = self.closed or self._serial
        return {**super().snapshot(), "reported": self._world.reported if changed else None}

    def restore(self, state: Data) -> None:
        """Comes before the world is restored, which counts its jobs by `reported`."""
        super().restore(state)
        if state["reported"] is not None:
            self._world.reported = state["reported"]
