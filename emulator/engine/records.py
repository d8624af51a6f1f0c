"""The records of what happens in a run, as the Progressor sends them to the Statsor."""

from typing import NamedTuple, NotRequired, TypedDict

from emulator.protocol import (
    Allocate,
    DecisionExtras,
    Fields,
    Finished,
    Hello,
    JobSpec,
    NodeDescription,
    Placement,
    ShapeDescription,
)
from emulator.support.data import Data


class JobRecord(NamedTuple):
    """A row of `jobs.csv`."""

    id: str
    kind: str
    status: str
    submitted: float
    started: float | None
    finished: float | None
    jct: float | None
    wait: float
    run_time: float
    stall_time: float
    restarts: int
    gpu_seconds: float
    cpu_seconds: float
    gpus: float
    shape: int
    tenant: str
    reason: str
    extras: Fields | None = None
    """The columns of its kind and of the services."""


class AllocationRecord(NamedTuple):
    """A row of `allocations.csv`."""

    time: float
    job: str
    cause: str
    gpus: float
    shape: int
    placement: Placement


JOB_COLUMNS = JobRecord._fields[:-1]
ALLOCATION_COLUMNS = AllocationRecord._fields


class NodeRecord(TypedDict):
    time: float
    node: NodeDescription


class HeldRecord(TypedDict):
    time: float
    on: int
    held: dict[str, float]


class ShapeRecord(ShapeDescription):
    time: float


ClusterRecord = NodeRecord | HeldRecord | ShapeRecord
"""A line of `cluster.jsonl`."""


class HelloRecord(NamedTuple):
    time: float
    round: int
    """Always `HELLO`."""
    hello: Hello


class DecisionRecord(NamedTuple):
    time: float
    round: int
    allocate: Allocate
    extras: DecisionExtras | None = None


class Command(TypedDict):
    """What a client has asked for, as the run took it."""

    type: str
    ids: list[str]
    """The jobs that it submits or cancels."""
    request: NotRequired[str]
    """The client's name for it, by which a retry is known."""
    specs: NotRequired[list[JobSpec]]
    node: NotRequired[int]
    action: NotRequired[str]


class CommandRecord(NamedTuple):
    time: float
    """When the commands take effect."""
    round: int
    """Always `COMMAND`."""
    commands: list[Command]
    batch: int
    """Records with the same number take effect together."""
    answered: int | None = None
    """How many rounds were decided by then. None where a branch has it from its source's future."""


JournalRecord = HelloRecord | DecisionRecord | CommandRecord
HELLO, COMMAND = 0, -1


class SlotRecord(TypedDict):
    """What the meter has of one timeslot."""

    timeslot: int
    time: float
    submitted: int
    arrival: int
    running: int
    backlog: int
    utilisation: dict[str, float]
    tasks: list[int]
    delay_seconds: float
    extras: Fields
    wall_decision: float
    complete: bool
    """Whether the workload's last job has ended."""
    gauges: NotRequired[dict[str, float]]


class Batch(TypedDict, total=False):
    jobs: list[JobRecord]
    allocations: list[AllocationRecord]
    cluster: list[ClusterRecord]
    log: list[Data]
    journal: list[JournalRecord]
    slot: SlotRecord


class Anchor(NamedTuple):
    """A reading of the monotonic clock, the emulated time that was due then, and the speed."""

    wall: float
    emulated: float
    speed: float


class Batches(TypedDict):
    batches: list[Batch]
    pace: Anchor | None


class MeterTotals(TypedDict):
    utilisation: dict[str, float]
    capacity_seconds: dict[str, float]
    node_seconds: float


class RoundTotals(TypedDict):
    scheduler: str | None
    oracle: bool
    decisions: int
    refused: int
    counters: dict[str, float]


class Totals(MeterTotals, RoundTotals):
    not_submitted: int
    services: dict[str, Fields]


class Stop(TypedDict):
    status: str
    reason: str


class RunEnd(Stop):
    """It has only the status and the reason when the Progressor itself has failed."""

    totals: NotRequired[Totals]
    untold: NotRequired[Finished]
    """The jobs that ended after the scheduler's last round."""
    batches: NotRequired[list[Batch]]
    pace: NotRequired[Anchor | None]


def with_named_rows(batch: Batch) -> Batch:
    """ZeroMQ and checkpoints turn named tuples into lists. This turns them back."""
    named = batch.copy()
    if (jobs := batch.get("jobs")) and type(jobs[0]) is not JobRecord:
        named["jobs"] = list(map(JobRecord._make, jobs))
    if (moves := batch.get("allocations")) and type(moves[0]) is not AllocationRecord:
        named["allocations"] = list(map(AllocationRecord._make, moves))
    return named
