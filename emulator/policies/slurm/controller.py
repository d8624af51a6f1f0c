"""What the controller knows, and the steps from which both of its passes are made."""

import numpy as np

from emulator.cluster.shape import Placement
from emulator.policies.job_view import JobView
from emulator.policies.slurm import reasons
from emulator.policies.slurm.capacity import Capacity, Rooms, fits
from emulator.policies.slurm.fair_share import Usage
from emulator.policies.slurm.jobs import Entry, Job, JobMaker, Run
from emulator.policies.slurm.node_sets import NodeSet, from_flags, node_set
from emulator.policies.slurm.outlook import Outlook
from emulator.policies.slurm.preemption import Preemption
from emulator.policies.slurm.priority import PriorityRule
from emulator.policies.slurm.queue import Queue
from emulator.policies.slurm.reservations import Reservations
from emulator.policies.slurm.selection import Selector
from emulator.policies.slurm.tally import Tally
from emulator.policies.view import View
from emulator.slurm.accounting import Accounts, allocated, billing, usage_rate
from emulator.slurm.site import Site, Tres

STARTED, BUSY = "started", "busy"
"""How a try can end, beside with the reason of a limit."""


class Controller:
    def __init__(
        self, site: Site, origin: float, alignment: float, usage: Usage, view: View
    ) -> None:
        """`origin` is the date of time 0. Backfill adds `alignment` to a time that it rounds."""
        self.site, self.alignment, self.usage, self.view = site, alignment, usage, view
        accounts = Accounts(site)
        self.maker = JobMaker(site, accounts, view)
        self.priorities = PriorityRule(accounts)
        self.queue = Queue(site, self.priorities)
        self.capacity = Capacity(view.ledger)
        self.tally = Tally()
        self.reservations = Reservations(site, origin)
        self.preemption = Preemption(accounts, self.capacity)
        self.reasons = reasons.Reasons(self.priorities)
        self.plan = view.plan()
        self.now = view.now
        self.up: NodeSet = 0
        self.jobs: dict[str, Job] = {}
        self.requeued: dict[str, Job] = {}
        """The jobs that are out of the queue until they are eligible again."""
        self.starts = self.stops = 0
        """How many jobs it has started, and how many it has preempted."""
        self._timed_rules = _has_timed_rules(site)
        self._outlooks: dict[frozenset[str], Outlook] = {}
        self._selector = Selector([node.weight for node in site.nodes])
        self._calculated_at: float | None = None

    @property
    def depends_on_time(self) -> bool:
        """Whether a pass could come out otherwise than the last, though nothing has happened."""
        return self._timed_rules or bool(self.reservations.spells)

    def open_round(self) -> None:
        self.now, self.plan = self.view.now, self.view.plan()
        self.up = from_flags(np.frombuffer(self.view.ledger.up, np.uint8))
        self._outlooks = {}
        self.reservations.forget_past(self.now)

    def update_priorities(self) -> bool:
        """If a period is over. Returns whether a pass could now come out otherwise."""
        if not self.priorities.changes or self.usage.time == self._calculated_at:
            return False
        self._calculated_at = self.usage.time
        self.priorities.recalculate(self.usage.time, self.usage.amounts)
        return self.queue.sort() or bool(self.site.scheduling.bf_min_prio_reserve)

    # Jobs coming and going.

    def register(self, seen: JobView) -> Job:
        job = self.jobs[seen.id] = self.maker.job(seen)
        for entry in job.entries:
            entry.fixed_priority = self.priorities.fixed(entry)
        return job

    def enqueue(self, job: Job) -> None:
        if job.eligible > self.now:
            self.requeued[job.id] = job
            self.reasons.give(job, reasons.BEGIN_TIME)
        else:
            self.queue.add(job)

    def dequeue(self, job: Job) -> None:
        if self.requeued.pop(job.id, None) is None:
            self.queue.remove(job)

    def occupy(self, entry: Entry, placement: Placement, start: float) -> None:
        """Count a placement that the ledger has."""
        job, nodes = entry.job, node_set(node for node, _, _ in placement)
        tres = self._held(entry, placement)
        job.run = Run(entry.partition, start, placement, tres, entry.bounds, nodes)
        self.capacity.add(job)
        self._outlooks = {}
        self.tally.count(job, 1)
        self.preemption.started(job)

    def charge(self, entry: Entry) -> None:
        job = entry.job
        if job.run and entry.association is not None and self.priorities.settings.weight_fairshare:
            rate = usage_rate(job.run.tres, entry.partition, job.submission["qos"], self.site)
            self.usage.start(job.id, entry.association, rate, job.run.start)

    def vacate(self, job: Job, time: float) -> None:
        self.usage.stop(job.id, time)
        self.capacity.remove(job)
        self._outlooks = {}
        self.tally.count(job, -1)
        self.preemption.stopped(job)
        job.run = None

    def requeue(self, job: Job, delay: float) -> None:
        """It loses its age too."""
        self.vacate(job, self.now)
        job.eligible = self.now + delay
        self.enqueue(job)

    # The steps of a pass.

    def limit_on(self, entry: Entry) -> str | None:
        if not entry.bounds.rules:
            return None
        asked = entry.job.submission["tres"]
        if any(rule.measure == "billing" for rule in entry.bounds.rules):
            asked = {**asked, "billing": int(billing(asked, entry.partition, self.site))}
        return self.tally.limit_on(entry, self.now, asked)

    def may_hold_nodes(self, entry: Entry) -> bool:
        """Whether a job that has to wait blocks its partition, and is promised nodes."""
        settings, qos = self.site.scheduling, self.site.qos.get(entry.job.submission["qos"])
        return (
            entry.priority >= settings.bf_min_prio_reserve
            and self.now - entry.job.eligible >= settings.bf_min_age_reserve
            and not (qos and "noreserve" in qos.flags)
        )

    def outlook(self, entry: Entry) -> Outlook:
        """With the jobs that it may preempt counted as gone."""
        return self._outlook(self.preemption.victims_of(entry))

    def _outlook(self, victims: frozenset[str] = frozenset()) -> Outlook:
        if victims not in self._outlooks:
            gone = self.preemption.candidates(victims, self.now)
            self._outlooks[victims] = Outlook(self.capacity, gone, self.alignment)
        return self._outlooks[victims]

    def place(self, entry: Entry, rooms: Rooms, among: NodeSet) -> Placement:
        shape, least_loaded = entry.job.shape, entry.partition.least_loaded
        return self._selector.select(shape, rooms, among, least_loaded=least_loaded)

    def try_to_start(self, entry: Entry, among: NodeSet, by: str) -> str:
        """If it fits only once others are stopped, they are, and it starts in a later pass."""
        outcome = self.book(entry, among)
        if outcome == STARTED:
            self.launch(entry, by)
        elif outcome == BUSY and self.preemption.victims_of(entry):
            self._preempt_for(entry, among)
        return outcome

    def book(self, entry: Entry, among: NodeSet) -> str:
        """Give the job nodes in the plan. `launch` or `cancel_booking` must follow."""
        job, shape = entry.job, entry.job.shape
        if not fits(shape, rooms := self._outlook().rooms(shape), among):
            return BUSY
        placement = self.place(entry, rooms, among)
        if shape.constraints.violation(placement, self.view.nodes):
            # It has a constraint that Slurm's selection does not know, as on a topology.
            placement = self.plan.find(job.view) or ()
            if not placement or node_set(node for node, _, _ in placement) & ~among:
                return BUSY
        if entry.bounds.rules:
            held = self._held(entry, placement)
            if limit := self.tally.limit_on_placed(entry, self.now, held, placement):
                return limit
        if not self.plan.assign(job.view, placement):
            return BUSY
        self.occupy(entry, placement, self.now)
        return STARTED

    def cancel_booking(self, job: Job) -> None:
        self.plan.release(job.view)
        self.vacate(job, self.now)

    def launch(self, entry: Entry, by: str) -> None:
        self.reasons.started(entry, by)
        self.queue.remove(entry.job)
        self.charge(entry)
        self.starts += 1

    def start_together(self, parts: list[tuple[Entry, NodeSet]], by: str) -> bool:
        """Start all the parts of a heterogeneous job, or none."""
        booked = []
        for entry, among in parts:
            if self.limit_on(entry) or self.book(entry, among) != STARTED:
                break
            booked.append(entry)
        for entry in booked:
            if len(booked) == len(parts):
                self.launch(entry, by)
            else:
                self.cancel_booking(entry.job)
        return len(booked) == len(parts)

    def stop(self, job: Job) -> None:
        """Preempt a job now."""
        mode = self.preemption.mode(job)
        self.stops += 1
        if mode == "cancel":
            self.plan.kill(job.view)
            self.vacate(job, self.now)
            del self.jobs[job.id]
        else:
            self.plan.release(job.view)
            self.requeue(job, 0 if mode == "suspend" else self.site.preemption.requeue_delay)

    def _preempt_for(self, entry: Entry, among: NodeSet) -> None:
        preemption, shape = self.preemption, entry.job.shape
        if not fits(shape, self.outlook(entry).rooms(shape), among):
            return
        for job in preemption.choose(entry, among, self.now, lambda r: self.place(entry, r, among)):
            # One that this round has started is stopped in the next, once the cluster has it.
            grace = preemption.grace_time(job) or float(not job.view.placement)
            if grace:
                preemption.stops_at.setdefault(job.id, self.now + grace)
            else:
                self.stop(job)

    def _held(self, entry: Entry, placement: Placement) -> Tres:
        tres = allocated(entry.job.submission, entry.job.shape, placement, self.view.nodes)
        tres["billing"] = int(billing(tres, entry.partition, self.site))
        return tres


def _has_timed_rules(site: Site) -> bool:
    limits = [each.limits for each in site.qos.values()] + [a.limits for a in site.associations]
    return bool(
        site.scheduling.bf_min_age_reserve
        or site.preemption.exempt_time
        or any(each.preempt_exempt_time for each in site.qos.values())
        or (site.enforces_limits and any(each.group_tres_run_minutes for each in limits))
    )
