"""What one Batsim scheduler has been told and has ordered, from its beginning to its end."""

import heapq
import re
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from emulator.bridges.base import Remarks, turn_away
from emulator.bridges.batsim import messages
from emulator.bridges.batsim.hosts import Hosts
from emulator.bridges.batsim.link import Link
from emulator.bridges.batsim.messages import CallMeLater, Event, Execute, Kill, Order, Reject
from emulator.cluster.shape import Placement
from emulator.engine.lifecycle import TIMEOUT
from emulator.policies import Decision, JobView, View
from emulator.support.errors import PolicyError, excerpt

RESUBMITTED, WITHDRAWN = "batsim_resubmitted", "batsim_withdrawn"
_SPARE_REQUESTS = 1000
"""Beyond two for each job, so many requests at one instant are taken for a loop."""
_SMALL_NUMBER = re.compile("[0-9]{1,9}")
_FIRST_NUMBER = 10**9
"""Above every id that is kept as it is."""


@dataclass
class Submission:
    """A job as the scheduler knows it. One that loses its hosts is submitted again, as another."""

    name: str
    job: str
    size: int
    walltime: float
    attempt: int
    alloc: str = ""
    hosts: set[int] = field(default_factory=set)
    placement: Placement = ()
    started: float = 0.0


class _Pending(NamedTuple):
    at: float
    order: Order
    request: int
    """The number of the request that it answers."""


