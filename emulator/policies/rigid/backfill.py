"""EASY backfilling (Lifka, 1995)."""

import heapq
from operator import itemgetter

from emulator.policies import Decision, JobView, Plan, View
from emulator.policies.candidates import Candidates
from emulator.policies.indexes import Key, fixed_key
from emulator.policies.lane_index import LaneIndex
from emulator.policies.ordering import by_priority, by_submission
from emulator.policies.rigid.base import RigidPolicy
from emulator.policies.rigid.reservation import reserve

_FOR_EVER = 2.0**60
_rough_time = itemgetter(1)


class Backfill(RigidPolicy):
    """Submission order; later jobs may start if they do not delay the first blocked one (EASY)."""

    kinds = {"rigid"}
    fill_estimates = True
    order: Key = staticmethod(by_submission)

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        self._start_delay = view.start_delay
        walk = view.ordering(self.order, self._lane, False).walk()
        while job := walk.next(walk.all):
            if not (plan.may_fit(job) and plan.place(job, self.placer)):
                self._backfill(view, plan, walk, job)
                break
        return plan.decision()

    def _backfill(self, view: View, plan: Plan, walk: LaneIndex, blocked: JobView) -> None:
        candidates = Candidates(walk, plan, self.placer)
        candidates.survey()
        if not candidates.lanes:
            return
        now = view.now
        starting = sorted((now + self._time_needed(job), job.order, job) for job in plan.booked)
        ends = heapq.merge(view.running_by(self._expected_end), starting)
        reservation = reserve(plan, blocked, now, ends)
        short = ~walk.column(_rough_time).above(int(min(reservation.time - now + 1, _FOR_EVER)))
        spared = reservation.spared(walk.shapes, candidates.lanes)
        while job := walk.next(candidates.lanes & (short | spared)):
            if now + self._time_needed(job) <= reservation.time:
                started = candidates.place(job)
            elif started := plan.may_fit(job) and reservation.start_beside(job, self.placer):
                candidates.note_start()
            else:
                # Another job like it would fare no better, until something has changed.
                spared &= ~walk.shapes.same(job.shape)
            if started:
                spared = reservation.spared(walk.shapes, candidates.lanes)

    def _lane(self, job: JobView) -> tuple[int, int]:
        """Its shape, and the time that it needs, rounded down to five binary digits."""
        seconds = int(min(self._time_needed(job), _FOR_EVER))
        dropped = max(seconds.bit_length() - 5, 0)
        return job.shape.id, seconds >> dropped << dropped

    def _delay(self, job: JobView) -> float:
        started_before = job.restarts if job.placement else job.restarts or job.attained
        return job.restart_delay if started_before else self._start_delay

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
