"""The model in which nodes straggle for periods, and their tasks share what capacity is left."""

import math
from heapq import heappush, heapreplace

from emulator.cluster.ledger import UNLIMITED
from emulator.cluster.shape import UNIT
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.jobs.redundant.job import RedundantJob, StragglerModel, reserved_fraction
from emulator.jobs.redundant.params import StragglerParams
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved

TOLERANCE = 0.01
"""Core-seconds within which a task is finished, and below which spare capacity is left unused."""

Task = list[float]
"""In core-seconds: the work not yet demanded, the backlog, and the demand of one tick."""


class NodePeriods(StragglerModel):
    """At each tick every task demands what it has reserved, and each node supplies what it can."""

    saved = Saved(
        ticking="_ticking",
        changes=Converted("_changes", lambda changes: list(map(tuple, changes))),
        by_hand="_factors _running",
        rebuilt="_world _settings _kind _chance _straggling_time _normal_time _factor",
    )

    def __init__(self, world: World, settings: StragglerParams, kind: Service) -> None:
        """The `kind` passes its timer on to `tick`."""
        self._world, self._settings, self._kind = world, settings, kind
        random = world.stream("stragglers/nodes")
        self._chance = random.random
        self._straggling_time = settings.straggling_time.sampler(random)
        self._normal_time = settings.normal_time.sampler(random)
        self._factor = settings.capacity_factor.sampler(random)
        self._factors = [1.0] * len(world.nodes)
        self._changes = [(0.0, node.id, True) for node in world.nodes]
        """A heap of each node's next change: when, and whether a straggling period begins."""
        self._running: dict[str, RedundantJob] = {}
        self._ticking = False

    def launch(self, job: RedundantJob) -> float:
        cpus, tick = job.task_cpus, self._settings.tick
        left = (job.saved or [])[: len(job.placement)]
        left += [job.work] * (len(job.placement) - len(left))
        job.states = [[seconds * cpus, 0.0, cpus * tick] for seconds in left]
        self._running[job.id] = job
        if not self._ticking:
            self._await_tick()
        return math.inf

    def next_end(self, job: RedundantJob) -> float:
        return math.inf

    def work_left(self, job: RedundantJob, nodes: list[int]) -> list[float]:
        return [(ahead + backlog) / job.task_cpus for ahead, backlog, _ in job.states]

    def tick(self) -> list[tuple[RedundantJob, list[int]]]:
        """Share out capacity. Returns the jobs with tasks that ended, and those tasks' indexes."""
        self._follow_periods()
        self._running = {name: job for name, job in self._running.items() if job.states}
        on_node: dict[int, list[Task]] = {}
        for job in self._running.values():
            for (node, _, _), task in zip(job.placement, job.states, strict=True):
                on_node.setdefault(node, []).append(task)
        for node, tasks in on_node.items():
            reserved = sum([task[2] for task in tasks])
            share_out(tasks, self._capacity(node, reserved), reserved)
        self._ticking = False
        if on_node:
            self._await_tick()
        ended = []
        for job in self._running.values():
            if done := [i for i, task in enumerate(job.states) if task[0] + task[1] <= TOLERANCE]:
                ended.append((job, done))
        return sorted(ended, key=lambda entry: entry[0].order)

    def _await_tick(self) -> None:
        tick, self._ticking = self._settings.tick, True
        following = math.floor(self._world.now / tick + 1e-6) + 1
        self._world.call_at(following * tick, self._kind, None)

    def _capacity(self, node: int, reserved: float) -> float:
        """What a node supplies in a tick: not what other kinds of job have reserved on it."""
        world = self._world
        pool, whole = world.ledger.pools.get("cpu"), reserved
        if pool is not None and pool.capacity[node] < UNLIMITED:
            whole += pool.free[node] / UNIT * self._settings.tick
        return whole * self._factors[node] * world.nodes[node].speed

    def _follow_periods(self) -> None:
        # Periods are drawn in order of time from one stream, so every policy meets the same ones.
        world, settings, changes = self._world, self._settings, self._changes
        while changes[0][0] <= world.now:
            time, node, straggling = changes[0]
            factor = 1.0
            if straggling and self._chance() < settings.probability:
                crowding = 1 + settings.load_penalty * reserved_fraction(world.ledger, node)
                factor = self._factor() / crowding
            self._factors[node] = factor
            length = self._straggling_time() if straggling else self._normal_time()
            heapreplace(changes, (time + length, node, not straggling))

    def snapshot(self) -> Data:
        return {**super().snapshot(), "factors": self._factors, "running": list(self._running)}

    def restore(self, state: Data) -> None:
        super().restore(state)
        known = len(state["factors"])
        self._factors[:known] = state["factors"]
        # A branch may have added nodes, whose first period begins now.
        for added in range(known, len(self._factors)):
            heappush(self._changes, (self._world.now, added, True))
        jobs = (self._world.jobs.get(name) for name in state["running"])
        self._running = {job.id: job for job in jobs if isinstance(job, RedundantJob)}


def share_out(tasks: list[Task], capacity: float, reserved: float) -> None:
    """One tick on one node.

    Each task gets up to its demand, scaled down if the node has too little. What is spare goes in
    equal parts to the tasks that are behind.
    """
    scale = min(1.0, capacity / reserved)
    behind = []
    for task in tasks:
        ahead, backlog, demand = task
        demanded = demand if demand < ahead else ahead
        backlog += demanded
        supplied = min(backlog, demand * scale)
        capacity -= supplied
        task[0], task[1] = ahead - demanded, backlog - supplied
        if task[1] > 0:
            behind.append(task)
    if capacity > TOLERANCE and behind:
        # The smallest backlogs first, so that what they leave goes to the others.
        behind.sort(key=lambda task: task[1])
        for served, task in enumerate(behind):
            supplied = min(task[1], capacity / (len(behind) - served))
            task[1] -= supplied
            capacity -= supplied
