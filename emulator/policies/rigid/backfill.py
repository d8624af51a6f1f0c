"""EASY backfilling (Lifka, 1995)."""

import heapq
from collections.abc import Iterable

from emulator.policies import Decision, JobView, Plan, View
from emulator.policies.fit_filter import FilteredPlacer
from emulator.policies.indexes import Entry, Key, fixed_key, fixed_while_waiting
from emulator.policies.ordering import by_priority, by_submission, start_until_blocked
from emulator.policies.rigid.base import RigidPolicy
from emulator.policies.rigid.reservation import reserve


class Backfill(RigidPolicy):
    """Submission order; later jobs may start if they do not delay the first blocked one (EASY)."""

    kinds = {"rigid"}
    fill_estimates = True
    order: Key = staticmethod(by_submission)

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        self._start_delay = view.start_delay
        blocked = start_until_blocked(plan, self._queue(view), self.placer)
        if blocked is not None:
            self._backfill(view, plan, blocked)
        return plan.decision()

    def _queue(self, view: View) -> Iterable[JobView]:
        return view.waiting

    def _backfill(self, view: View, plan: Plan, blocked: JobView) -> None:
        waiting, shortest = view.waiting_by(self.order), view.waiting_by(self._time_needed)
        filtered = FilteredPlacer(plan, self.placer)
        filtered.sharpen()
        if not any(filtered.may_fit(lane[0][2]) for lane in waiting.lanes.values()):
            return
        now = view.now
        starting = sorted((now + self._time_needed(job), job.order, job) for job in plan.booked)
        ends = heapq.merge(view.running_by(self._expected_end), starting)
        reservation = reserve(plan, blocked, now, ends)

        def hopeful(job: JobView) -> bool:
            return filtered.may_fit(job) and (
                now + shortest.first_in_lane(job)[0] <= reservation.time or reservation.spares(job)
            )

        def skip_long(lane: list[Entry], position: int) -> int:
            """Pass over jobs too long to backfill, which gather at the front of a long queue."""
            if reservation.spares(lane[0][2]):
                return position
            return shortest.first_within(lane, position, now, reservation.time)

        for job in waiting.scan(hopeful, skip=skip_long):
            if job is blocked or job in plan.booked:
                continue
            if now + shortest.key_of(job) <= reservation.time:
                filtered.place(job)
            elif reservation.spares(job):
                reservation.start_beside(job, self.placer)

    def _delay(self, job: JobView) -> float:
        started_before = job.restarts if job.placement else job.restarts or job.attained
        return job.restart_delay if started_before else self._start_delay

    @fixed_while_waiting
    def _time_needed(self, job: JobView) -> float:
        """From placing a waiting job until its estimate runs out."""
        return self._delay(job) + max(0.0, (job.estimate or 0.0) - job.observed["progress"][0])

    @fixed_key
    def _expected_end(self, job: JobView) -> float:
        done, at, rate = job.observed["progress"]
        left = (job.estimate or 0.0) - done
        return float(at + left / rate if rate else (job.placed_at or 0.0) + self._delay(job) + left)


class PriorityBackfill(Backfill):
    """Highest priority first, with EASY backfilling: the nearest to Slurm's default scheduler."""

    order = staticmethod(by_priority)

    def _queue(self, view: View) -> Iterable[JobView]:
        return (job for _, _, job in view.waiting_by(by_priority))
