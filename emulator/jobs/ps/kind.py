"""The `ps` kind: true progress, and the noisy measurements that a scheduler gets of it."""

import math
from typing import Any

from emulator.cluster.shape import Placement, Shape, role
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.world import World
from emulator.jobs.ps.fields import (
    Convergence,
    PsDeclared,
    PsEntry,
    PsObserved,
    PsSpec,
    PsTruth,
)
from emulator.jobs.ps.job import PsJob
from emulator.jobs.ps.losses import LossCurve
from emulator.jobs.ps.params import PsParams
from emulator.jobs.ps.speeds import Speeds
from emulator.jobs.ps.stats import SlotStats
from emulator.protocol import Fields
from emulator.support.data import Data
from emulator.support.errors import excerpt
from emulator.support.saved import Nested, Saved
from emulator.support.streams import stream

_LOSS_SPREAD = 0.3
"""How much the pace of convergence differs among jobs of one model, as a log-normal's σ."""


class ParameterServer(Kind[PsJob]):
    """Its spec is a `PsSpec`.

    Exact progress would give the speed away, so the scheduler is told the epochs that the
    measured speeds add up to.
    """

    name = "ps"
    entry_keys = frozenset({"probe"})
    columns = ("model", "epochs", "probe_time")
    saved = Saved(
        stats=Nested("_stats"),
        standstills="_standstills",
        rebuilt="_settings _speeds _shapes _jobs _known_shares",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._settings = settings = world.params.section(PsParams)
        self._speeds = Speeds(world.params)
        self._shapes: dict[str, Shape] = {}
        self._jobs: dict[str, PsJob] = {}
        self._stats = SlotStats(world, self._jobs.values(), settings.window)
        self._standstills: list[str] = []
        self._known_shares: dict[tuple[str, str, int, int], list[float]] = {}

    def create(self, spec: PsSpec) -> PsJob:
        settings, model = self._settings, self._speeds.models[spec["model"]]
        if spec["model"] not in self._shapes:
            demands = {"worker": model.worker, "ps": model.ps}
            roles = {name: role(each, 1, 0, settings.max_tasks) for name, each in demands.items()}
            self._shapes[spec["model"]] = self.world.shape(roles)
        job = PsJob(spec, self, self._shapes[spec["model"]], spec.get("epochs", 0))
        random = stream(self.world.params.seed, f"ps/job/{job.id}")
        if job.work:
            job.work *= 1 + settings.epoch_error * random.uniform(-1, 1)
            return job
        pace = random.lognormvariate(0, _LOSS_SPREAD)
        curve = LossCurve(model.loss.a * pace, model.loss.b, model.loss.c)
        job.work = last = curve.converges_at(
            settings.convergence_window, settings.convergence_threshold, settings.max_epochs
        )
        job.losses = [
            curve.at(epoch) * random.gauss(1, settings.loss_noise) for epoch in range(1, last + 1)
        ]
        return job

    def job_submitted(self, job: Job) -> None:
        if isinstance(job, PsJob):
            self._jobs[job.id] = job
            self._stats.arrived()
            self._vary(job)

    def stopping(self, job: PsJob) -> None:
        del self._jobs[job.id]
        self._stats.usage_changed()

    def job_ended(self, job: Job, status: str) -> Fields | None:
        if not isinstance(job, PsJob):
            return None
        if status == COMPLETED:
            del self._jobs[job.id]
            self._stats.finished(job)
        epochs = job.work if status == COMPLETED else job.done
        return {"model": job.model, "epochs": epochs, "probe_time": job.probed(self.world.now)}

    # What the scheduler sees.

    def declare(self, job: PsJob) -> PsDeclared:
        settings = self._settings
        convergence: Convergence = {
            "window": settings.convergence_window,
            "threshold": settings.convergence_threshold,
            "max_epochs": settings.max_epochs,
        }
        return {
            "model": job.model,
            "mode": job.mode,
            "epochs": job.spec.get("epochs"),
            "convergence": None if job.losses is None else convergence,
            "measure_time": settings.measure_time,
        }

    def observe(self, job: PsJob) -> PsObserved:
        speed, at = job.measured or (None, None)
        advance = speed if speed and job.rate else 0.0
        observed: PsObserved = {
            "progress": [job.reported[0], job.since if at is None else at, advance],
            "speed": speed,
            "measured_at": at,
            "probe": job.probe_since is not None,
            "started": job.started is not None,
        }
        if job.losses is not None:
            observed["losses"] = job.losses[: int(job.done_at(self.world.now))]
        return observed

    def truth(self, job: PsJob) -> PsTruth:
        return {"epochs": job.work, **self._speeds.describe(job.model, job.mode)}

    def _measure(self, job: PsJob) -> None:
        error = self._report_progress(job)
        job.measured, job.measure_at = [job.speed * error, self.world.now], None
        self.world.touch(job)

    def _report_progress(self, job: PsJob) -> float:
        """Count the epochs since the last measurement with a new error, and return that."""
        noise, done = self._settings.noise, job.done_at(self.world.now)
        error = max(0.0, self.world.stream("ps/noise").gauss(1, noise)) if noise else 1.0
        told, true = job.reported
        job.reported = [told + (done - true) * error if noise else done, done]
        return error

    # What the scheduler decides.

    def refusal_reason(
        self, job: PsJob, placement: Placement, entry: PsEntry
    ) -> tuple[str, str] | None:
        if not isinstance(entry.get("probe", False), bool):
            return "bad_probe", f"probe should be true or false, not {excerpt(entry['probe'])}"
        return None

    def configure(self, job: PsJob, entry: PsEntry) -> None:
        if [*map(tuple, entry["placement"])] != [*job.placement]:
            job.probe_asked = entry["probe"]
        elif job.placement and entry["probe"] != (job.probe_since is not None):
            self._report_progress(job)
            job.measured = job.measured and [job.measured[0], self.world.now]
            self._set_probing(job, entry["probe"])
            if not job.delayed:
                self._set_rate(job)
            self.world.touch(job)

    def _set_probing(self, job: PsJob, probing: bool) -> None:
        job.probe_time = job.probed(self.world.now)
        job.probe_since = self.world.now if probing else None

    # How work advances.

    def moved(self, job: PsJob, previous: Placement) -> float:
        if job.done != job.reported[1]:
            self._report_progress(job)
        self._set_probing(job, job.probe_asked and bool(job.placement))
        job.probe_asked = False
        job.measured = job.measure_at = job.cores = None
        self._stats.usage_changed()
        return super().moved(job, previous)

    def run(self, job: PsJob) -> None:
        placement = job.placement
        ps = sum([count for _, name, count in placement if name == "ps"])
        workers = job.tasks - ps
        job.size, job.speed, job.cores = [ps, workers], 0.0, None
        if ps and workers:
            speed = self._speeds.of(job.model, job.mode, placement, ps, workers)
            job.speed = speed * job.variation * self._node_speed(job)
            job.cores = self._core_shares(job)
            if job.measured is None and job.measure_at is None:
                job.measure_at = self.world.now + self._settings.measure_time
            if not speed:
                self._note_standstill(job)
        self._stats.usage_changed()
        self._set_rate(job)

    def _set_rate(self, job: PsJob) -> None:
        job.accrue(self.world.now)
        rate = job.speed if job.probe_since is None else 0.0
        end = self.world.now + (job.work - job.done) / rate if rate else math.inf
        if job.measure_at is not None and end <= job.measure_at:
            job.measure_at = None
        self.world.set_rate(job, rate, end if job.measure_at is None else job.measure_at)

    def reached(self, job: PsJob) -> None:
        if job.measure_at is None:
            self.world.end(job, COMPLETED)
        else:
            self._measure(job)
            self._set_rate(job)

    def _node_speed(self, job: PsJob) -> float:
        """Synchronous workers wait for the slowest node; others each go at their own pace."""
        world = self.world
        if job.mode == "sync" or world.uniform_speed:
            return world.speed(job.placement)
        on_nodes = [(node, count) for node, name, count in job.placement if name == "worker"]
        return sum(world.nodes[node].speed * count for node, count in on_nodes) / job.size[1]

    def _core_shares(self, job: PsJob) -> list[float]:
        key = (job.model, job.mode, job.size[0], job.size[1])
        if (shares := self._known_shares.get(key)) is None:
            reserved = (job.shape.roles["ps"].cpu, job.shape.roles["worker"].cpu)
            pairs = zip(self._speeds.cores(*key), reserved, strict=True)
            shares = self._known_shares[key] = [used / cpu if cpu else 0.0 for used, cpu in pairs]
        return shares

    def _note_standstill(self, job: PsJob) -> None:
        ps, workers = job.size
        if (key := f"{job.model}/{ps}/{workers}") not in self._standstills:
            self._standstills.append(key)
            where = {"job": job.id, "model": job.model, "ps": ps, "workers": workers}
            self.world.log("the profile has no positive speed here", "warning", **where)

    def _vary(self, job: PsJob) -> None:
        if error := self._settings.speed_error:
            job.variation = 1 + error * self.world.stream("ps/speed").uniform(-1, 1)

    # Faults.

    def survives(self, job: PsJob, node: int) -> bool:
        """An asynchronous job can lose some of its workers, but no parameters."""
        left = tuple(entry for entry in job.placement if entry[0] != node)
        lost = {name for on, name, _ in job.placement if on == node}
        if job.mode == "sync" or "ps" in lost or all(name == "ps" for _, name, _ in left):
            return False
        self._report_progress(job)
        job.measured = job.measure_at = None
        self.world.move(job, left, "node down", restart=False)
        if not job.delayed:
            self.run(job)
        return True

    def roll_back(self, job: PsJob, checkpoint: Any) -> None:
        told, true = job.reported
        job.reported = [checkpoint * (told / true) if true else checkpoint, checkpoint]
        job.done = checkpoint

    # Slots.

    def after_instant(self) -> None:
        self._stats.note_allocation()

    def sample(self, time: float) -> None:
        self._stats.sample()

    def close_slot(self) -> Fields:
        settings = self._settings
        unsteady = settings.noise or settings.speed_error or not self.world.uniform_speed
        for job in self._jobs.values():
            # Measure again only if the result can differ, since each measurement is sent.
            if job.measured and (unsteady or job.losses):
                self._measure(job)
            elif job.measure_at is not None and job.rate:
                self._report_progress(job)
                self.world.touch(job)
            if settings.speed_error:
                self._vary(job)
                if job.placement and not job.delayed:
                    self.run(job)
        return self._stats.close()

    def summary(self) -> Fields:
        return self._stats.summary()

    def restore(self, state: Data) -> None:
        super().restore(state)
        self._jobs.update({i: job for i, job in self.world.jobs.items() if isinstance(job, PsJob)})
