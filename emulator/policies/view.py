"""What a scheduler knows of the cluster, built from messages alone."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import cast

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import Node
from emulator.cluster.shape import Placement, Shape, as_placement
from emulator.cluster.tree import Tree
from emulator.policies.indexes import Key, MergedQueue, Ordering, TenantUse, fixed_key, is_fixed
from emulator.policies.job_view import JobView
from emulator.policies.plan import Plan
from emulator.protocol import (
    Allocate,
    ClusterState,
    JobDescription,
    JobUpdate,
    NodeDescription,
    Reason,
    Schedule,
)
from emulator.support.data import Data

_MOST_ORDERINGS = 8
_NONE: Mapping[str, str] = {}


def _by_shape(job: JobView) -> Hashable:
    return job.shape.id


def _by_shape_and_tenant(job: JobView) -> Hashable:
    return job.shape.id, job.tenant


def _one_lane(job: JobView) -> Hashable:
    return None


class View:
    """Read it, and change nothing but through a plan. It holds for one call of `decide`."""

    def __init__(self, now: float, welcome: ClusterState) -> None:
        self.now = now
        """The time of this round."""
        self.slot = welcome["slot"]
        """The length of a timeslot in seconds."""
        self.start_delay: float = welcome["start_delay"]
        """The seconds between a job's first placement and the start of its work."""
        self.max_nodes: int | None = welcome["max_nodes"]
        """The size up to which a plan may resize the cluster, if the params give one."""
        self.services: Mapping[str, Data] = welcome.get("services", {})
        """What services say of the cluster, by the service's name."""
        self.ledger = Ledger([Node.from_description(_whole(node)) for node in welcome["nodes"]])
        network = self.services.get("topology")
        self.topology = Tree(self.ledger.nodes, network["uplinks"]) if network else None
        """The network with its uplinks, or None if the params have no `[topology]`."""
        self.arrived: list[JobView] = []
        """The jobs that are new since the last round."""
        self.finished: list[JobView] = []
        """The jobs that ended since the last round, at the times in `finished_at`."""
        self.finished_at: Sequence[float] = ()
        """When each of `finished` ended."""
        self.stopped: Mapping[str, str] = {}
        """By id, the status of each of `finished` that did not complete, such as `timeout`."""
        self.all_arrived = welcome.get("all_arrived", False)
        """With the trigger `all_arrived`: whether no later round will bring another job."""
        self.updated: list[JobView] = []
        """The jobs whose measurements or placement the cluster has changed since the last round."""
        self.refusals: Sequence[Reason] = ()
        """Why the last decision was refused, if it was."""
        self._jobs: dict[str, JobView] = {}
        self._jobs_sorted = True
        # A plain dict is slow to iterate after many removals from its front.
        self._waiting: OrderedDict[str, JobView] = OrderedDict()
        self._strays = Ordering(_submission, _one_lane)
        """The waiting jobs that joined the queue out of turn, which are not in `_waiting`."""
        self._last_order = -1
        self._shapes: dict[int, Shape] = {}
        self._node_descriptions: list[NodeDescription] = list(welcome["nodes"])
        self._orderings: dict[tuple[Key, Callable[[JobView], Hashable], bool], Ordering] = {}
        self._tenant_use: TenantUse | None = None
        self._plan: Plan | None = None
        self._proposed: Allocate | None = None
        self._refused: Sequence[Reason] = ()
        self._newcomers = [self._admit(fields) for fields in welcome["jobs"]]
        for node in welcome["nodes"]:
            if node["held"] or node["shared"] or "typed" in node:
                self.ledger.update(_whole(node))

    @property
    def nodes(self) -> Sequence[Node]:
        """Every node by its id, whether or not it is up."""
        return self.ledger.nodes

    @property
    def by_id(self) -> Mapping[str, JobView]:
        """The active jobs by their ids."""
        return self._jobs

    @property
    def jobs(self) -> Collection[JobView]:
        """The active jobs, in submission order."""
        if not self._jobs_sorted:
            self._jobs = dict(sorted(self._jobs.items(), key=lambda item: item[1].order))
            self._jobs_sorted = True
        return self._jobs.values()

    @property
    def waiting(self) -> Collection[JobView]:
        """The jobs with no placement, in submission order."""
        if self._strays.lanes:
            return MergedQueue(self._waiting.values(), self._strays.lanes[None])
        return self._waiting.values()

    @property
    def running(self) -> list[JobView]:
        """The jobs with a placement, in submission order."""
        return [job for _, _, job in self.running_by(_submission)]

    @property
    def at_slot_boundary(self) -> bool:
        """Whether a timeslot begins now."""
        return round(self.now / self.slot) * self.slot == self.now

    def capacity(self, resource: str = "gpu") -> float:
        """How much of a resource the cluster has, whether free or in use."""
        return self.ledger.capacity(resource)

    def plan(self) -> Plan:
        """Start a plan from the present state. It replaces any earlier plan of this round."""
        if self._plan is not None:
            self._plan.undo()
        plan = self._plan = Plan(self.ledger)
        return plan

    def waiting_by(self, key: Key, *, per_tenant: bool = False) -> Ordering:
        """The waiting jobs by `key`, then submission, in lanes of one shape (and tenant).

        They are sorted on each call, unless the key is marked `fixed_key` or `fixed_while_waiting`.
        """
        return self.ordering(key, _by_shape_and_tenant if per_tenant else _by_shape, False)

    def running_by(self, key: Key) -> Ordering:
        """The running jobs by `key`. They are sorted on each call, unless it is a `fixed_key`."""
        return self.ordering(key, _one_lane, True)

    def ordering(self, key: Key, lane: Callable[[JobView], Hashable], running: bool) -> Ordering:
        """The waiting or the running jobs by `key`. Those with the same `lane` share a lane."""
        ordering = self._orderings.get((key, lane, running))
        if ordering is None:
            jobs = [job for job in self._jobs.values() if running == bool(job.placement)]
            ordering = Ordering(key, lane, jobs)
            if is_fixed(key, running):
                # Drop the oldest ordering, in case a policy makes a new key in every round.
                if len(self._orderings) == _MOST_ORDERINGS:
                    del self._orderings[next(iter(self._orderings))]
                self._orderings[key, lane, running] = ordering
        return ordering

    def reorder(self, job: JobView) -> None:
        """Tell the orderings that the policy itself has changed the job's value of a fixed key."""
        self._reorder(job, True)

    @property
    def tenant_use(self) -> TenantUse:
        """What each tenant's jobs hold. It is kept up to date from its first use."""
        if self._tenant_use is None:
            self._tenant_use = TenantUse(self.ledger)
            for job in self._jobs.values():
                self._tenant_use.move(job, ())
        return self._tenant_use

    # For the Scheduler.

    def propose(self, allocate: Allocate) -> None:
        """Note a decision. It counts as applied unless `refuse` comes before the next round."""
        self._proposed = allocate

    def planned(self, allocate: Allocate) -> bool:
        """Whether all entries are just placements from the open plan, and so well formed."""
        if self._plan is None or len(allocate) != len(self._plan.booked):
            return False
        try:
            for job, placement in self._plan.booked.items():
                entry = allocate[job.id]
                if len(entry) != 1 or entry["placement"] is not placement:
                    return False
        except (KeyError, TypeError):
            return False
        return True

    def refuse(self, reasons: Sequence[Reason]) -> None:
        self._proposed, self._refused = None, reasons

    def advance(self, now: float, schedule: Schedule) -> None:
        """Take in a round's news."""
        self.now = now
        self.refusals, self._refused = self._refused, ()
        if self._proposed or self._plan:
            self._commit(schedule["finished"])
        jobs = self._jobs
        self.finished, self.updated, self.arrived = [], [], []
        self.finished_at, self.stopped = schedule["finished_at"], schedule.get("stopped", _NONE)
        if "all_arrived" in schedule:
            self.all_arrived = True
        for name in schedule["finished"]:
            job = jobs.pop(name)
            self.finished.append(job)
            self.ledger.give(name, job.shape, job.placement)
            self._set_placement(job, None)
        for update in schedule["updated"]:
            self.updated.append(self._update(update))
        for fields in schedule["arrived"]:
            self.arrived.append(self._admit(fields))
        if self._newcomers:
            self.arrived[:0] = [job for job in self._newcomers if job.id in jobs]
            self._newcomers = []
        for node in schedule["nodes"]:
            self._node_descriptions[node["id"]] = node
            self.ledger.update(_whole(node))

    def snapshot(self) -> Data:
        def described(job: JobView) -> Data:
            return {**job.fields, "placement": job.placement}

        return {
            "now": self.now,
            "slot": self.slot,
            "start_delay": self.start_delay,
            "max_nodes": self.max_nodes,
            "services": self.services,
            "nodes": self._node_descriptions,
            "jobs": [described(job) for job in self.jobs],
            "finished": [[described(job) for job in self.finished], self.finished_at],
            "stopped": dict(self.stopped),
            "all_arrived": self.all_arrived,
            "named": [[j.id for j in js] for js in (self.arrived, self.updated, self._newcomers)],
            "refusals": [self.refusals, self._refused],
            "proposed": self._proposed,
        }

    @classmethod
    def restored(cls, state: Data) -> "View":
        view = cls(state["now"], cast(ClusterState, state))
        view.arrived, view.updated, view._newcomers = (
            [view._jobs[name] for name in names] for names in state["named"]
        )
        finished, view.finished_at = state["finished"]
        view.finished = [JobView(view, fields, view._shape(fields)) for fields in finished]
        view.refusals, view._refused = state["refusals"]
        view._proposed, view.stopped = state["proposed"], state.get("stopped", _NONE)
        return view

    def _commit(self, finished: Sequence[str]) -> None:
        plan, proposed = self._plan, self._proposed or {}
        self._plan = self._proposed = None
        booked, unplanned = plan.booked if plan else {}, []
        for name in proposed:
            job, placement = self._jobs.get(name), proposed[name]["placement"]
            if job is None:
                continue
            if booked.get(job) == placement:
                self._set_placement(job, booked.pop(job))
            else:
                unplanned.append((job, as_placement(placement)))
        if plan and (booked or plan.switched):
            plan.undo()
        if unplanned:
            # In live mode, the entry for a job that finished meanwhile was dropped unchecked.
            gone = set(finished)
            for job, placement in unplanned:
                if job.id not in gone:
                    self._move(job, placement)

    def _shape(self, fields: JobDescription) -> Shape:
        if fields["shape"] not in self._shapes:
            self._shapes[fields["shape"]] = Shape.from_description(fields, self.ledger.resources)
        return self._shapes[fields["shape"]]

    def _admit(self, fields: JobDescription) -> JobView:
        job = JobView(self, fields, self._shapes.get(fields["shape"]) or self._shape(fields))
        self._jobs[job.id] = job
        if job.order < self._last_order:
            self._jobs_sorted = False
            self._strays.add(job)
        else:
            self._last_order, self._waiting[job.id] = job.order, job
        if placement := job.fields.pop("placement"):
            self._move(job, as_placement(placement))
        elif self._orderings:
            self._reorder(job, True)
        return job

    def _update(self, fields: JobUpdate) -> JobView:
        job = self._jobs[fields["id"]]
        job.fields.update(fields)
        if "shape" in fields:
            job.shape = self._shape(cast(JobDescription, job.fields))
        if "placement" in fields:
            placement = job.fields.pop("placement")
            self._move(job, placement if type(placement) is tuple else as_placement(placement))
        elif self._orderings:
            self._reorder(job, True)
        return job

    def _move(self, job: JobView, placement: Placement) -> None:
        self.ledger.give(job.id, job.shape, job.placement)
        self.ledger.take(job.id, job.shape, placement)
        self._set_placement(job, placement)

    def _set_placement(self, job: JobView, placement: Placement | None) -> None:
        """None means that the job has finished."""
        previous, job.placement = job.placement, placement or ()
        if placement == ():
            if previous:
                self._strays.add(job)
        elif not previous and self._waiting.pop(job.id, None) is None:
            self._strays.discard(job)
        if self._orderings:
            self._reorder(job, placement is not None)
        if self._tenant_use:
            self._tenant_use.move(job, previous)

    def _reorder(self, job: JobView, active: bool) -> None:
        for (_, _, running), ordering in self._orderings.items():
            ordering.discard(job)
            if active and running == bool(job.placement):
                ordering.add(job)


def _whole(node: NodeDescription) -> NodeDescription:
    """On the wire a node's capacity leaves out what is held; in a ledger it does not."""
    if held := node["held"]:
        return {**node, "capacity": {r: c + held.get(r, 0) for r, c in node["capacity"].items()}}
    return node


@fixed_key
def _submission(job: JobView) -> int:
    return 0
