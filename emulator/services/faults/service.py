"""Node failures, drains, slow nodes and job crashes, and the work that they cost."""

import math
from collections import Counter
from collections.abc import Set
from typing import Any, NamedTuple, TypedDict, cast

from emulator.cluster.nodes import DOWN, DRAINING, UP
from emulator.config.schema import Params
from emulator.engine.invariants import require
from emulator.engine.job import Job
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.services.faults.params import FaultParams
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved, pairs

_SEEDED = {
    "fail": ("failure_interval", "repair_time"),
    "drain": ("drain_interval", "drain_time"),
    "slow": ("slow_interval", "slow_time"),
}


class Fault(NamedTuple):
    serial: int
    sort: str
    factor: float
    """On the node's speed."""
    end: float
    awaited: bool = True
    """Whether its repair is a reason not to call the run stalled."""


class ScriptedFault(TypedDict):
    """A `FaultEvent` as plain data. It has a `job` for a crash, and a `node` otherwise."""

    time: float
    type: str
    node: int
    job: str
    duration: float | None
    factor: float


class Losses(TypedDict):
    crashes: int
    lost_time: float
    lost_gpu_seconds: float


class JobSafety(Losses):
    """What a job that has been placed has lost, and its latest checkpoint."""

    serial: int
    """That of the one timer that is still meant to fire for the job."""
    saved: Any
    saved_at: float
    """In seconds of its run time."""


_NO_LOSSES = Losses(crashes=0, lost_time=0, lost_gpu_seconds=0)


def _load_faults(saved: list[tuple[int, list[Any]]]) -> dict[int, list[Fault]]:
    return {node: [Fault(*fault) for fault in faults] for node, faults in saved}


