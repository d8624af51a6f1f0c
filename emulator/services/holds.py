"""Holding a job back from the scheduler: for its dependencies, its eligible time, its quota."""

from collections.abc import Mapping, Set
from typing import Any

from emulator.config.schema import Params
from emulator.engine.invariants import require
from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED, REJECTED, UNFINISHED
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields, Placement
from emulator.services.quotas.claims import Quotas
from emulator.services.quotas.params import QuotaParams
from emulator.support.data import Data
from emulator.support.saved import Nested, Saved


def _can_grow(job: Job) -> bool:
    return any(role.max > role.requested for role in job.shape.roles.values())


def _needs_success(job: Job) -> bool:
    """A user who thinks between jobs submits the next however the last one ended."""
    return "think_time" not in job.spec


class Holds(Service):
    """It works below the scheduler, so it binds every policy, attached ones too."""

    name = "holds"
    order = 70
    columns: tuple[str, ...] = ("eligible", "quota_wait")
    remembers = False
    """Whether it keeps every job's outcome, which only dependencies need."""
    saved = Saved(
        outcomes="_outcomes",
        ended_at="_ended_at",
        dependents="_dependents",
        unmet="_unmet",
        doomed="_doomed",
        due="_due",
        ready_at="_ready_at",
        released_at="_released_at",
        timed="_timed",
        changed="_changed",
        held="_held",
        quotas=Nested("_quotas"),
        rebuilt="_jobs_can_grow",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        params = world.params
        self._quotas: Quotas | None = None
        if params.has(QuotaParams):
            self._quotas = Quotas(params.section(QuotaParams), world.ledger)
        self._outcomes: dict[str, bool] = {}
        """Whether each job that has ended was completed."""
        self._ended_at: dict[str, float] = {}
        self._dependents: dict[str, list[str]] = {}
        self._unmet: dict[str, int] = {}
        """For each job that waits for others, how many of them."""
        self._doomed: list[list[str]] = []
        self._due: list[str] = []
        self._ready_at: dict[str, float] = {}
        """When only its quota was left to hold a job."""
        self._released_at: dict[str, float] = {}
        self._timed = self._held = 0
        self._changed = self._jobs_can_grow = False

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "after" not in fields and ("eligible" in fields or params.has(QuotaParams))

    def job_submitted(self, job: Job) -> None:
        if not job.visible:  # its kind places it, without the scheduler
            return
        self.world.hold_back(job, self, "it is being checked")
        self._jobs_can_grow |= _can_grow(job)
        parents = job.spec.get("after", ())
        lost = [name for name in parents if self._outcomes.get(name) is False]
        if reason := self._quotas and self._quotas.rejection_reason(job):
            self._doomed.append([job.id, reason])
        elif lost and _needs_success(job):
            self._doom(job.id, lost[0])
        elif pending := [name for name in parents if name not in self._outcomes]:
            self.world.hold_back(job, self, f"it comes after {' and '.join(pending)}")
            self._unmet[job.id] = len(pending)
            for name in pending:
                self._dependents.setdefault(name, []).append(job.id)
        else:
            self._await_time(job)
        self._changed = True

    def annotate(self, job: Job) -> Fields | None:
        return self._quotas.describe(job) if self._quotas else None

    def _doom(self, name: str, parent: str) -> None:
        self._doomed.append([name, f"it comes after {parent}, which did not complete"])

    def _await_time(self, job: Job) -> None:
        eligible = job.spec.get("eligible", 0)
        if (pause := job.spec.get("think_time")) and (parents := job.spec.get("after")):
            eligible = max(eligible, *(self._ended_at.get(name, 0) + pause for name in parents))
        if eligible > self.world.now:
            self.world.hold_back(job, self, f"it is not eligible until {eligible:g} s")
            self._timed += 1
            self.world.call_at(eligible, self, job.id, late=True)
        else:
            self._ready(job)

    def timer(self, data: Any) -> None:
        self._timed -= 1
        if job := self.world.jobs.get(data):
            self._ready(job)

    def _ready(self, job: Job) -> None:
        self._changed = True
        self._ready_at[job.id] = self.world.now
        if self._quotas and self._quotas.size(job):
            self.world.hold_back(job, self, "its tenant is at its quota")
            self._quotas.enqueue(job)
        else:
            self._due.append(job.id)

    def job_ended(self, job: Job, status: str) -> Fields | None:
        ready, released = self._ready_at.pop(job.id, None), self._released_at.pop(job.id, None)
        if status != UNFINISHED:
            self._changed = True
            if self._quotas and released is not None:
                self._quotas.end(job)
            elif ready is not None and released is None:
                self._withdraw(job)
            self._unmet.pop(job.id, None)
            if self.remembers:
                self._outcomes[job.id] = status == COMPLETED
                self._ended_at[job.id] = self.world.now
            for name in self._dependents.pop(job.id, ()):
                self._parent_ended(name, job.id, status == COMPLETED)
        until = self.world.now if released is None else released
        return {
            "eligible": None if released is None else float(released),
            "quota_wait": 0.0 if ready is None else float(until - ready),
            "after": "|".join(job.spec.get("after", ())),
        }

    def _withdraw(self, job: Job) -> None:
        """A job has been stopped before it was let through."""
        if job.id in self._due:
            self._due.remove(job.id)
        elif self._quotas:
            self._quotas.withdraw(job)

    def _parent_ended(self, name: str, parent: str, completed: bool) -> None:
        if (unmet := self._unmet.pop(name, None)) is None:
            return
        if not completed and _needs_success(self.world.jobs[name]):
            self._doom(name, parent)
        elif unmet > 1:
            self._unmet[name] = unmet - 1
        else:
            self._await_time(self.world.jobs[name])

    def after_instant(self) -> None:
        if not self._changed:
            return
        world = self.world
        while self._doomed:
            name, reason = self._doomed.pop()
            if job := world.jobs.get(name):
                world.stop(job, REJECTED, reason)
        due, self._due = self._due, []
        for name in due + self._quotas.let_through() if self._quotas else due:
            self._held += world.now > self._ready_at[name]
            self._released_at[name] = world.now
            world.reveal(world.jobs[name])
        self._changed = False

    def about_to_release(self, at_most: int) -> int:
        """How many held jobs would go to the scheduler if the instant ended now."""
        within_quota = self._quotas.would_let_through(at_most) if self._quotas else 0
        return len(self._due) + within_quota

    def cut_down(self, planned: Mapping[Job, Placement]) -> Mapping[Job, Placement]:
        if self._quotas is None or not self._jobs_can_grow:
            return {}
        jobs = self.world.jobs
        return self._quotas.cut_down(planned, (jobs[name] for name in self._released_at))

    def expecting(self) -> bool:
        return self._timed > 0

    def summary(self) -> Fields:
        if self._quotas is None:
            return {}
        capped = {"capped": self._quotas.capped} if self._quotas.capped else {}
        return {"quotas": {"held": self._held, "borrowed": self._quotas.borrowed, **capped}}

    def restore(self, state: Data) -> None:
        super().restore(state)
        self._jobs_can_grow = any(map(_can_grow, self.world.jobs.values()))

    def validate(self) -> None:
        jobs = self.world.jobs
        for name in self._released_at:
            require(name in jobs and jobs[name].visible, f"job {name} was released, and is unseen")
        for name in self._unmet:
            require(name in jobs and not jobs[name].visible, f"job {name} is not held for others")
        if self._quotas:
            self._quotas.validate([jobs[name] for name in self._released_at])


class Dependencies(Holds):
    """The same for a workload in which some jobs come after others."""

    order = 20
    columns = (*Holds.columns, "after")
    remembers = True

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "after" in fields
