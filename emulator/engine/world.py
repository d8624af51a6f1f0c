"""The truth of a run: nodes, jobs and allocations, and what kinds and services may do to them."""

import math
from collections.abc import Callable, Iterable, Mapping
from random import Random
from typing import Any

from emulator.cluster.constraints import span
from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import DOWN, OFF, Node
from emulator.cluster.shape import Shape
from emulator.cluster.shapes import Shapes
from emulator.config.schema import Params
from emulator.engine.abilities import Network
from emulator.engine.census import Census
from emulator.engine.changes import PendingChanges
from emulator.engine.invariants import check_invariants
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.lifecycle import (
    COMPLETED,
    ENDED,
    HELD,
    NEW,
    QUEUED,
    REJECTED,
    RUNNING,
    STALLED,
    STARTING,
    UNFINISHED,
    Hold,
)
from emulator.engine.recorder import Recorder
from emulator.engine.records import ShapeRecord
from emulator.engine.service import Service
from emulator.engine.subscription import Subscription
from emulator.engine.timers import LATE, Timers
from emulator.protocol import ConstraintsDescription, Fields, JobSpec, Placement, Roles
from emulator.support.saved import Nested, Saved
from emulator.support.streams import stream


class World:
    """A kind or a service changes it only through these methods."""

    saved = Saved(
        now="now",
        counters="counters",
        gauges="gauges",
        closed="closed",
        standstill="standstill",
        resized="resized",
        caller_decides="caller_decides",
        shapes=Nested("shapes"),
        records=Nested("records"),
        by_hand="submitted nodes jobs timers changes services streams",
        rebuilt="""params start_delay restart_delay reported outstanding ledger census tasks kinds
            uniform_speed watched _residents _touched_nodes _screens _on_submitted _on_moving
            _on_ended _on_residents _after_instant _record_state size_limits _most_nodes network""",
    )

    def __init__(
        self, params: Params, nodes: list[Node], reported: int, services: Iterable[type[Service]]
    ) -> None:
        """The workload closes with its first `reported` jobs. Later ones only load the cluster."""
        self.params = params
        """The run's params."""
        self.start_delay = params.cluster.start_delay
        """The seconds that a job loses at its first placement."""
        self.restart_delay = params.cluster.restart_delay
        """The seconds that a job loses at each later one, unless its kind says otherwise."""
        self._most_nodes = params.cluster.max_nodes or params.cluster.size
        self.now = 0.0
        """The present time."""
        self.ledger = Ledger(nodes)
        self.nodes = self.ledger.nodes
        """Every node by its id, whether or not it is up."""
        self.shapes = Shapes(self.nodes)
        self.timers = Timers()
        self.changes = PendingChanges(self.ledger, params.scheduler.options, self._hidden_jobs_on)
        self.records = Recorder()
        self.census = Census()
        self.streams: dict[str, Random] = {}
        self.jobs: dict[str, Job] = {}
        """The active jobs, in submission order."""
        self.counters: dict[str, float] = {}
        """The running totals of the `counters` in decisions."""
        self.gauges: dict[str, float] = {}
        """The latest value of each of the `gauges` in decisions."""
        self.reported = reported
        self.submitted = 0
        self.outstanding = 0
        """How many of the active jobs are reported on."""
        self.closed = not reported
        """Whether the last job that is reported on has arrived."""
        self.standstill = False
        """Whether no job advanced in the last slot, with none still to arrive."""
        self.resized = False
        """Whether a decision has resized the cluster, whatever its scheduler said in `hello`."""
        self.caller_decides = False
        """Whether a program that steps the run decides in its policy's place, and so may resize."""
        self.tasks = 0
        self.uniform_speed = all(node.speed == 1 for node in self.nodes)
        self.network: Network | None = None
        """With a `[topology]`, what says how fast a job on several nodes can go."""
        self._residents: list[dict[str, Job]] | None = None
        self._touched_nodes: set[int] = set()

        self.services: dict[str, Service] = {}
        """The run's kinds and services by name, in the order in which their hooks are called."""
        for service in services:
            group = params.registry.kinds if issubclass(service, Kind) else params.registry.services
            with group.running(service.name):
                self.services[service.name] = service(self)
        self.kinds: dict[str, Kind[Any]] = {
            name: service for name, service in self.services.items() if isinstance(service, Kind)
        }
        """The run's kinds by name."""
        self.changes.annotators = self.hooks("annotate")
        self._screens = self.hooks("arrival_rejection_reason")
        self._on_submitted = self.hooks("job_submitted")
        self._on_moving = self.hooks("job_moving")
        self._on_ended = self.hooks("job_ended")
        self._on_residents = self.hooks("residents_changed")
        self._after_instant = self.hooks("after_instant")
        self._record_state = self.hooks("record_state")
        self.size_limits = self.hooks("cut_down")
        self.watched = bool(self._after_instant or self._record_state or self._on_residents)
        """Whether `after_instant` can have anything to do."""

    # What there is.

    @property
    def subscription(self) -> Subscription:
        """What the scheduler has said of itself."""
        return self.changes.subscription

    @property
    def waiting(self) -> int:
        """How many jobs wait for the scheduler."""
        return self.census.counts[QUEUED]

    @property
    def placed(self) -> int:
        """How many jobs have a placement."""
        counts = self.census.counts
        return counts[STARTING] + counts[RUNNING] + counts[STALLED]

    @property
    def residents(self) -> list[dict[str, Job]]:
        """The jobs on each node. Kept up to date only from its first use."""
        if self._residents is None:
            self._residents = [{} for _ in self.nodes]
            for job in self.jobs.values():
                for node, _, _ in job.placement:
                    self._residents[node][job.id] = job
        return self._residents

    def jobs_on(self, node: int) -> list[Job]:
        """A node's residents in submission order, which, unlike `residents`, a restore keeps."""
        return sorted(self.residents[node].values(), key=lambda job: job.order)

    def speed(self, placement: Placement) -> float:
        """The speed of the slowest node in a placement."""
        if self.uniform_speed:
            return 1.0
        return min(self.nodes[node].speed for node, _, _ in placement)

    def largest_size(self) -> int:
        """The most nodes that the cluster can come to have under its present scheduler."""
        may_resize = self.changes.subscription.resizes or self.resized or self.caller_decides
        return self._most_nodes if may_resize else self.ledger.size

    def why_unfit(self, shape: Shape) -> str | None:
        """Why a job of this shape could not run even on the empty cluster, if so."""
        as_requested = self.changes.subscription.fixed_sizes
        return self.shapes.why_unfit(shape, self.largest_size(), as_requested)

    def is_over(self) -> bool:
        """Whether the workload is closed, and none of its jobs is active."""
        return self.closed and not self.outstanding

    def validate(self) -> None:
        """Raise AssertionError unless every invariant holds. It is slow, and meant for tests."""
        check_invariants(self)

    def hooks(self, name: str) -> list[Callable[..., Any]]:
        """The services' methods of that name, where they override `Service`'s."""
        return [
            getattr(service, name)
            for service in self.services.values()
            if getattr(type(service), name) is not getattr(Service, name)
        ]

    # Tools for kinds and services.

    def stream(self, name: str) -> Random:
        """A seeded random stream, which snapshots save."""
        if name not in self.streams:
            self.streams[name] = stream(self.params.seed, name)
        return self.streams[name]

    def shape(self, roles: Roles, constraints: ConstraintsDescription | None = None) -> Shape:
        """The shape with these roles. This is too slow to call for every job: cache it."""
        known = len(self.shapes)
        shape = self.shapes.intern(roles, constraints or {})
        if shape.id == known:
            record: ShapeRecord = {"time": self.now, **shape.describe()}
            self.records.cluster.append(record)
        return shape

    def log(self, event: str, level: str = "info", **fields: Any) -> None:
        """Add a line to `run.log`."""
        self.records.log.append({**fields, "event": event, "level": level, "time": self.now})

    def call_at(self, time: float, service: Service, data: Any, *, late: bool = False) -> None:
        """Call `service.timer(data)` with the completions of an instant, or `late` after them."""
        self.timers.call_at(max(time, self.now), LATE if late else LATE - 1, service, data)

    # The life of a job.

    def submit(self, spec: JobSpec) -> None:
        kind = self.kinds[spec["kind"]]
        job = kind.create(spec)
        job.order = self.submitted
        self.submitted += 1
        self.outstanding += job.order < self.reported
        if self.submitted == self.reported:
            self.closed = True
        reason = kind.rejection_reason(job)
        for screen in self._screens:
            reason = reason or screen(job)
        if reason:
            self.end(job, REJECTED, reason)
            return
        self.jobs[job.id] = job
        for hook in self._on_submitted:
            hook(job)
        self.census.enter(job, QUEUED if job.hold is None else HELD)
        if job.hold is None:
            self.changes.arrived[job.id] = job
            # No round is needed for a job that joins the end of a queue whose head is blocked.
            if not self.changes.blocked:
                self.changes.trigger("arrival")

    def hold_back(self, job: Job, by: Service, reason: str) -> None:
        """Keep a job from the scheduler as it arrives, or change why it is kept."""
        if job.state is not NEW and job.hold is None:
            raise RuntimeError(f"job {job.id} cannot be held, as the scheduler has seen it")
        self.census.set_hold(job, Hold(by.name, reason))

    def reveal(self, job: Job) -> None:
        """End a job's hold. The scheduler sees it arrive."""
        self.census.set_hold(job, None)
        self.changes.arrived[job.id] = job
        self.changes.trigger("arrival")

    def reshape(self, job: Job, shape: Shape) -> None:
        """Loosen a job's constraints. If it waits, the scheduler is woken as by an arrival."""
        job.shape = shape
        if job.hold is None:
            self.changes.changed[job.id] = job
            self.changes.reshaped.add(job.id)
        if job.state is QUEUED:
            self.changes.trigger("arrival")

    def touch(self, job: Job) -> None:
        """Send the job's measurements in the next round."""
        if job.hold is None and self.changes.subscription.observe:
            self.changes.changed[job.id] = job

    def set_rate(self, job: Job, rate: float, due: float | None = None) -> None:
        """Advance a placed job at `rate`, or stall it at 0.

        Its kind's `reached` is called when the work is done, or else at `due` (inf for never).
        """
        now = self.now
        job.accrue(now)
        job.rate = rate
        self.census.enter(job, RUNNING if rate else STALLED)
        if due is None:
            due = now + (job.work - job.done) / rate if rate else math.inf
        self.set_due(job, due)
        self.touch(job)

    def set_due(self, job: Job, due: float) -> None:
        """Call the kind's `reached` at this time (inf for never), and at no time set before."""
        if due < math.inf:
            self.timers.set(job, due if due > self.now else self.now)
        elif job.timer:
            self.timers.cancel(job)

    def move(self, job: Job, placement: Placement, cause: str, *, restart: bool = True) -> None:
        """Change a placement without the scheduler, which hears of it in `updated`.

        With `restart` off, the job keeps its rate and timer, as when one task of many ends.
        """
        self.ledger.give(job.id, job.shape, job.placement)
        if not self.ledger.take(job.id, job.shape, placement):
            raise RuntimeError(f"moving job {job.id} ({cause}) put a node over its capacity")
        if job.hold is None:
            self.changes.moved[job.id] = job
            self.changes.trigger("release")
        if restart or not (placement and job.placement):
            self.install(job, placement, cause)
        else:
            self._set_placement(job, placement, cause)

    def install(self, job: Job, placement: Placement, cause: str) -> None:
        """Stop a job and start it on a placement that the ledger has already booked."""
        for hook in self._on_moving:
            hook(job)
        previous, now = job.placement, self.now
        self._set_placement(job, placement, cause)
        self._halt(job)
        self.census.enter(job, STALLED if placement else QUEUED if job.hold is None else HELD)
        job.placed_at = now if placement else None
        if placement and job.started is None:
            job.started = now
        elif placement:
            job.restarts += 1
        delay = job.kind.moved(job, previous)
        if placement and delay <= 0:
            job.kind.run(job)
            return
        self.touch(job)
        if placement:
            self.census.enter(job, STARTING)
            self.timers.set(job, now + delay)

    def trim(self, job: Job, placement: Placement) -> None:
        """Let a job run on with fewer tasks, on a placement that the ledger has already booked."""
        previous = job.placement
        self._set_placement(job, placement, "trimmed")
        job.kind.trimmed(job, previous)
        self.touch(job)

    def end(self, job: Job, status: str, reason: str = "", at: float | None = None) -> None:
        """End a job now, in any state. `at` stamps it with a nearby time, where a paper rounds."""
        stamp = self.now if at is None else at
        seen = job.hold is None and job.state is not NEW
        job.accrue(stamp)
        self.ledger.give(job.id, job.shape, job.placement)
        self._vacate(job)
        self._halt(job)
        self.census.enter(job, ENDED)
        self.jobs.pop(job.id, None)
        self.outstanding -= job.order < self.reported
        if seen:
            self.changes.job_ended(job, stamp, status)
        if status == REJECTED:
            self.log("job rejected", "warning", job=job.id, reason=reason)
            self._record_end(job, status, None, reason)
        else:
            self.records.add_allocation(self.now, job, status)
            self._record_end(job, status, stamp, reason)

    def stop(self, job: Job, status: str, reason: str) -> None:
        """End a job of any kind before its work is done: `cancelled`, `timeout` or `rejected`."""
        job.accrue(self.now)
        job.kind.stopping(job)
        self.end(job, status, reason)

    def finish(self, job: Job, at: float | None = None) -> None:
        """Short for `end` with the status `completed`."""
        self.end(job, COMPLETED, "", at)

    # Nodes.

    def hold(self, node: int, amounts: Mapping[str, float]) -> None:
        """Set what the cluster holds on a node outside any placement, such as idle pods."""
        if amounts != self.ledger.held.get(node, {}):
            self.records.cluster.append({"time": self.now, "on": node, "held": dict(amounts)})
        self.ledger.hold(node, amounts)
        if self._on_residents:
            self._touched_nodes.add(node)
        self.changes.nodes.add(node)

    def publish(self, node: int) -> None:
        """Tell the scheduler and the run folder that a node changed, as after setting a label."""
        self.changes.nodes.add(node)
        self.records.cluster.append({"time": self.now, "node": self.ledger.describe(node)})

    def set_health(self, node: int, health: str) -> None:
        """Jobs that are still on a node that goes down lose their placement."""
        self.ledger.set_health(node, health)
        if self.nodes[node].member:
            self._state_changed(node)
        else:
            self.publish(node)

    def set_member(self, node: int, member: bool) -> None:
        """Jobs that are still on a node that leaves the cluster lose their placement."""
        self.ledger.set_member(node, member)
        self._state_changed(node)

    def set_speed(self, node: int, speed: float) -> None:
        """Each job that runs on the node has its rate set again."""
        self.nodes[node].speed = speed
        self.uniform_speed = False
        for job in self.jobs_on(node):
            if job.state is not STARTING:
                job.kind.run(job)
        self._node_changed(node)

    # For the Progressor.

    def start(self) -> None:
        for node in self.nodes:
            self.records.cluster.append({"time": self.now, "node": self.ledger.describe(node.id)})
        for service in self.services.values():
            service.start()

    def fire(self, below_rank: int) -> None:
        """Handle the timers that are due now, in rank order."""
        while timer := self.timers.pop_due(self.now, below_rank):
            _, _, _, job, call = timer
            if job is None:
                service, data = call
                service.timer(data)
            elif job.state is STARTING:
                self.census.enter(job, STALLED)
                job.kind.run(job)
            else:
                job.kind.reached(job)

    def after_instant(self) -> None:
        """Let services react to what this instant has changed."""
        self._tell_neighbours()
        for hook in self._after_instant:
            hook()
            self._tell_neighbours()
        for hook in self._record_state:
            hook()

    def stranded_jobs(self) -> dict[Job, str]:
        """The queued jobs that were kept for a resize which will not come, each with the reason."""
        if self.changes.subscription.resizes:
            return {}
        queued = [job for job in self.jobs.values() if job.state is QUEUED]
        return {job: reason for job in queued if (reason := job.kind.rejection_reason(job))}

    def record_unfinished(self) -> None:
        """The run is over. These jobs stay as they are, for the services' summaries."""
        for job in list(self.jobs.values()):
            job.accrue(max(self.now, job.since))
            self._record_end(job, UNFINISHED, None, "")

    def _hidden_jobs_on(self, node: int) -> list[Job]:
        if self.census.visible == len(self.jobs):  # this spares most runs the cost of `residents`
            return []
        return [job for job in self.jobs_on(node) if job.hold is not None]

    def _tell_neighbours(self) -> None:
        while self._touched_nodes:
            nodes = sorted(self._touched_nodes)
            self._touched_nodes.clear()
            for hook in self._on_residents:
                hook(nodes)

    def _state_changed(self, node: int) -> None:
        if (state := self.nodes[node].state) in (DOWN, OFF):
            for job in self.jobs_on(node):
                self.move(job, (), f"node {state}")
        self._node_changed(node)

    def _node_changed(self, node: int) -> None:
        for hook in self.hooks("node_changed"):
            hook(self.nodes[node])
        self.publish(node)
        self.changes.trigger("node")

    def _halt(self, job: Job) -> None:
        job.rate = 0.0
        if job.timer:
            self.timers.cancel(job)

    def _set_placement(self, job: Job, placement: Placement, cause: str) -> None:
        job.accrue(self.now)
        self._vacate(job)
        for node, role_name, count in placement:
            role = job.shape.roles[role_name]
            job.tasks += count
            job.gpus += role.gpu * count
            job.cpus += role.cpu * count
            if self._residents:
                self._residents[node][job.id] = job
        if job.shape.node_demand:
            job.gpus += job.shape.node_demand.get("gpu", 0) * span(placement)
            job.cpus += job.shape.node_demand.get("cpu", 0) * span(placement)
        self.tasks += job.tasks
        job.placement = placement
        self._note_nodes(job)
        self.records.add_allocation(self.now, job, cause)

    def _vacate(self, job: Job) -> None:
        if self._residents:
            for node, _, _ in job.placement:
                self._residents[node].pop(job.id, None)
        self._note_nodes(job)
        self.tasks -= job.tasks
        job.placement, job.tasks = (), 0
        job.gpus = job.cpus = 0.0

    def _note_nodes(self, job: Job) -> None:
        if self._on_residents:
            self._touched_nodes.update([node for node, _, _ in job.placement])
        # Report these nodes, because the scheduler cannot see hidden jobs or who has which GPU.
        if job.shape.shares_gpus or job.hold is not None:
            self.changes.nodes.update([node for node, _, _ in job.placement])
        elif self.ledger.mixed is not None:
            self.changes.nodes.update(self.ledger.mixed.among(job.placement))

    def _record_end(self, job: Job, status: str, finished: float | None, reason: str) -> None:
        extras: Fields | None = None
        for hook in self._on_ended:
            if values := hook(job, status):
                extras = values if extras is None else {**extras, **values}
        if job.order < self.reported:
            self.records.add_job(job, status, finished, reason, extras)