class Faults(Service):
    name = "faults"
    order = 40
    columns = ("crashes", "lost_time", "lost_gpu_seconds")
    saved = Saved(
        faults=Converted("_faults", _load_faults, pairs),
        serial="_serial",
        jobs="_jobs",
        totals=Converted("_totals", Counter, dict),
        scripted="_scripted",
        intervals="_intervals",
        draws="_draws",
        outages_in_standstill="_outages_in_standstill",
        rebuilt="_settings _full_speeds",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._settings = settings = world.params.section(FaultParams)
        for index, event in enumerate(settings.events):
            if event.node is not None and event.node >= len(world.nodes):
                cause = f"there is no node {event.node}; the last is {len(world.nodes) - 1}"
                raise world.params.error(f"faults.events.{index}.node", cause)
        self._full_speeds = [node.speed for node in world.nodes]
        self._faults: dict[int, list[Fault]] = {}
        self._serial = self._outages_in_standstill = 0
        self._jobs: dict[str, JobSafety] = {}
        self._totals: Counter[str] = Counter()
        self._scripted: list[ScriptedFault] = []
        self._intervals: dict[str, float | None] = {}
        self._draws = dict.fromkeys(_SEEDED, 0)
        """Per sort, the serial of the one timer that is still meant to fire."""

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return params.has(FaultParams) or params.workload.open

    def start(self) -> None:
        """Follows the settings from now on, which a branch may have changed."""
        world = self.world
        for sort, (interval, _) in _SEEDED.items():
            if self._intervals.get(sort) != getattr(self._settings, interval):
                self._intervals[sort] = getattr(self._settings, interval)
                self._draw_next(sort)
        events = [cast(ScriptedFault, event.model_dump()) for event in self._settings.events]
        for event in events:
            if event not in self._scripted and event["time"] >= world.now:
                world.call_at(event["time"], self, ["scripted", event], late=True)
        self._scripted = events
        for job in world.jobs.values():
            if job.placement and job.id not in self._jobs:
                self.job_moving(job)

    def timer(self, data: Any) -> None:
        match data:
            case ["seeded", sort, serial] if serial == self._draws[sort]:
                random = self.world.stream(f"faults/{sort}")
                node = random.randrange(self._exposed_nodes())
                lasting = getattr(self._settings, _SEEDED[sort][1]).sampler(random)()
                self._draw_next(sort)
                # A node that is down cannot fail again.
                if self.world.nodes[node].state in (UP, DRAINING):
                    self._begin(
                        node, sort, self._settings.slow_factor, lasting, self._is_awaited(sort)
                    )
            case ["scripted", event] if event in self._scripted:
                self._play(event)
            case ["over", node, serial] if node in self._faults:
                self._set_faults(node, [f for f in self._faults[node] if f.serial != serial])
            case ["job", name, serial, crashes] if self._awaits(name, serial):
                job = self.world.jobs[name]
                if job.placement and crashes:
                    self._crash(job, "crashed")
                elif job.placement:
                    self._save(job)

    def _awaits(self, job: str, serial: int) -> bool:
        return job in self._jobs and self._jobs[job]["serial"] == serial

    def _is_awaited(self, sort: str) -> bool:
        """A large cluster always has a repair due, so only a standstill's first outages count."""
        self._outages_in_standstill += self.world.standstill and sort != "slow"
        return self._outages_in_standstill <= self.world.params.scheduler.stall_slots

    def close_slot(self) -> Fields:
        if not self.world.standstill:
            self._outages_in_standstill = 0
        return {}

    def expecting(self) -> bool:
        now = self.world.now
        return any(
            event["type"] == "repair" and event["time"] >= now for event in self._scripted
        ) or any(
            fault.awaited and fault.sort != "slow" and fault.end < math.inf
            for faults in self._faults.values()
            for fault in faults
        )

    def job_moving(self, job: Job) -> None:
        if job.id not in self._jobs:
            self._jobs[job.id] = {**_NO_LOSSES, "serial": 0, "saved": None, "saved_at": 0.0}
        self._save(job)

    def job_ended(self, job: Job, status: str) -> Fields | None:
        lost: Losses = self._jobs.pop(job.id, _NO_LOSSES)
        values = {
            "crashes": lost["crashes"],
            "lost_time": lost["lost_time"],
            "lost_gpu_seconds": lost["lost_gpu_seconds"],
        }
        if job.order < self.world.reported:
            self._totals.update(
                values | {"held": job.gpu_seconds, "stalled": job.stalled_gpu_seconds}
            )
        return values

    def summary(self) -> Fields:
        totals = self._totals
        kept = totals["held"] - totals["stalled"] - totals["lost_gpu_seconds"]
        return {
            "node_failures": totals["fail"],
            "node_drains": totals["drain"],
            "slow_spells": totals["slow"],
            "crashes": totals["crashes"],
            "lost_time": round(totals["lost_time"], 3),
            "lost_gpu_seconds": round(totals["lost_gpu_seconds"], 3),
            "goodput": round(kept / totals["held"], 6) if totals["held"] else None,
        }

    def _exposed_nodes(self) -> int:
        """How many nodes seeded faults are drawn over. Spare ones count only if they can join."""
        world = self.world
        return (
            len(world.nodes) if world.subscription.resizes or world.resized else world.ledger.size
        )

    def _draw_next(self, sort: str) -> None:
        world = self.world
        self._draws[sort] += 1
        if interval := self._intervals[sort]:
            gap = world.stream(f"faults/{sort}").expovariate(self._exposed_nodes() / interval)
            world.call_at(world.now + gap, self, ["seeded", sort, self._draws[sort]], late=True)

    def command(self, node: int, action: str) -> None:
        """A client's `drain` or `fail`, which lasts until its `repair`."""
        if action == "repair":
            self._set_faults(node, [])
        elif not any(f.sort == action and f.end == math.inf for f in self._faults.get(node, ())):
            self._begin(node, action, 1.0, math.inf)

    def _play(self, event: ScriptedFault) -> None:
        if event["type"] == "crash":
            job = self.world.jobs.get(event["job"])
            if job is not None and job.placement:
                self._crash(job, "crashed")
            else:
                self.world.log(
                    "scripted crash of a job that is not running", "warning", job=event["job"]
                )
        elif event["type"] == "repair":
            self._set_faults(event["node"], [])
        else:
            self._begin(
                event["node"], event["type"], event["factor"], event["duration"] or math.inf
            )

    def _begin(
        self, node: int, sort: str, factor: float, lasting: float, awaited: bool = True
    ) -> None:
        world = self.world
        self._serial += 1
        self._totals[sort] += 1
        if lasting < math.inf:
            world.call_at(world.now + lasting, self, ["over", node, self._serial], late=True)
        factor = factor if sort == "slow" else 1.0
        fault = Fault(self._serial, sort, factor, world.now + lasting, awaited)
        self._set_faults(node, [*self._faults.get(node, ()), fault])

    def _set_faults(self, node: int, faults: list[Fault]) -> None:
        world = self.world
        self._faults[node] = faults
        if not faults:
            del self._faults[node]
        if (health := self._health(node)) != world.nodes[node].health:
            if health == DOWN:
                world.ledger.set_health(node, DOWN)  # so that no kind moves a job back on to it
                for job in world.jobs_on(node):
                    if job.id in world.residents[node] and not job.kind.survives(job, node):
                        self._crash(job, "node down")
            world.set_health(node, health)
        speed = self._full_speeds[node] * min((fault.factor for fault in faults), default=1.0)
        if speed != world.nodes[node].speed:
            world.set_speed(node, speed)

    def _health(self, node: int) -> str:
        sorts = {fault.sort for fault in self._faults.get(node, ())}
        return DOWN if "fail" in sorts else DRAINING if "drain" in sorts else UP

    def _save(self, job: Job) -> None:
        """Checkpoint a job, and set the timer for its next checkpoint or crash."""
        world, settings, record = self.world, self._settings, self._jobs[job.id]
        self._serial += 1
        record["serial"], record["saved_at"] = self._serial, self._run_time(job)
        record["saved"] = job.kind.checkpoint(job)
        # The time to a crash is exponential, so drawing it afresh at each checkpoint is unbiased.
        crash = math.inf
        if settings.crash_interval:
            crash = world.stream("faults/crash").expovariate(1 / settings.crash_interval)
        wait = min(crash, settings.checkpoint_interval)
        world.call_at(
            world.now + wait, self, ["job", job.id, self._serial, wait == crash], late=True
        )

    def _crash(self, job: Job, cause: str) -> None:
        record = self._jobs[job.id]
        saved, lost = record["saved"], self._run_time(job) - record["saved_at"]
        record["crashes"] += 1
        record["lost_time"] += lost
        record["lost_gpu_seconds"] += lost * job.gpus
        self.world.move(job, (), cause)
        job.kind.roll_back(job, saved)

    def _run_time(self, job: Job) -> float:
        return job.run_time + (self.world.now - job.since if job.rate else 0.0)

    def restore(self, state: Data) -> None:
        super().restore(state)
        for node in self._faults:
            if not self.world.nodes[node].member:  # version 0.1 kept no health for such a node
                self.world.ledger.set_health(node, self._health(node))
        self.start()

    def validate(self) -> None:
        for node in self.world.nodes:
            due = self._health(node.id)
            require(
                node.health == due, f"node {node.id} is {node.health}; its faults make it {due}"
            )
        require(
            self._jobs.keys() <= self.world.jobs.keys(), "a job that has ended has a checkpoint"
        )
