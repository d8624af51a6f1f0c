"""What the scheduler has not been told yet."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import cast

from emulator.cluster.ledger import Ledger
from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.subscription import Subscription
from emulator.protocol import (
    Fields,
    Hello,
    JobDescription,
    JobUpdate,
    Measurements,
    NodeDescription,
    Schedule,
)
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved


class PendingChanges:
    """Notes which jobs and nodes changed, and describes them only when a round is sent."""

    saved = Saved(
        revealed_truth="revealed_truth",
        due="due",
        blocked="blocked",
        finished=["finished", "finished_at"],
        stopped="stopped",
        nodes=Converted("nodes", set, sorted),
        reshaped=Converted("reshaped", set, sorted),
        by_hand="subscription arrived changed moved",
        rebuilt="_ledger _options _hidden_on annotators",
    )

    def __init__(
        self, ledger: Ledger, options: Data, hidden_on: Callable[[int], Iterable[Job]]
    ) -> None:
        self._ledger, self._options = ledger, options
        self._hidden_on = hidden_on
        """The jobs on a node that the scheduler is not shown."""
        self.annotators: Sequence[Callable[[Job], Fields | None]] = ()
        self.subscription = Subscription(None, options)
        self.revealed_truth = False
        """Whether any scheduler of this run has been told what a real one could not know."""
        self.blocked = False
        """Whether a `head_of_line` scheduler has seen every job, and left some waiting."""
        self.due = False
        """Whether one of the scheduler's triggers has fired."""
        self.arrived: dict[str, Job] = {}
        self.finished: list[str] = []
        self.finished_at: list[float] = []
        self.stopped: dict[str, str] = {}
        self.changed: dict[str, Job] = {}
        self.moved: dict[str, Job] = {}
        self.nodes: set[int] = set()
        self.reshaped: set[str] = set()
        """Those of `changed` that have new constraints."""

    def subscribe(self, hello: Hello) -> None:
        self.subscription, self.blocked = Subscription(hello, self._options), False
        self.revealed_truth |= self.subscription.oracle

    def trigger(self, event: str) -> None:
        """Call for a round, if the scheduler has asked to hear of such an event."""
        if event in self.subscription.triggers:
            self.due = True

    def job_ended(self, job: Job, time: float, status: str) -> None:
        if self.changed or self.moved:
            self.changed.pop(job.id, None)
            self.moved.pop(job.id, None)
        if job.id in self.arrived:
            del self.arrived[job.id]
        else:
            self.finished.append(job.id)
            self.finished_at.append(time)
            if status != COMPLETED:
                self.stopped[job.id] = status
        self.trigger("completion")

    def round(self, number: int) -> Schedule:
        """Everything since the last round."""
        schedule: Schedule = {
            "round": number,
            "arrived": [],
            "finished": self.finished,
            "finished_at": self.finished_at,
            "updated": [],
            "nodes": [],
        }
        self.finished, self.finished_at = [], []
        if self.stopped:
            schedule["stopped"], self.stopped = self.stopped, {}
        if self.changed or self.moved:
            schedule["updated"], self.changed, self.moved = self._updates(), {}, {}
        if len(self.arrived) == 1:
            schedule["arrived"].append(self._describe(self.arrived.popitem()[1]))
        elif self.arrived:
            schedule["arrived"], self.arrived = self.describe_jobs(self.arrived.values()), {}
        if self.nodes:
            schedule["nodes"], self.nodes = self.describe_nodes(sorted(self.nodes)), set()
        return schedule

    def clear(self) -> None:
        """The scheduler is being told the whole present state."""
        self.finished, self.finished_at, self.nodes = [], [], set()
        self.arrived, self.changed, self.moved, self.stopped = {}, {}, {}, {}

    def describe_nodes(self, nodes: Iterable[int]) -> list[NodeDescription]:
        return [self._describe_node(node) for node in nodes]

    def describe_jobs(self, jobs: Iterable[Job]) -> list[JobDescription]:
        return [self._describe(job) for job in sorted(jobs, key=lambda job: job.order)]

    def _describe_node(self, node: int) -> NodeDescription:
        """`held` includes hidden jobs, and `capacity` is what it leaves for placements."""
        description = self._ledger.describe(node)
        held = dict(description["held"])
        for job in self._hidden_on(node):
            for on, role, count in job.placement:
                for resource, amount in job.shape.roles[role].demand.items() if on == node else ():
                    held[resource] = held.get(resource, 0) + amount * count
        if held:
            left = {r: whole - held.get(r, 0) for r, whole in description["capacity"].items()}
            description["held"], description["capacity"] = held, left
        return description

    def _describe(self, job: Job) -> JobDescription:
        kind, shape, spec = job.kind, job.shape, job.spec
        description: JobDescription = {
            "id": job.id,
            "kind": kind.name,
            "order": job.order,
            "submitted": job.submitted,
            "placement": job.placement,
            "shape": shape.id,
            "roles": shape.description,
            "constraints": shape.constraints.description,
            "tenant": spec.get("tenant", ""),
            "priority": spec.get("priority", 0),
            "estimate": spec.get("estimate"),
            "restart_delay": kind.restart_delay(job),
        }
        if self.subscription.observe:
            _measure(job, description)
        if declared := kind.declare(job):
            _extend(description, declared)
        for annotate in self.annotators:
            _extend(description, annotate(job) or {})
        if self.subscription.oracle:
            description["truth"] = kind.truth(job)
        if self.subscription.fill_estimates and description["estimate"] is None:
            description["estimate"] = cast("float | None", kind.truth(job).get("duration"))
            self.revealed_truth = True
        return description

    def _updates(self) -> list[JobUpdate]:
        updates = []
        for job in (self.changed | self.moved).values():
            if job.id not in self.arrived:
                update: JobUpdate = {"id": job.id}
                if self.subscription.observe:
                    _measure(job, update)
                if job.id in self.moved:
                    update["placement"] = job.placement
                if job.id in self.reshaped:
                    update["shape"] = job.shape.id
                    update["constraints"] = job.shape.constraints.description
                updates.append(update)
        self.reshaped.clear()
        return updates

    def snapshot(self) -> Data:
        jobs = [list(self.arrived), list(self.changed), list(self.moved)]
        return {**self.saved.export(self), "traits": self.subscription.hello, "jobs": jobs}

    def restore(self, state: Data, jobs: Mapping[str, Job]) -> None:
        self.saved.restore(self, state)
        self.subscription = Subscription(state["traits"] or None, self._options)
        self.arrived, self.changed, self.moved = (
            {i: jobs[i] for i in ids} for ids in state["jobs"]
        )


def _measure(job: Job, into: Measurements) -> None:
    into["restarts"] = job.restarts
    into["placed_at"] = job.placed_at
    into["attained"] = [job.gpu_seconds, job.since, job.gpus]
    into["observed"] = job.kind.observe(job)


def _extend(description: JobDescription, fields: Fields) -> None:
    cast(Data, description).update(fields)
