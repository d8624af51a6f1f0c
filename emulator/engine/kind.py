"""What a kind of job must define, and what it may."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from emulator.cluster.shape import Placement
from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.service import Service
from emulator.protocol import Fields, Observed

AnyJob = TypeVar("AnyJob", bound=Job)


class Kind(Service, ABC, Generic[AnyJob]):
    """Turns a placement into a rate. One instance serves all jobs of the kind in a run."""

    entry_keys: ClassVar[frozenset[str]] = frozenset()
    """What a job's entry in `allocate` may hold beside `placement`."""
    length_field: ClassVar[str] = "duration"
    """The field of a spec, if any, that is roughly its run time in seconds."""

    @classmethod
    def scheduled(cls, params: Params) -> bool:
        """False if the kind hides its jobs and places them itself, so that any policy will do."""
        return True

    @abstractmethod
    def create(self, spec: Any) -> AnyJob:
        """Build the job, with a shape from `World.shape`. Also called to restore a snapshot.

        Give `spec` the type of the kind's own `JobSpec`, and likewise `entry` below.
        """

    def rejection_reason(self, job: AnyJob) -> str | None:
        """Why the job could never run on this cluster, if so."""
        return self.world.why_unfit(job.shape)

    # What the scheduler sees.

    def declare(self, job: AnyJob) -> Fields | None:
        """Further fields of the job on the wire, which never change."""
        return None

    def observe(self, job: AnyJob) -> Fields:
        """The job's `observed`, as a new dict. Sent again, whole, after `World.touch`.

        It must change nothing: how often it is called depends on the scheduler.
        """
        observed: Observed = {"progress": [job.done, job.since, job.rate]}
        return observed

    def truth(self, job: AnyJob) -> Fields:
        """What only an oracle sees."""
        return {}

    # What the scheduler decides.

    def refusal_reason(
        self, job: AnyJob, placement: Placement, entry: Any
    ) -> tuple[str, str] | None:
        """A code and a message to refuse the entry with. Its values come from outside."""
        return None

    def configure(self, job: AnyJob, entry: Any) -> None:
        """Take the `entry_keys` of an accepted entry, before its placement is applied."""

    def equivalent(self, placement: Placement, other: Placement) -> bool:
        """Whether two unequal placements are the same to the job, so that it need not move."""
        return False

    def trims(self, job: AnyJob, placement: Placement) -> bool:
        """Whether a new placement only ends some tasks, while the others run on undisturbed."""
        return False

    def trimmed(self, job: AnyJob, previous: Placement) -> None:
        """Called in place of `moved` for such a placement. The job keeps its rate and timer."""

    # How work advances.

    def moved(self, job: AnyJob, previous: Placement) -> float:
        """The job has stopped and has a new placement, perhaps empty. Returns its delay."""
        return self.restart_delay(job) if job.restarts else self.world.start_delay

    def restart_delay(self, job: AnyJob) -> float:
        """The seconds that the job loses at each placement but its first."""
        return self.world.restart_delay

    def run(self, job: AnyJob) -> None:
        """Set the rate of a placed job: its delay is over, or one of its nodes changed speed."""
        self.world.set_rate(job, self.world.speed(job.placement))

    def bandwidth_changed(self, job: AnyJob) -> None:
        """Set the rate of a running job again, as `World.network` has another speed for it."""
        self.run(job)

    def reached(self, job: AnyJob) -> None:
        """The job's work is done, or the `due` time of `World.set_rate` has come."""
        self.world.end(job, COMPLETED)

    def stopping(self, job: AnyJob) -> None:
        """The job is about to end before its work is done, in any state, as when cancelled."""

    # Faults.

    def survives(self, job: AnyJob, node: int) -> bool:
        """One of the job's nodes has failed. To run on, move it off the node and return True."""
        return False

    def checkpoint(self, job: AnyJob) -> Any:
        """The job's progress as plain data. It must change nothing, and the job may be waiting."""
        return job.done_at(self.world.now)

    def roll_back(self, job: AnyJob, checkpoint: Any) -> None:
        """Put a job that crashed, and has lost its placement, back to a checkpoint."""
        job.done = checkpoint
