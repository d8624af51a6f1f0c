"""Starting jobs from a long queue, of which few fit."""

from emulator.cluster.placers import Placer, best_fit
from emulator.policies.fit_filter import FitFilter
from emulator.policies.job_view import JobView
from emulator.policies.lane_index import LaneIndex
from emulator.policies.plan import Plan
from emulator.policies.shape_index import ShapeIndex


class Candidates:
    """The lanes whose jobs may still fit, on a plan that releases nothing from now on.

    At first it goes by the cluster's totals, which costs least. Each job that then finds no place
    rules out those that ask for more, and those for which no single node has enough.
    """

    def __init__(self, walk: LaneIndex, plan: Plan, placer: Placer) -> None:
        self._shapes: ShapeIndex = walk.shapes
        self._plan, self._placer = plan, placer
        self.lanes = self._shapes.within_spare(walk.all, plan.ledger)
        self._surveyed = False

    def place(self, job: JobView) -> bool:
        plan = self._plan
        if plan.may_fit(job) and plan.place(job, self._placer):
            self.note_start()
            return True
        self.note_failure(job)
        return False

    def note_start(self) -> None:
        """The plan has placed a job."""
        self.lanes = self._shapes.within_spare(self.lanes, self._plan.ledger)
        self._surveyed = False

    def note_failure(self, job: JobView) -> None:
        """The placer has found no place for a job."""
        # A user's placer may turn down a job that fits.
        if self._placer is best_fit or self._plan.find(job) is None:
            self.lanes ^= self._shapes.no_smaller(self.lanes, job.shape)
        else:
            self.lanes &= ~self._shapes.same(job.shape)
        self.survey()

    def survey(self) -> None:
        """Rule out the jobs for which no single node has enough."""
        if self.lanes and not self._surveyed:
            self.lanes = self._shapes.admitted(self.lanes, FitFilter(self._plan.ledger))
            self._surveyed = True
