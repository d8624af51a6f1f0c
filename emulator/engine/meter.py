"""Time-weighted use of the cluster, slot by slot and over the whole run."""

from emulator.cluster.ledger import UNLIMITED
from emulator.cluster.nodes import RESOURCES
from emulator.cluster.shape import UNIT
from emulator.engine.lifecycle import RUNNING, STARTING
from emulator.engine.records import MeterTotals, SlotRecord
from emulator.engine.world import World
from emulator.support.data import Data
from emulator.support.saved import Saved

SAMPLES_PER_SLOT = 8


class Meter:
    saved = Saved(
        slot="slot",
        slot_start="slot_start",
        slot_end="slot_end",
        advanced="advanced",
        _next_sample="_next_sample",
        _sampled="_sampled",
        _task_samples="_task_samples",
        _used="_used",
        _offered="_offered",
        _run_used="_run_used",
        _run_offered="_run_offered",
        _size="_size",
        _sized_at="_sized_at",
        _on_offer="_on_offer",
        _node_seconds="_node_seconds",
        _delay_seconds="_delay_seconds",
        _submitted_before="_submitted_before",
        rebuilt="_world _length _samplers _closers _resources _pools",
    )

    def __init__(self, world: World) -> None:
        self._world = world
        self._length = world.params.clock.slot
        self._samplers = world.hooks("sample")
        self._closers = world.hooks("close_slot")
        # A resource that some node does not limit has no utilisation.
        pools = {r: p for r, p in world.ledger.pools.items() if max(p.capacity) < UNLIMITED}
        self._resources = list(pools)
        self._pools = list(enumerate(pools.values()))
        self.slot = 1
        self.slot_start = 0.0
        self.slot_end = self._length
        self.advanced = False
        """Whether any job has advanced in this slot."""
        self._next_sample = self._length / SAMPLES_PER_SLOT
        self._sampled = 0
        self._task_samples: list[int] = []
        self._used = [0.0] * len(pools)
        self._offered = [0.0] * len(pools)
        self._run_used = [0.0] * len(pools)
        self._run_offered = [0.0] * len(pools)
        self._size, self._sized_at, self._on_offer = 0, 0.0, [0.0] * len(pools)
        self._node_seconds = 0.0
        self._delay_seconds = 0.0
        self._submitted_before = 0

    def pass_time(self, time: float) -> None:
        """Move the world's clock forward, to no later than the slot's end."""
        world = self._world
        elapsed = time - world.now
        for index, pool in self._pools:
            self._used[index] += (pool.used - pool.held) * elapsed
        if world.ledger.size != self._size:
            self._count_capacity()
        if world.census.counts[RUNNING]:
            self.advanced = True
        if starting := world.census.counts[STARTING]:
            self._delay_seconds += starting * elapsed
        while time >= self._next_sample:
            if world.tasks:
                self._task_samples.append(world.tasks)
            for sample in self._samplers:
                sample(self._next_sample)
            self._sampled += 1
            self._next_sample = (
                self.slot - 1 + (self._sampled + 1) / SAMPLES_PER_SLOT
            ) * self._length
        world.now = time

    @property
    def slot_is_blank(self) -> bool:
        world = self._world
        return world.now == self.slot_start and world.submitted == self._submitted_before

    def close_slot(self, wall_decision: float, complete: bool) -> SlotRecord:
        """The slot's figures. The next slot begins."""
        world = self._world
        self._count_capacity()
        submitted = min(world.submitted, world.reported)
        figures: SlotRecord = {
            "timeslot": self.slot,
            "time": world.now,
            "submitted": submitted,
            "arrival": submitted - min(self._submitted_before, world.reported),
            "running": world.placed,
            "backlog": len(world.jobs) - world.placed,
            "utilisation": self._shares(self._used, self._offered),
            "tasks": self._task_samples,
            "delay_seconds": self._delay_seconds,
            "extras": {key: value for close in self._closers for key, value in close().items()},
            "wall_decision": wall_decision,
            "complete": complete,
        }
        if world.gauges:
            figures["gauges"] = dict(world.gauges)
        for index, _ in self._pools:
            self._run_used[index] += self._used[index]
            self._run_offered[index] += self._offered[index]
            self._used[index] = self._offered[index] = 0.0
        self._task_samples, self._sampled, self.advanced = [], 0, False
        self._submitted_before = world.submitted
        self.slot_start = world.now
        self.slot += 1
        self.slot_end = self.slot * self._length
        return figures

    def totals(self) -> MeterTotals:
        """Figures for the slots closed so far."""
        return {
            "utilisation": self._shares(self._run_used, self._run_offered),
            "capacity_seconds": dict(zip(self._resources, self._run_offered, strict=True)),
            "node_seconds": self._node_seconds,
        }

    def _count_capacity(self) -> None:
        """Count what was on offer up to now, and note what is from now on."""
        elapsed = self._world.now - self._sized_at
        for index, pool in self._pools:
            self._offered[index] += self._on_offer[index] * elapsed
            self._on_offer[index] = pool.total / UNIT
        self._node_seconds += self._size * elapsed
        self._size, self._sized_at = self._world.ledger.size, self._world.now

    def _shares(self, used: list[float], offered: list[float]) -> dict[str, float]:
        shares = dict.fromkeys(RESOURCES, 0.0)
        for index, resource in enumerate(self._resources):
            if offered[index]:
                shares[resource] = used[index] / UNIT / offered[index]
        return shares

    def snapshot(self) -> Data:
        return self.saved.export(self)

    def restore(self, state: Data) -> None:
        self.saved.restore(self, state)
