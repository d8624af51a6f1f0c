"""The elastic kind: from a placement and a batch size to a rate of progress."""

from typing import Any

from emulator.cluster.shape import Placement, Shape, role
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.world import World
from emulator.jobs.elastic.application import gain
from emulator.jobs.elastic.batches import AUTO
from emulator.jobs.elastic.fields import (
    ElasticDeclared,
    ElasticEntry,
    ElasticObserved,
    ElasticSpec,
    ElasticTruth,
)
from emulator.jobs.elastic.gpu_types import GpuTypes
from emulator.jobs.elastic.job import ElasticJob, node_counts
from emulator.jobs.elastic.library import Library
from emulator.jobs.elastic.params import TrainingParams
from emulator.jobs.elastic.truths import Truths
from emulator.protocol import Fields
from emulator.support.data import Data
from emulator.support.errors import excerpt
from emulator.support.saved import Saved


class Elastic(Kind[ElasticJob]):
    """Its spec is an `ElasticSpec`.

    What a segment measures is known once it ends, or at the end of the slot. A job whose batch
    is `"auto"` then chooses it again.
    """

    name = "elastic"
    columns = ("application", "epochs_done", "batch_size")
    entry_keys = frozenset({"batch_size"})
    saved = Saved(
        extrapolated="_extrapolated",
        by_hand="_unread",
        rebuilt="settings library _types _shapes _truths",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.settings = world.params.section(TrainingParams)
        self.library = Library(world.params)
        node_gpus = [int(node.capacity.get("gpu", 0)) for node in world.nodes]
        if not any(node_gpus):
            raise world.params.error("cluster.gpu", "should be above 0: elastic jobs need GPUs")
        self._types = GpuTypes(world)
        self._truths = Truths(self._types, max(node_gpus))
        self._shapes: dict[tuple[int, int, bool], Shape] = {}
        self._unread: dict[str, ElasticJob] = {}
        """The jobs that have begun a segment in this slot."""
        self._extrapolated: list[str] = []

    def create(self, spec: ElasticSpec) -> ElasticJob:
        application = self.library.get(spec["application"])
        key = spec["gpus"], max(spec["gpus"], application.limits.max_batch), application.profiled
        if key not in self._shapes:
            roles = {"worker": role({"gpu": 1}, key[0], 1, key[1])}
            self._shapes[key] = self.world.shape(roles, self._types.constraints(application))
        return ElasticJob(spec, self, self._shapes[key], application)

    # What the scheduler sees.

    def declare(self, job: ElasticJob) -> ElasticDeclared:
        declared: ElasticDeclared = {
            "application": job.application.name,
            "batch_size": job.spec["batch_size"],
            "epochs": len(job.application.epoch_ends),
            "limits": job.application.limits._asdict(),
        }
        if "row" in job.spec:
            declared["row"] = job.spec["row"]
        if self.settings.fast_rescale:
            declared["fast_restart"] = self._fast_restart(job)
        if self.settings.free_moves:
            declared["free_moves"] = True
        if job.application.restart_penalty is not None:
            declared["restart_penalty"] = job.application.restart_penalty
        if self.library.by_type:
            declared["by_gpu_type"] = {
                name: {
                    "max_local_batch": profile.limits.max_local_batch,
                    "one_gpu_speed": profile.one_gpu_speed(),
                    "measured_nodes": profile.measured_nodes,
                }
                for name, profile in job.application.by_type.items()
            }
        if "category" in job.spec:
            declared["category"] = job.spec["category"]
            if job.spec["category"] == "rigid":
                declared["rates"] = self._truths.rates(job)
        return declared

    def observe(self, job: ElasticJob) -> ElasticObserved:
        tuned = job.step_types if job.batch_size == AUTO else ()
        observed: ElasticObserved = {
            "progress": [job.done, job.since, job.rate],
            "epoch": job.epoch,
            "epoch_start": job.epoch_start,
            "batch_size": job.batch_size,
            "local_batch": job.local_batch,
            "passes": job.passes,
            "steps": job.steps,
            "gradients": job.gradients,
            "fit": job.fit("") if tuned and not self.library.by_type else None,
        }
        if self.library.by_type:
            observed["step_types"] = job.step_types
            observed["fits"] = {name: job.fit(name) for name in dict.fromkeys(tuned)}
        if self.settings.free_moves:
            observed["ready_at"] = job.ready_at
        return observed

    def truth(self, job: ElasticJob) -> ElasticTruth:
        return self._truths.of(job)

    # For other kinds and services: it is a `KnowsGoodput` and a `KnowsTimeAlone`.

    def goodput(self, job: ElasticJob, nodes: int, gpus: int) -> float | None:
        """The job's fitted goodput at its best batch, or None until it has measured a step."""
        model = job.model()
        return None if model is None else model.goodput(nodes, gpus)

    def speedup(self, job: ElasticJob, nodes: int, gpus: int, baseline: int = 1) -> float:
        """Fitted goodput over that of `baseline` GPUs on one node; linear until measured."""
        model = job.model()
        return gpus / baseline if model is None else model.speedup(nodes, gpus, baseline)

    def time_alone(self, job: ElasticJob, share: float) -> float:
        """Its best completion time at its declared batch, with `share` GPUs to itself."""
        run_time = self._truths.shortest_run(job, max(1, int(share + 1e-9)))
        return self._full_restart(job, self.world.start_delay) + run_time / min(share, 1)

    # What the scheduler decides.

    def refusal_reason(
        self, job: ElasticJob, placement: Placement, entry: ElasticEntry
    ) -> tuple[str, str] | None:
        batch = entry.get("batch_size", AUTO)
        if batch == AUTO:
            return None
        if isinstance(batch, bool) or not isinstance(batch, int | float) or batch % 1:
            cause = f'batch_size should be a whole number or "auto", not {excerpt(batch)}'
            return "bad_batch_size", cause
        outside = job.application.limits.why_not(int(batch))
        return ("bad_batch_size", outside) if outside else None

    def configure(self, job: ElasticJob, entry: ElasticEntry) -> None:
        batch = AUTO if entry["batch_size"] == AUTO else int(entry["batch_size"])
        if batch != job.batch_size:
            job.batch_size = batch
            self.world.touch(job)
            if job.rate:
                self.run(job)

    def equivalent(self, placement: Placement, other: Placement) -> bool:
        return not self.settings.ordered_placements and node_counts(placement) == node_counts(other)

    # Delays.

    def restart_delay(self, job: ElasticJob) -> float:
        return self._full_restart(job, self.world.restart_delay)

    def moved(self, job: ElasticJob, previous: Placement) -> float:
        self._read(job)
        job.reading = None
        job.done = max(job.done, job.epoch_start)  # an epoch's end may have been rounded up
        before = job.counts, job.gpu_type
        typed = job.placement and self.library.by_type
        gpu_type = self._types.slowest(job) if typed else job.gpu_type
        job.move_to(tuple(node_counts(job.placement).values()), gpu_type)
        job.slowed = False
        if self.settings.free_moves and previous and before == (job.counts, gpu_type):
            job.restarts -= 1  # the world has counted it as one
            return max(0.0, job.ready_at - self.world.now)
        delay = self._delay(job, previous)
        job.ready_at = self.world.now + delay
        return delay

    def _delay(self, job: ElasticJob, previous: Placement) -> float:
        if not job.restarts:
            return self._full_restart(job, self.world.start_delay)
        full, before, after = self.restart_delay(job), sum(n for _, _, n in previous), job.tasks
        if not self.settings.fast_rescale or before in (0, after) or not after:
            return full
        # DeepBoot (Chen et al., TPDS 2023): only the share of GPUs that is new starts in full.
        fast = self._fast_restart(job)
        return fast + (full - fast) * max(0, after - before) // after

    def _full_restart(self, job: ElasticJob, of_cluster: float) -> float:
        own = job.application.full_restart
        return of_cluster if own is None or self.settings.restart_delays == "cluster" else own

    def _fast_restart(self, job: ElasticJob) -> float:
        own, full = job.application.fast_restart, self.restart_delay(job)
        return full if own is None else min(own, full)

    # How work advances.

    def run(self, job: ElasticJob) -> None:
        self._read(job)
        job.choose_batch()
        self._go_on(job)

    def bandwidth_changed(self, job: ElasticJob) -> None:
        self._read(job)
        self._go_on(job)

    def reached(self, job: ElasticJob) -> None:
        end, ends = self.world.now, job.application.epoch_ends
        if unit := self.settings.epoch_rounding:
            end = job.segment_start + round((job.epoch_due - job.segment_start) / unit) * unit
        job.record_reading()
        job.epoch += 1
        if job.epoch == len(ends):
            self.world.end(job, COMPLETED, at=end)
            return
        if job.batch_size == AUTO:
            job.choose_batch()
        self._begin_segment(job, end, ends[job.epoch - 1])

    def close_slot(self) -> Fields:
        unread, self._unread = self._unread, {}
        for job in unread.values():
            if job.rate and job.segment_start >= self.world.now:
                self._unread[job.id] = job
            elif job.rate and self._read(job) and job.batch_size == AUTO and job.choose_batch():
                self._go_on(job)
        return {}

    def residents_changed(self, nodes: list[int]) -> None:
        if not self.settings.interference:
            return
        for node in nodes:
            for job in self.world.jobs_on(node):
                if isinstance(job, ElasticJob) and job.rate and job.slowed != self._crowded(job):
                    self._read(job)
                    self._go_on(job)

    def _crowded(self, job: ElasticJob) -> bool:
        """Whether it is distributed, and shares a node with another such job of any kind."""
        return len(job.counts) > 1 and any(
            other is not job and any(on != node for on, _, _ in other.placement)
            for node, _, _ in job.placement
            for other in self.world.residents[node].values()
        )

    def _read(self, job: ElasticJob) -> bool:
        """Take the present segment's measurements, if it has run and they are news."""
        if job.reading is None or job.segment_start >= self.world.now:
            return False
        job.record_reading()
        self.world.touch(job)
        return True

    def _go_on(self, job: ElasticJob) -> None:
        start = max(self.world.now, job.segment_start) if job.rate else self.world.now
        self._begin_segment(job, start, job.done_at(start))

    def _begin_segment(self, job: ElasticJob, start: float, progress: float) -> None:
        """`start` differs from the present only by the rounding of an epoch's end."""
        world, application = self.world, job.profile
        timing = application.timing(job.counts, job.local_batch)
        batch = job.tasks * job.local_batch * job.passes
        gradients = application.gradients(batch, job.epoch)
        rate = gain(*gradients, batch / application.limits.initial_batch)
        rate = rate / timing.duration(job.passes) * self._node_speed(job) / application.slowdown
        if self.settings.interference:
            job.slowed = self._crowded(job)
            rate *= 1 - self.settings.interference * job.slowed
        if world.network is not None:
            rate *= world.network.speed(job, timing.sync / timing.duration(job.passes))
        if timing.extrapolated and application.name not in self._extrapolated:
            self._log_extrapolation(job)
        step = (len(job.counts), job.tasks, job.local_batch, timing.step, timing.sync)
        job.reading = step, gradients
        self._unread[job.id] = job
        job.accrue(world.now)
        job.done = progress + (world.now - start) * rate
        job.segment_start = start
        job.epoch_due = start + (application.epoch_ends[job.epoch] - progress) / rate
        world.set_rate(job, rate, job.epoch_due)

    def _node_speed(self, job: ElasticJob) -> float:
        if self.library.by_type:
            return self._types.node_speed(job, job.gpu_type)
        return self.world.speed(job.placement)

    def _log_extrapolation(self, job: ElasticJob) -> None:
        self._extrapolated.append(job.application.name)
        self.world.log(
            "step time extrapolated beyond the measured range",
            "warning",
            application=job.application.name,
            job=job.id,
            gpus_per_node=list(job.counts),
            local_batch=job.local_batch,
        )

    # Faults, records and snapshots.

    def checkpoint(self, job: ElasticJob) -> Any:
        return [job.epoch, max(job.done_at(self.world.now), job.epoch_start)]

    def roll_back(self, job: ElasticJob, checkpoint: Any) -> None:
        job.epoch, job.done = checkpoint

    def job_ended(self, job: Job, status: str) -> Fields | None:
        if not isinstance(job, ElasticJob):
            return None
        self._unread.pop(job.id, None)
        values = job.application.name, job.epoch, job.batch_size
        return dict(zip(self.columns, values, strict=True))

    def snapshot(self) -> Data:
        return {**super().snapshot(), "unread": list(self._unread)}

    def restore(self, state: Data) -> None:
        jobs: dict[str, Any] = self.world.jobs
        self._unread = {name: jobs[name] for name in state["unread"]}
        super().restore(state)
