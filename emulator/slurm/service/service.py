"""The service that binds every scheduler to a site, and tells it of the site."""

from collections.abc import Set
from typing import Any, cast

from emulator.cluster.nodes import Node
from emulator.cluster.placers import find_placement
from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED, TIMEOUT, UNFINISHED
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.slurm.params import SlurmParams
from emulator.slurm.placing import placement_on
from emulator.slurm.service.holds import SiteHolds, fate_of
from emulator.slurm.service.outages import Outages
from emulator.slurm.service.runs import Runs
from emulator.slurm.submission import SERVICE, Announcement, SiteSpec, Submission
from emulator.support.data import Data
from emulator.support.saved import Nested, Saved


def _submission(job: Job) -> Submission | None:
    """None for a job that was submitted to the run itself."""
    return cast(SiteSpec, job.spec).get("slurm")


class SiteService(Service):
    name = SERVICE
    order = 75
    columns = ("partition", "qos", "account", "user", "cpus", "nodes", "time_limit", "eligible")
    saved = Saved(
        holds=Nested("_holds"),
        outages=Nested("_outages"),
        runs=Nested("_runs"),
        books=Nested("_books"),
        to_pin="_to_pin",
        rebuilt="_window",
    )

    def __init__(self, world: World) -> None:
        # Every run imports every service, and most have no use for these.
        from emulator.slurm.service.books import Books
        from emulator.slurm.site_folder import site_of
        from emulator.slurm.workload import window_of

        super().__init__(world)
        if "quotas" in world.params.resolved():
            cause = "cannot be used with slurm.site; give the site limits with slurm.set"
            raise world.params.error("quotas", cause)
        self._window = window_of(world.params)
        self._holds, self._outages, self._runs = SiteHolds(self), Outages(self), Runs(self)
        self._books = Books(world, self._window, site_of(world.params).recorded)
        self._to_pin: list[str] = []

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return params.has(SlurmParams)

    def start(self) -> None:
        self._outages.start(self._window)

    def announce(self) -> Data:
        site, origin = self._window.site.to_data(), self._window.origin
        return dict(Announcement(site=site, origin=origin, usage=self._books.usage()))

    def annotate(self, job: Job) -> Fields | None:
        if (submission := _submission(job)) is None:
            return None
        spec = cast(SiteSpec, job.spec)
        released = self._holds.released_at.get(job.id, job.submitted)
        released = self._holds.ready_at.get(job.id, released)
        if released > job.submitted or "eligible" not in submission:
            submission = {**submission, "eligible": released}
        fields = {SERVICE: submission, "limit": spec.get("estimate")}
        return (
            {**fields, "recorded": spec["recording"]} if self.world.subscription.oracle else fields
        )

    def arrival_rejection_reason(self, job: Job) -> str | None:
        fate, submission = fate_of(job), _submission(job)
        if "barred" in fate and fate.get("refused"):
            return f"Slurm would refuse it ({fate['barred']})"
        if "barred" in fate and "cancel" not in job.spec:
            return f"Slurm would keep it pending for ever ({fate['barred']})"
        if submission and (limit := self._books.submit_limit(submission)):
            return f"Slurm would refuse it ({limit})"
        return None

    def job_submitted(self, job: Job) -> None:
        if submission := _submission(job):
            self._books.job_submitted(job.id, submission)
        self._holds.job_submitted(job)
        self._runs.job_submitted(job)
        if "running_on" in fate_of(job):
            self._to_pin.append(job.id)

    def job_moving(self, job: Job) -> None:
        if (submission := _submission(job)) is None:
            return
        world, suspended = self.world, False
        if job.placement:
            self._books.run_ended(job.id)
            suspended = self._books.preempt_mode(job, submission) == "suspend"
        elif job.started is None and "awaited" in fate_of(job):
            self._holds.job_started(job)
            # A job that this start lets go needs a round after the decision that made it.
            world.call_at(world.now, self, ["look again"])
        self._runs.job_moving(job, keeps_work=suspended)

    def job_ended(self, job: Job, status: str) -> Fields | None:
        if (submission := _submission(job)) is None:
            return None
        spec, fate = cast(SiteSpec, job.spec), fate_of(job)
        eligible = self._holds.released_at.get(job.id, None if job.hold else job.submitted)
        if status != UNFINISHED:
            # A job whose end history does not give has not failed by running to its limit.
            done = status == COMPLETED or (status == TIMEOUT and fate.get("outlasts", False))
            self._holds.job_ended(job, failed=not done or fate.get("fails", False))
            self._runs.job_ended(job)
            self._books.job_ended(job.id)
        return {
            **{name: submission[name] for name in ("qos", "account", "user")},
            "partition": spec["partition"],
            "cpus": float(spec["cpus"]),
            "nodes": spec.get("min_nodes", 1),
            "time_limit": spec.get("estimate"),
            "eligible": eligible,
        }

    def timer(self, data: Any) -> None:
        match data:
            case ["begin", job]:
                self._holds.time_has_come(job)
            case ["limit", job]:
                self._runs.limit_reached(job)
            case ["give up", job]:
                self._runs.give_up(job)
            case ["out", node, health]:
                self._outages.begin(node, health)
            case ["back", node, health]:
                self._outages.end(node, health)

    def node_changed(self, node: Node) -> None:
        self._outages.node_changed(node)

    def after_instant(self) -> None:
        if self._to_pin:
            self._pin()
        self._holds.release_due()
        for job in self._runs.set_timers():
            if submission := _submission(job):
                self._books.run_began(job, submission)

    def expecting(self) -> bool:
        return self._holds.timers > 0 or self._outages.returns > 0

    def _pin(self) -> None:
        """Start the jobs that were running when the window began: where they were, if possible."""
        world, ledger = self.world, self.world.ledger
        jobs, self._to_pin = [world.jobs[name] for name in self._to_pin], []
        # Jobs on one node come first, as only their share of it is known.
        for job in sorted(jobs, key=lambda job: len(fate_of(job)["running_on"])):
            if placement := placement_on(ledger, job.shape, fate_of(job)["running_on"]):
                world.move(job, placement, "running when the window began")
        for job in jobs:
            if not job.placement and (placement := find_placement(ledger, job.shape)):
                world.move(job, placement, "running when the window began")
