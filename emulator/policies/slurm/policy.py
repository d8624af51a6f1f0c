"""The policy `slurm`."""

import math
from collections.abc import Sequence
from random import Random
from typing import TypedDict, cast

from emulator.cluster.nodes import Node
from emulator.cluster.shape import Placement, as_placement
from emulator.policies import Decision, Policy, PolicyOptions, View
from emulator.policies.slurm import news
from emulator.policies.slurm.backfill import BackfillPass
from emulator.policies.slurm.clock import NEVER, PassClock, next_tick, random_phase
from emulator.policies.slurm.controller import Controller
from emulator.policies.slurm.fair_share import Usage
from emulator.policies.slurm.jobs import Job
from emulator.policies.slurm.main_pass import MainPass, try_at_submission
from emulator.policies.slurm.reasons import PRIORITY
from emulator.slurm.site import Partition, Site, SiteNode
from emulator.slurm.submission import SERVICE, Announcement
from emulator.support.data import Data

_FORMAT = 1
_DAY = 86400


class _SavedJob(TypedDict):
    eligible: float
    reason: str
    run: tuple[str, float, Placement] | None
    """Its partition, its start and its placement."""


class Slurm(Policy):
    """Slurm's main pass and backfill, as `slurm.site` sets them, or with Slurm's defaults."""

    Options = PolicyOptions
    kinds = {"rigid"}
    fixed_sizes = True
    resizes = False

    def start(self) -> None:
        self._controller: Controller | None = None
        self._saved: Data | None = None
        self._clock: PassClock
        self._blockers: list[str] = []
        self._unexplained: list[str] = []
        """The jobs that have joined the queue since the last main pass."""
        self._change_at = NEVER
        """When a reservation next begins or ends."""

    def decide(self, view: View) -> Decision:
        fresh = self._controller is None or self._controller.view is not view
        if fresh:
            self._saved = self.snapshot() or None
            self._controller = self._set_up(view)
        controller, clock, now = cast(Controller, self._controller), self._clock, view.now
        heard = news.take_in(controller, everything=fresh)
        self._unexplained += [job.id for job in heard.arrived]
        starts, stops = controller.starts, controller.stops
        self._stop_overdue(controller)
        if heard.changed or now >= self._change_at:
            clock.changed(now)
        self._try_interactive(controller, heard.arrived)
        if min(clock.asked_at, clock.full_at) <= now:
            self._main_pass(controller)
        if clock.backfill_at <= now:
            clock.backfill_ran()
            BackfillPass(controller).run()
        if (controller.starts, controller.stops) != (starts, stops) or controller.depends_on_time:
            clock.changed(now)
        if heard.asks_for_pass or controller.stops > stops:
            clock.ask(now)
        decision = controller.plan.decision(self._wake_at(controller))
        decision.log = controller.reasons.drain() or None
        return decision

    def _stop_overdue(self, controller: Controller) -> None:
        for name, time in list(controller.preemption.stops_at.items()):
            if time <= controller.now:
                controller.stop(controller.jobs[name])

    def _try_interactive(self, controller: Controller, arrived: list[Job]) -> None:
        for job in () if controller.site.scheduling.defer else arrived:
            if job.submission.get("interactive") and job.view.submitted == controller.now:
                for entry in job.entries:
                    if not job.run:
                        try_at_submission(controller, entry)

    def _main_pass(self, controller: Controller) -> None:
        full = self._clock.full_at <= controller.now
        depth = math.inf if full else controller.site.scheduling.default_queue_depth
        main = MainPass(controller)
        self._clock.main_ran(controller.now, saw_all=main.run(depth))
        # The pass gives no reason to the jobs behind one that blocks.
        for name in self._unexplained + self._blockers:
            job = controller.jobs.get(name)
            if job and not job.run and name not in controller.requeued:
                controller.reasons.give(job, controller.limit_on(job.entries[0]) or PRIORITY)
        self._unexplained, self._blockers = [], main.blockers

    def _wake_at(self, controller: Controller) -> float | None:
        self._change_at = min(NEVER, controller.reservations.next_change(controller.now))
        times = list(controller.preemption.stops_at.values())
        if controller.queue:
            times.append(self._change_at)
            if controller.priorities.changes:
                times.append(controller.usage.time + controller.site.priorities.calc_period)
        else:
            self._clock.rest()
        times.append(self._clock.next_pass)
        soonest = min(times + [job.eligible for job in controller.requeued.values()])
        return soonest if soonest < NEVER else None

    def _set_up(self, view: View) -> Controller:
        told = cast(Announcement | None, view.services.get(SERVICE))
        site = Site.from_data(told["site"]) if told else _default_site(view.nodes)
        origin, period = told["origin"] if told else 0.0, site.priorities.calc_period
        saved, self._saved = self._saved, None
        random = Random(self.seed)
        self._clock = PassClock(site.scheduling, random)
        phase = site.boot_time - origin if site.boot_time else random_phase(random, period)
        calculated_at = next_tick(view.now, phase, period) - period
        usage = Usage(site.priorities, calculated_at, told["usage"] if told else ())
        controller = Controller(site, origin, random.randrange(_DAY), usage, view)
        if saved:
            self._take_over(controller, saved)
        return controller

    def _take_over(self, controller: Controller, saved: Data) -> None:
        """Rebuild the records as they were after the last decision."""
        view, jobs = controller.view, cast(dict[str, _SavedJob], saved["jobs"])
        self._clock.restore(saved["clock"])
        controller.usage.restore(saved["usage"])
        controller.now, controller.up = saved["now"], int(saved["up"], 16)
        self._blockers, self._unexplained = saved["blockers"], saved["unexplained"]
        self._change_at = saved["change_at"]
        controller.update_priorities()
        seen = {job.id: job for job in (*view.finished, *view.jobs)}
        for name, state in jobs.items():
            if name not in seen:
                controller.usage.stop(name, view.now)
                continue
            job = controller.register(seen[name])
            job.eligible, job.reason = state["eligible"], state["reason"]
            if state["run"] is None:
                controller.enqueue(job)
                continue
            partition, start, placement = state["run"]
            entry = next(entry for entry in job.entries if entry.partition.name == partition)
            controller.occupy(entry, as_placement(placement), start)
        controller.preemption.stops_at = {n: t for n, t in saved["stops_at"].items() if n in seen}

    def snapshot(self) -> Data:
        if (controller := self._controller) is None:
            return self._saved or {}
        jobs = {
            name: _SavedJob(
                eligible=job.eligible,
                reason=job.reason,
                run=(run.partition.name, run.start, run.placement) if (run := job.run) else None,
            )
            for name, job in controller.jobs.items()
        }
        return {
            "format": _FORMAT,
            "now": controller.now,
            "up": f"{controller.up:x}",
            "jobs": jobs,
            "clock": self._clock.snapshot(),
            "usage": controller.usage.snapshot(),
            "stops_at": controller.preemption.stops_at,
            "blockers": self._blockers,
            "unexplained": self._unexplained,
            "change_at": self._change_at,
        }

    def restore(self, state: Data) -> None:
        self._controller, self._saved = None, state or None


def _default_site(nodes: Sequence[Node]) -> Site:
    """Slurm's defaults, with the cluster's partitions or else one of all its nodes."""
    names = sorted({name for node in nodes for name in node.partitions})
    members = {name: [node for node in nodes if name in node.partitions] for name in names}
    return Site(
        nodes=tuple(SiteNode(node.name) for node in nodes),
        partitions={
            name: Partition(name, tuple(node.name for node in own))
            for name, own in (members or {"all": list(nodes)}).items()
        },
    )
