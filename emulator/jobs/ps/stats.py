"""What parameter-server jobs add to `exp-stats.txt`: Optimus's samples, and DL2's `jobstats`."""

from collections.abc import Collection
from typing import TypedDict

from emulator.engine.world import World
from emulator.jobs.ps.job import PsJob
from emulator.protocol import Fields
from emulator.support.saved import Saved, Stateful


class OpenSlot(TypedDict):
    start: float
    arrival: int
    reward: float
    cpu: float
    gpu: float
    duration: list[float]
    ps: list[float]
    worker: list[float]


class SlotStats(Stateful):
    saved = Saved(
        slot="slot",
        total="total",
        completed="completed",
        slots="slots",
        rewards="rewards",
        probe_time="probe_time",
        rebuilt="_world _jobs _window _usage",
    )

    def __init__(self, world: World, jobs: Collection[PsJob], window: int) -> None:
        self._world, self._jobs, self._window = world, jobs, window
        self._usage: tuple[float, ...] | None = None
        self.total = self.completed = self.slots = 0
        self.rewards = 0.0
        self.probe_time = 0.0
        """Of the jobs that have ended."""
        self.slot = self._new_slot()

    def _new_slot(self) -> OpenSlot:
        return OpenSlot(
            start=self._world.now,
            arrival=0,
            reward=0.0,
            cpu=0,
            gpu=0,
            duration=[],
            ps=[],
            worker=[],
        )

    def arrived(self) -> None:
        self.total += 1
        self.slot["arrival"] += 1

    def finished(self, job: PsJob) -> None:
        world = self._world
        self.completed += 1
        self.probe_time += job.probe_time
        self.slot["duration"].append((world.now - job.submitted) / world.params.clock.slot)
        self.slot["reward"] += _gain(job, job.work)
        self._usage = None

    def usage_changed(self) -> None:
        self._usage = None

    def note_allocation(self) -> None:
        """Keep the most that the slot allocates. What its first decision replaces is not its."""
        world, slot = self._world, self.slot
        for resource in ("cpu", "gpu"):
            pool = world.ledger.pools.get(resource)
            share = pool.used / pool.total if pool and pool.total else 0.0
            if share > slot[resource] or world.now == slot["start"]:
                slot[resource] = share

    def sample(self) -> None:
        if self._usage is None:
            running = [job.cores for job in self._jobs if job.cores]
            self._usage = tuple(sum(role) / len(running) for role in zip(*running, strict=True))
        if self._usage:
            self.slot["ps"].append(self._usage[0])
            self.slot["worker"].append(self._usage[1])

    def close(self) -> Fields:
        now, slot, self.slot = self._world.now, self.slot, self._new_slot()
        reward, probe_time, finished = slot["reward"], self.probe_time, len(slot["duration"])
        running = finished
        for job in self._jobs:
            reward += _gain(job, job.done_at(now))
            probe_time += job.probed(now)
            running += bool(job.placement)
        self.slots += 1
        self.rewards += reward
        return {
            "ps_cpu_usage": slot["ps"],
            "worker_cpu_usage": slot["worker"],
            "testing_overhead": probe_time,
            "reward": round(reward, 9),
            "jobstats": {
                "arrival": slot["arrival"],
                "total": self.total,
                "backlog": max(0, len(self._jobs) + finished - self._window),
                "running": running,
                "ts_completed": finished,
                "tot_completed": self.completed,
                "uncompleted": len(self._jobs),
                "cpu_util": round(slot["cpu"], 6),
                "gpu_util": round(slot["gpu"], 6),
                "duration": [round(slots, 6) for slots in slot["duration"]],
            },
        }

    def summary(self) -> Fields:
        probing = sum(job.probed(self._world.now) for job in self._jobs)
        return {
            "avg_reward": round(self.rewards / max(1, self.slots), 6),
            "testing_overhead": round(self.probe_time + probing, 3),
        }


def _gain(job: PsJob, done: float) -> float:
    """The share of its declared epochs gained since last asked; negative after a roll-back."""
    gained, job.counted = done - job.counted, done
    return float(gained / (job.spec.get("epochs") or job.work))