class Simulation:
    def __init__(
        self, link: Link, hosts: Hosts, remarks: Remarks, *, rejects: bool, numbered: bool
    ) -> None:
        """With `rejects`, a job that Batsim cannot express is rejected, and fails no run."""
        self._link, self._hosts, self._remarks, self._rejects = link, hosts, remarks, rejects
        self._numbers = count(_FIRST_NUMBER) if numbered else None
        self._submissions: dict[str, Submission] = {}
        """By Batsim's name, all that the scheduler takes for waiting or running."""
        self._of_job: dict[str, Submission] = {}
        """The same by job, without those that were cancelled while they waited."""
        self._running: dict[str, Submission] = {}
        self._occupants: dict[int, str] = {}
        self._unavailable: dict[int, int] = {}
        """For each node that is not up, the number of the request that says so."""
        self._obstacles: dict[int, str | None] = {}
        """For each shape, why Batsim cannot express it."""
        self._events: list[Event] = []
        self._orders: deque[_Pending] = deque()
        self._calls: list[float] = []
        self._requests = 0
        self._busy_until = 0.0
        self._told_all_arrived = False

    def agrees_with(self, view: View) -> bool:
        """Whether the scheduler's last orders are what was carried out."""
        lost = {job.id for job in view.updated if not job.placement}
        still_running = 0
        for name, submission in self._running.items():
            if name in view.by_id and name not in lost:
                if view.by_id[name].placement != submission.placement:
                    return False
                still_running += 1
        return not view.refusals and still_running == len(view.by_id) - len(view.waiting)

    def decide(self, view: View) -> Decision:
        self._view, self._plan = view, view.plan()
        if self._requests:
            self._report_ended(view)
            self._report_nodes(view)
            for job in view.updated:
                if job.id in self._running and not job.placement:
                    self._resubmit(self._running[job.id])
            arrived = [job for job in view.arrived if job.id not in self._of_job]
        else:
            self._send(view.now, [messages.simulation_begins(view.now, self._hosts.describe())])
            self._report_nodes(view)
            # Batsim has no word for a job that runs already, so those come first and start anew.
            arrived = [*view.running, *view.waiting]
        for job in arrived:
            self._plan.release(job)
            self._admit(job)
        if view.all_arrived and not self._told_all_arrived:
            self._told_all_arrived = True
            self._events.append(messages.no_more_jobs(view.now))
        self._converse(view.now)
        return self._plan.decision(self._next_wake_up())

    def end(self, view: View) -> None:
        self._report_ended(view)
        self._link.end(max(view.now, self._busy_until), self._events)

    def _report_ended(self, view: View) -> None:
        for job, at in zip(view.finished, view.finished_at, strict=True):
            if job.id in self._running:
                state = messages.KILLED if job.id in view.stopped else messages.COMPLETED
                state = messages.WALLTIME_REACHED if view.stopped.get(job.id) == TIMEOUT else state
                self._complete(self._running[job.id], state, at)
            self._of_job.pop(job.id, None)
        # The new view of a branch does not list what ended just before it.
        for name in [name for name in self._running if name not in view.by_id]:
            self._complete(self._running[name], messages.COMPLETED, view.now)

    def _report_nodes(self, view: View) -> None:
        if view.ledger.held:
            raise PolicyError("Batsim's hosts cannot be shared with inference pods")
        down = (
            set()
            if view.ledger.all_up()
            else {n for n in self._hosts.of_node if not view.ledger.up[n]}
        )
        repaired, failed = self._unavailable.keys() - down, down - self._unavailable.keys()
        for nodes, available in ((failed, False), (repaired, True)):
            if nodes:
                hosts = [self._hosts.of_node[node] for node in sorted(nodes)]
                self._events.append(messages.availability(view.now, hosts, available))
        self._unavailable = {n: self._unavailable.get(n, self._requests + 1) for n in down}

    def _admit(self, job: JobView) -> None:
        if job.shape.id not in self._obstacles:
            self._obstacles[job.shape.id] = self._hosts.why_inexpressible(job.shape)
        if (obstacle := self._obstacles[job.shape.id]) is None:
            self._submit(job, attempt=1)
            return
        cause = f"Batsim's protocol cannot express job {job.id}: {obstacle}"
        if not self._rejects:
            raise PolicyError(f'{cause}; scheduler.options.unsupported="reject" rejects such jobs')
        self._remarks.warn("job rejected", cause)
        turn_away(self._plan, job)

    def _submit(self, job: JobView, attempt: int) -> None:
        name = job.id + (f"#retry{attempt - 1}" if attempt > 1 else "")
        if self._numbers and not _SMALL_NUMBER.fullmatch(name):
            name = str(next(self._numbers))
        name = f"{messages.WORKLOAD}!{name}"
        (role,) = job.roles.values()
        walltime = job.estimate or job.limit or messages.NO_WALLTIME
        if walltime == messages.NO_WALLTIME:
            advice = "a scheduler that backfills needs scheduler.options.fill_estimates"
            self._remarks.warn("no walltime", f"job {job.id} has none; {advice}", at_most=1)
        submission = Submission(name, job.id, role.requested, walltime, attempt)
        self._submissions[name] = self._of_job[job.id] = submission
        now = self._view.now
        self._events.append(
            messages.job_submitted(now, name, job.submitted, role.requested, walltime)
        )

    def _resubmit(self, submission: Submission) -> None:
        self._complete(submission, messages.KILLED, self._view.now)
        self._submit(self._view.by_id[submission.job], submission.attempt + 1)
        self._remarks.counters[RESUBMITTED] += 1

    def _complete(self, submission: Submission, state: str, at: float) -> None:
        self._forget(submission)
        self._events.append(messages.job_completed(at, submission.name, state, submission.alloc))

    def _forget(self, submission: Submission) -> None:
        del self._submissions[submission.name]
        self._of_job.pop(submission.job, None)
        self._running.pop(submission.job, None)
        for host in submission.hosts:
            del self._occupants[host]

    def _converse(self, now: float) -> None:
        """Carry out what is due and send what has happened, until neither is left."""
        for _ in range(_SPARE_REQUESTS + 2 * len(self._submissions)):
            while self._orders and self._orders[0].at <= now:
                self._carry_out(self._orders.popleft())
            while self._calls and self._calls[0] <= now:
                heapq.heappop(self._calls)
                self._events.append(messages.requested_call(now))
            if not self._events or self._busy_until > now:
                return
            events, self._events = self._events, []
            self._send(now, events)
        raise self._link.failure("keeps asking to be called, and lets no time pass")

    def _send(self, now: float, events: list[Event]) -> None:
        self._requests += 1
        self._busy_until, orders = self._link.ask(now, events)
        self._orders += (_Pending(at, order, self._requests) for at, order in orders)

    def _next_wake_up(self) -> float | None:
        times = [self._orders[0].at] if self._orders else []
        times += [self._busy_until] if self._events else []
        return min(times + self._calls[:1], default=None)

    def _carry_out(self, pending: _Pending) -> None:
        match pending.order:
            case Execute(name, alloc):
                self._execute(self._waiting(name, "executed"), alloc, pending.request)
            case Reject(name):
                self._dismiss(self._waiting(name, "rejected"))
            case Kill(names):
                self._kill(names)
            case CallMeLater(at):
                heapq.heappush(self._calls, at)

    def _waiting(self, name: str, verb: str) -> Submission:
        submission = self._submissions.get(name)
        if submission is None or submission.hosts:
            raise self._link.failure(f"{verb} job {excerpt(name)}, which is not waiting")
        return submission

    def _execute(self, submission: Submission, alloc: str, request: int) -> None:
        hosts = self._checked_hosts(submission, alloc, request)
        submission.alloc, now = alloc, self._view.now
        if (job := self._view.by_id.get(submission.job)) is None:
            # Batsim cannot withdraw a waiting job, so one that was cancelled ends as it starts.
            self._complete(submission, messages.KILLED, now)
            self._remarks.counters[WITHDRAWN] += 1
        elif any(self._hosts.node_of[host] in self._unavailable for host in hosts):
            self._resubmit(submission)  # the node failed before the scheduler could know
        else:
            submission.placement = self._hosts.placement(job.shape, hosts)
            if not self._plan.assign(job, submission.placement):
                raise self._link.failure(f"put job {job.id} on hosts {alloc}, which lack room")
            submission.hosts, submission.started = hosts, now
            self._running[job.id] = submission
            self._occupants.update(dict.fromkeys(hosts, submission.name))

    def _checked_hosts(self, submission: Submission, alloc: str, request: int) -> set[int]:
        did, total = f"put job {submission.name} on", len(self._hosts.node_of)
        try:
            hosts = messages.hosts_in(alloc, total)
        except ValueError:
            raise self._link.failure(f"{did} {excerpt(alloc)}, of hosts 0-{total - 1}") from None
        if len(hosts) != submission.size:
            raise self._link.failure(f"{did} {excerpt(alloc)}, but its res is {submission.size}")
        for host in sorted(hosts):
            if other := self._occupants.get(host):
                raise self._link.failure(
                    f"{did} host {host}, which job {other} has (over_capacity)"
                )
            if self._unavailable.get(self._hosts.node_of[host], request) < request:
                raise self._link.failure(f"{did} host {host}, which it knows to be unavailable")
        return hosts

    def _dismiss(self, submission: Submission) -> None:
        self._forget(submission)
        if job := self._view.by_id.get(submission.job):
            if submission.attempt > 1:
                self._plan.kill(job)
            else:
                turn_away(self._plan, job)

    def _kill(self, names: list[str]) -> None:
        now, progress = self._view.now, {}
        for submission in filter(None, map(self._submissions.get, names)):
            if submission.hosts:
                elapsed = now - submission.started
                progress[submission.name] = min(1.0, max(0.0, elapsed / submission.walltime))
                self._complete(submission, messages.KILLED, now)
            else:
                progress[submission.name] = 0.0
                self._forget(submission)
            if job := self._view.by_id.get(submission.job):
                self._plan.kill(job)
        # pybatsim wants the progress of every job in an event, or of none.
        if progress:
            self._events.append(messages.jobs_killed(now, list(progress), progress))
        if ended_before := [name for name in names if name not in progress]:
            self._events.append(messages.jobs_killed(now, ended_before, {}))
