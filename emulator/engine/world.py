"""The truth of a run: nodes, jobs and allocations, and what kinds and services may do to them."""

import math
from collections.abc import Callable, Iterable, Mapping
from heapq import heappop
from random import Random
from typing import Any

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import DOWN, OFF, Node
from emulator.cluster.shape import Placement, Shape
from emulator.cluster.shapes import Shapes
from emulator.config.schema import Params
from emulator.engine.changes import News
from emulator.engine.job import Job, JobSpec
from emulator.engine.kind import Kind
from emulator.engine.records import COMPLETED, REJECTED, UNFINISHED, Records
from emulator.engine.service import Service
from emulator.engine.timers import LATE, Timers
from emulator.support.data import Data
from emulator.support.streams import stream

COUNTS = (
    "submitted",
    "unaccounted",
    "visible",
    "waiting",
    "placed",
    "advancing",
    "delayed",
    "tasks",
)


class World:
    def __init__(
        self, params: Params, nodes: list[Node], reported: int, services: Iterable[type[Service]]
    ) -> None:
        """The run ends with its first `reported` jobs; later ones only load the cluster."""
        self.params = params
        self.start_delay = params.cluster.start_delay
        self.restart_delay = params.cluster.restart_delay
        self.now = 0.0
        self.ledger = Ledger(nodes)
        self.nodes = self.ledger.nodes
        self.shapes = Shapes(self.nodes)
        self.timers = Timers()
        self._residents: list[dict[str, Job]] | None = None
        self.news = News(self.ledger, self._hidden_jobs_on)
        self.records = Records()
        self.streams: dict[str, Random] = {}
        self.jobs: dict[str, Job] = {}
        """The active jobs, in submission order."""
        self.counters: dict[str, float] = {}
        """The running totals of the `counters` in decisions."""
        self.reported = self.unaccounted = reported
        self.submitted = 0
        self.visible = 0
        self.waiting = 0
        """How many of the visible jobs have no placement."""
        self.placed = self.advancing = self.delayed = self.tasks = 0
        self.uniform_speed = all(node.speed == 1 for node in self.nodes)
        self._touched_nodes: set[int] = set()

        self.services: dict[str, Service] = {}
        for service in services:
            self.services[service.name] = service(self)
        self.kinds: dict[str, Kind[Any]] = {
            name: service for name, service in self.services.items() if isinstance(service, Kind)
        }
        self._rules_out = self.hooks("rules_out")
        self._on_submitted = self.hooks("job_submitted")
        self._on_moving = self.hooks("job_moving")
        self._on_ended = self.hooks("job_ended")
        self._on_residents = self.hooks("residents_changed")
        self._on_settle = self.hooks("settle")
        self.watched = bool(self._on_settle or self._on_residents)
        """Whether `settle` can have anything to do."""

    @property
    def residents(self) -> list[dict[str, Job]]:
        """The jobs on each node. Kept up to date only from its first use."""
        if self._residents is None:
            self._residents = [{} for _ in self.nodes]
            for job in self.jobs.values():
                for node, _, _ in job.placement:
                    self._residents[node][job.id] = job
        return self._residents

    def hooks(self, name: str) -> list[Callable[..., Any]]:
        """The services' methods of that name, where they override `Service`'s."""
        return [
            getattr(service, name)
            for service in self.services.values()
            if getattr(type(service), name) is not getattr(Service, name)
        ]

    # For kinds and services.

    def stream(self, name: str) -> Random:
        """A seeded random stream, which snapshots save."""
        if name not in self.streams:
            self.streams[name] = stream(self.params.seed, name)
        return self.streams[name]

    def shape(self, roles: Data, constraints: Data | None = None) -> Shape:
        """The shape with these roles. This is too slow to call for every job: cache it."""
        known = len(self.shapes)
        shape = self.shapes.intern(roles, constraints or {})
        if shape.id == known:
            self.records.cluster.append({"time": self.now, **shape.describe()})
        return shape

    def log(self, event: str, level: str = "info", **fields: Any) -> None:
        self.records.log.append({**fields, "event": event, "level": level, "time": self.now})

    def call_at(self, time: float, service: Service, data: Any, *, late: bool = False) -> None:
        """Call `service.timer(data)` with the completions of an instant, or `late` after them."""
        self.timers.call_at(max(time, self.now), LATE if late else LATE - 1, service, data)

    def speed(self, placement: Placement) -> float:
        """The speed of the slowest node in a placement."""
        if self.uniform_speed:
            return 1.0
        return min(self.nodes[node].speed for node, _, _ in placement)

    def touch(self, job: Job) -> None:
        """Send the job's measurements in the next round."""
        if job.visible and self.news.observes:
            self.news.changed[job.id] = job

    def set_rate(self, job: Job, rate: float, due: float | None = None) -> None:
        """Advance a placed job at `rate`, or stall it at 0.

        Its kind's `reached` is called when the work is done, or else at `due` (inf for never).
        """
        now = self.now
        if job.since != now:
            job.settle(now)
        self.advancing += (rate > 0) - (job.rate > 0)
        job.rate = rate
        if due is None:
            due = now + (job.work - job.done) / rate if rate else math.inf
        if due < math.inf:
            self.timers.set(job, due if due > now else now)
        elif job.timer:
            self.timers.cancel(job)
        if self.news.observes and job.visible:
            self.news.changed[job.id] = job

    def move(self, job: Job, placement: Placement, cause: str, *, restart: bool = True) -> None:
        """Change a placement without the scheduler, which hears of it in `updated`.

        With `restart` off, the job keeps its rate and timer, as when one task of many ends.
        """
        self.ledger.give(job.id, job.shape, job.placement)
        if not self.ledger.take(job.id, job.shape, placement):
            raise RuntimeError(f"moving job {job.id} ({cause}) put a node over its capacity")
        if job.visible:
            self.news.moved[job.id] = job
            self.news.trigger("release")
        if restart or not placement:
            self.install(job, placement, cause)
        else:
            self._rehouse(job, placement, cause)

    def release(self, job: Job, index: int, cause: str, due: float) -> None:
        """End a job's only entry on some node, and call its kind's `reached` next at `due`.

        The same as `move` without `restart`, but at the cost of that entry alone.
        """
        if due < math.inf:
            self.timers.set(job, due)
        elif job.timer:
            self.timers.cancel(job)
        shape, entries = job.shape, list(job.placement)
        node, role_name, count = entries.pop(index)
        placement = tuple(entries)
        if not (shape.sole_resource and placement and job.visible):
            self.move(job, placement, cause, restart=False)
            return
        now, name, news, role = self.now, job.id, self.news, shape.roles[role_name]
        job.settle(now)
        pool = self.ledger.pools[shape.sole_resource]
        pool.add(node, shape.sole_amount * count)
        if self._residents:
            del self._residents[node][name]
        job.placement = placement
        job.tasks -= count
        job.gpus -= role.gpu * count
        job.cpus -= role.cpu * count
        self.tasks -= count
        if self._on_residents:
            self._touched_nodes.add(node)
        news.moved[name] = job
        if "release" in news.triggers:
            news.due = True
        self.records.allocations.append((now, name, cause, job.gpus, shape.id, placement))

    def finish(self, job: Job, at: float | None = None) -> None:
        """Complete a job now. `at` stamps it with a nearby time, where a paper rounds."""
        stamp = self.now if at is None else at
        self.ledger.give(job.id, job.shape, job.placement)
        job.settle(stamp)
        if job.placement:
            self._vacate(job)
            self.placed -= 1
        elif job.visible:
            self.waiting -= 1
        self.records.allocations.append((self.now, job.id, COMPLETED, 0.0, job.shape.id, ()))
        self._halt(job)
        del self.jobs[job.id]
        if job.visible:
            self.visible -= 1
            self.news.job_finished(job, stamp)
        self._account(job, COMPLETED, stamp, "")

    def reject(self, job: Job, reason: str) -> None:
        """Drop a job that the scheduler has not seen."""
        self.jobs.pop(job.id, None)
        job.settle(self.now)
        self.log("job rejected", "warning", job=job.id, reason=reason)
        self._account(job, REJECTED, None, reason)

    def reveal(self, job: Job, in_turn: bool = False) -> None:
        """Show the scheduler a job, as an arrival. `in_turn` if it is the latest submitted."""
        job.visible = True
        self.visible += 1
        self.waiting += not job.placement
        news = self.news
        news.arrived[job.id] = job
        if "arrival" in news.triggers and not (in_turn and news.blocked):
            news.due = True

    def hold(self, node: int, amounts: Mapping[str, float]) -> None:
        """Set what the cluster holds on a node outside any placement, such as idle pods."""
        if amounts != self.ledger.held.get(node, {}):
            self.records.cluster.append({"time": self.now, "on": node, "held": dict(amounts)})
        self.ledger.hold(node, amounts)
        if self._on_residents:
            self._touched_nodes.add(node)
        self.news.nodes.add(node)

    def publish(self, node: int) -> None:
        """Tell the scheduler and the run folder that a node changed, as after setting a label."""
        self.news.nodes.add(node)
        self.records.cluster.append({"time": self.now, "node": self.ledger.describe(node)})

    def set_state(self, node: int, state: str) -> None:
        """Jobs that are still on a node that goes down or off lose their placement."""
        self.ledger.set_state(node, state)
        if state in (DOWN, OFF):
            for job in self.jobs_on(node):
                self.move(job, (), f"node {state}")
        self._node_changed(node)

    def set_speed(self, node: int, speed: float) -> None:
        self.nodes[node].speed = speed
        self.uniform_speed = False
        for job in self.jobs_on(node):
            if not job.delayed:
                job.kind.run(job)
        self._node_changed(node)

    def jobs_on(self, node: int) -> list[Job]:
        """A node's residents in submission order, which, unlike `residents`, a restore keeps."""
        return sorted(self.residents[node].values(), key=lambda job: job.order)

    # For the Progressor.

    def start(self) -> None:
        self.records.cluster += [
            {"time": self.now, "node": self.ledger.describe(node.id)} for node in self.nodes
        ]
        for service in self.services.values():
            service.start()

    def submit(self, spec: JobSpec) -> None:
        kind = self.kinds[spec["kind"]]
        job = kind.create(spec)
        job.order = self.submitted
        self.submitted += 1
        reason = kind.unfit(job)
        for hook in self._rules_out:
            reason = reason or hook(job)
        if reason:
            self.reject(job, reason)
            return
        self.jobs[job.id] = job
        for hook in self._on_submitted:
            hook(job)
        if job.visible:
            self.reveal(job, True)

    def fire(self, below_rank: int) -> None:
        """Handle the timers that are due now, in rank order."""
        timers, now = self.timers, self.now
        heap = timers.heap
        while heap and heap[0][0] <= now and timers.next_time() <= now and heap[0][1] < below_rank:
            _, _, _, job, call = heappop(heap)
            if job is None:
                call[0].timer(call[1])
                continue
            job.timer = 0
            if job.delayed:
                job.delayed = False
                self.delayed -= 1
                job.kind.run(job)
            else:
                job.kind.reached(job)

    def install(self, job: Job, placement: Placement, cause: str) -> None:
        """Stop a job and start it on a placement that the ledger has already booked."""
        for hook in self._on_moving:
            hook(job)
        previous, now = job.placement, self.now
        self._rehouse(job, placement, cause)
        if previous:
            self._halt(job)
        job.placed_at = now if placement else None
        if placement:
            if job.started is None:
                job.started = now
            else:
                job.restarts += 1
        delay = job.kind.moved(job, previous)
        if placement and delay <= 0:
            job.kind.run(job)
            return
        self.touch(job)
        if placement:
            job.delayed = True
            self.delayed += 1
            self.timers.set(job, now + delay)

    def trim(self, job: Job, placement: Placement) -> None:
        """Let a job run on with fewer tasks, on a placement that the ledger has already booked."""
        previous = job.placement
        self._rehouse(job, placement, "trimmed")
        job.kind.trimmed(job, previous)
        self.touch(job)

    def settle(self) -> None:
        """Let services react to what this instant has changed."""
        if self._touched_nodes:
            self._tell_neighbours()
        for hook in self._on_settle:
            hook()
            self._tell_neighbours()

    def account_unfinished(self) -> None:
        for job in list(self.jobs.values()):
            job.settle(max(self.now, job.since))
            self._account(job, UNFINISHED, None, "")

    def _hidden_jobs_on(self, node: int) -> list[Job]:
        if self.visible == len(self.jobs):  # then nothing need keep `residents` up to date
            return []
        return [job for job in self.jobs_on(node) if not job.visible]

    def _tell_neighbours(self) -> None:
        while self._touched_nodes:
            nodes = sorted(self._touched_nodes)
            self._touched_nodes.clear()
            for hook in self._on_residents:
                hook(nodes)

    def _node_changed(self, node: int) -> None:
        for hook in self.hooks("node_changed"):
            hook(self.nodes[node])
        self.publish(node)
        self.news.trigger("node")

    def _halt(self, job: Job) -> None:
        if job.rate:
            job.rate = 0.0
            self.advancing -= 1
        if job.delayed:
            job.delayed = False
            self.delayed -= 1
        if job.timer:
            self.timers.cancel(job)

    def _rehouse(self, job: Job, placement: Placement, cause: str) -> None:
        if job.since != self.now:
            job.settle(self.now)
        if previous := job.placement:
            self._vacate(job)
        for _, role_name, count in placement:
            role = job.shape.roles[role_name]
            job.tasks += count
            job.gpus += role.gpu * count
            job.cpus += role.cpu * count
        self.tasks += job.tasks
        job.placement = placement
        started = (not previous) - (not placement)
        self.placed += started
        if job.visible:
            self.waiting -= started
        if self._residents:
            for node, _, _ in placement:
                self._residents[node][job.id] = job
        if self._on_residents or job.shape.shares_gpus or not job.visible:
            self._note_nodes(job)
        self.records.allocations.append(
            (self.now, job.id, cause, job.gpus, job.shape.id, placement)
        )

    def _vacate(self, job: Job) -> None:
        if self._residents:
            for node, _, _ in job.placement:
                self._residents[node].pop(job.id, None)
        if self._on_residents or job.shape.shares_gpus or not job.visible:
            self._note_nodes(job)
        self.tasks -= job.tasks
        job.placement, job.tasks = (), 0
        job.gpus = job.cpus = 0.0

    def _note_nodes(self, job: Job) -> None:
        """Services may watch its nodes, and the scheduler cannot work out all that it holds."""
        nodes = [node for node, _, _ in job.placement]
        if self._on_residents:
            self._touched_nodes.update(nodes)
        if job.shape.shares_gpus or not job.visible:
            self.news.nodes.update(nodes)

    def _account(self, job: Job, status: str, finished: float | None, reason: str) -> None:
        extras = None
        for hook in self._on_ended:
            if values := hook(job, status):
                extras = values if extras is None else extras | values
        if job.order < self.reported:
            self.unaccounted -= 1
            self.records.add_job(job, status, finished, reason, extras)
