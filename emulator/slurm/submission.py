"""What a site's jobs carry beyond a rigid job's fields, and what schedulers are told of them.

Times are on the run's clock, where 0 is the beginning of the replayed window.
"""

from typing import Literal, NotRequired, TypedDict

from emulator.support.data import Data
from emulator.traces.rigid import RigidSpec

SERVICE = "slurm"
"""The name of the service, and of the field that it adds to each job on the wire."""
PENDING_EVENT, PRIORITY_EVENT = "jobs pending", "job priority"
"""The lines of `run.log` from which `explain` has Slurm's reasons and the parts of a priority."""


class Submission(TypedDict):
    """What Slurm's controller knows of a job. Any scheduler finds it in `job.fields["slurm"]`."""

    partitions: list[str]
    """Those that it may run in."""
    qos: str
    account: str
    user: str
    tres: dict[str, float]
    """What it asks for in all, on its fewest nodes."""
    submitted: NotRequired[float]
    """Only for a job from before the window, so it is below 0."""
    eligible: NotRequired[float]
    """From when it gains age: its dependencies were met, and its begin time had come."""
    nice: NotRequired[int]
    array: NotRequired[str]
    """The id of the array that it is a task of."""
    heterogeneous: NotRequired[str]
    """The id of the job that it is a part of. The parts start together."""
    reservation: NotRequired[str]
    interactive: NotRequired[bool]
    """Whether it came from `srun` or `salloc`."""
    requeue: NotRequired[bool]
    """Left out, `JobRequeue` decides."""
    exempt: NotRequired[list[str]]
    """The reasons of the limits that it breaks on its own, and that it really ran in spite of."""


DependencyType = Literal["after", "afterany", "afterok", "afternotok"]


class Condition(TypedDict):
    type: DependencyType
    on: str
    """The id of a job, or of a whole array or heterogeneous job."""
    delay: NotRequired[float]


class RecordedRun(TypedDict):
    start: float
    end: float
    nodes: list[int]
    """Empty if the export does not say."""


class Recording(TypedDict):
    """When a job really ran. Only an oracle is told, in `job.fields["recorded"]`."""

    runs: list[RecordedRun]
    """One for each time that it was started."""
    not_before: float
    """Its first start, or the time until which it is known not to have started."""


class Fate(TypedDict, total=False):
    """What holds a job back or ends it under any scheduler, none of which is told."""

    barred: str
    """Slurm's reason why it can never start."""
    refused: bool
    """Whether that keeps it out of the queue altogether."""
    begin: float
    begin_reason: str
    after: list[Condition]
    any_of: bool
    """Whether one of `after` is enough."""
    awaited: dict[str, int]
    """The ids under which others wait for it, each with how many jobs it stands for."""
    throttle: int
    """How many tasks of its array may run at once."""
    stop_after: float
    """The run time at which it is stopped: its limit, or more if it was really let run longer."""
    outlasts: bool
    """Whether it has more work than its `duration`, so that it ends by being stopped."""
    fails: bool
    """Whether it ends with an error, for those that come after it."""
    running_on: list[int]
    """The nodes that it had when the window began."""


class SiteSpec(RigidSpec):
    slurm: Submission
    fate: Fate
    recording: Recording


class Announcement(TypedDict):
    """What any scheduler finds in `view.services["slurm"]`."""

    site: Data
    """For `Site.from_data`. Its dates are seconds since 1970."""
    origin: float
    """The date of time 0."""
    usage: list[float]
    """By index in `Site.associations`: the decayed usage of all but the running jobs' runs."""
