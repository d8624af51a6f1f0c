"""What a workload gives the engine, and what the engine and a scheduler tell each other.

Each is a plain dict at run time, and travels as msgpack or JSON. `docs/reference/protocol.md`
gives the meaning of the fields. The engine's inner messages are in `hub/message.py`.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from emulator.support.data import Data

PROTOCOL = 1
TRIGGERS = ("slot", "arrival", "completion", "release", "node", "all_arrived")

Placement = tuple[tuple[int, str, int], ...]
"""`(node, role, count)` entries. Their order is kept, since it can affect speed."""

Growing = list[float]
"""A measurement as `[value, at, rate]`: at time t it is `value + (t - at) * rate`."""

Fields = Mapping[str, object]
"""What a kind or a service adds to a record or a message. Each names its own keys."""


class JobSpec(TypedDict):
    """A job as a workload gives it. Each kind extends this with fields of its own."""

    id: str
    """Unique in the workload."""
    kind: str
    """The name under which its kind is registered."""
    submit: float
    """When it arrives."""
    tenant: NotRequired[str]
    """The team or account that it belongs to."""
    user: NotRequired[str]
    """Who submitted it."""
    partition: NotRequired[str]
    """The queue that it was submitted to."""
    queue: NotRequired[str]
    """Its queue, where a trace tells queues from partitions."""
    state: NotRequired[str]
    """How the job really ended, where a trace says so."""
    priority: NotRequired[float]
    """Higher is more urgent."""
    estimate: NotRequired[float]
    """The run time that its owner declares."""
    eligible: NotRequired[float]
    """The time before which it may not start."""
    after: NotRequired[list[str]]
    """The ids of the jobs that must complete before it may start."""
    think_time: NotRequired[float]
    """With this, it may start so long after those jobs have ended, however they did."""
    cancel: NotRequired[float]
    """When its owner gives up on it, if it has not ended by then."""
    limit: NotRequired[float]
    """The run time at which it is stopped."""
    deadline: NotRequired[float]
    """The seconds after `submit` by which it should complete."""
    kept: NotRequired[dict[str, str | float | None]]
    """Its values in the columns of `trace.keep`."""


# Nodes and jobs.


class NodeDescription(TypedDict):
    id: int
    capacity: dict[str, float]
    up: bool
    state: str
    gpu_type: str | None
    group: str | None
    speed: float
    labels: Data
    name: str
    features: list[str]
    health: str
    held: dict[str, float]
    shared: list[tuple[int, str, float]]
    partitions: NotRequired[list[str]]
    gpu_counts: NotRequired[dict[str, int]]
    """Only for a node with several types of GPU, as is `typed`."""
    typed: NotRequired[list[tuple[str, str, float]]]
    domains: NotRequired[dict[str, str]]


class TopologyDescription(TypedDict):
    """What the service `topology` announces."""

    levels: list[str]
    uplinks: dict[str, dict[str, float]]
    sharing: str
    wait: float


class RoleDescription(TypedDict):
    demand: dict[str, float]
    requested: int
    min: int
    max: int
    per_node: NotRequired[int]


Roles = dict[str, RoleDescription]


class ConstraintsDescription(TypedDict, total=False):
    max_nodes: int
    min_nodes: int
    gpu_types: list[str]
    one_gpu_type: bool
    exclusive: bool
    features: list[list[str]]
    partitions: list[str]
    nodes: list[str]
    excluded_nodes: list[str]
    node_demand: dict[str, float]
    required: str
    preferred: str
    insists: bool


class ShapeDescription(TypedDict):
    shape: int
    roles: Roles
    constraints: ConstraintsDescription


class Observed(TypedDict):
    """A job's measurements. A kind may extend them."""

    progress: Growing


class Measurements(TypedDict, total=False):
    """All of these, or none for a scheduler that does not observe."""

    restarts: int
    placed_at: float | None
    attained: Growing
    observed: Fields


class JobDescription(ShapeDescription, Measurements):
    """Its kind and the services may add fields."""

    id: str
    kind: str
    order: int
    submitted: float
    placement: Placement
    tenant: str
    priority: float
    estimate: float | None
    restart_delay: float
    truth: NotRequired[Fields]


class JobUpdate(Measurements):
    id: str
    placement: NotRequired[Placement]
    shape: NotRequired[int]
    """With `constraints`, if those have changed."""
    constraints: NotRequired[ConstraintsDescription]


# From the scheduler.


class Hello(TypedDict):
    name: str
    triggers: list[str]
    oracle: NotRequired[bool]
    fill_estimates: NotRequired[bool]
    only_when_waiting: NotRequired[bool]
    head_of_line: NotRequired[bool]
    observe: NotRequired[bool]
    fixed_sizes: NotRequired[bool]
    resizes: NotRequired[bool]
    when_idle: NotRequired[bool]
    places: NotRequired[list[str]]
    protocol: NotRequired[int]
    session: NotRequired[str]
    peek: NotRequired[bool]
    """This, `session` and `protocol` go no further than the gateway."""


class Entry(TypedDict):
    """What a decision says of one job. A kind may extend it, and names the keys in `entry_keys`."""

    placement: Placement
    gpu_type: NotRequired[str]
    """Which GPUs it takes on nodes that have several types."""


Allocate = dict[str, Entry]


class DecisionExtras(TypedDict, total=False):
    wake_at: float
    resize: int
    log: list[Data]
    counters: dict[str, float]
    gauges: dict[str, float]
    reject: list[str]
    kill: list[str]
    at: float
    """When a live decision took effect. Only the engine sets it, for the journal."""


class DecisionPayload(DecisionExtras):
    round: int
    allocate: Allocate
    wall: float
    """The wall seconds that the scheduler took. Only the engine sets it."""


# To the scheduler.


class Greeting(TypedDict):
    """The part of `welcome` that never changes, and all of `options`."""

    protocol: int
    slot: float
    seed: int
    options: Data


class ClusterState(TypedDict):
    slot: float
    start_delay: float
    max_nodes: int | None
    nodes: list[NodeDescription]
    jobs: list[JobDescription]
    all_arrived: NotRequired[bool]
    services: dict[str, Data]
    """What services tell every scheduler of the cluster, by the service's name."""


class Welcome(Greeting, ClusterState):
    pass


class Finished(TypedDict):
    finished: list[str]
    finished_at: list[float]
    stopped: NotRequired[dict[str, str]]
    """The status of each job in `finished` that did not complete."""


class Schedule(Finished):
    round: int
    arrived: list[JobDescription]
    all_arrived: NotRequired[bool]
    """For a scheduler with this trigger, once no further job will come in `arrived`."""
    updated: list[JobUpdate]
    nodes: list[NodeDescription]


class Reason(TypedDict):
    job: str | None
    code: str
    message: str


class Refusal(TypedDict):
    round: int
    reasons: Sequence[Reason]


class Error(TypedDict):
    code: str
    message: str


class End(Finished):
    """With the jobs that ended after the last round."""

    summary: Data


# Between a live run and its folder.

Speed = float | Literal["max"]


class PaceRequest(TypedDict):
    paused: bool
    speed: NotRequired[Speed]


class Progress(TypedDict):
    """What `status.json` holds."""

    state: str
    time: float
    round: int
    running: int
    backlog: int
    accounted: int
    scheduler: str | None
    speed: Speed


class Reached(TypedDict):
    """The Progressor has used up its grant."""

    next: float
    """The time of the next event."""
    round: int
    running: int
    backlog: int
    resting: NotRequired[bool]
    """Whether an open run has nothing to do until a command comes."""
    saved: NotRequired[bool]
    """Whether this ends a checkpoint's way through the components."""


class Checkpoint(Reached, total=False):
    """Each component adds its packed state as the message passes, and the Statsor the rest."""

    progressor: bytes
    scheduler: bytes
    generator: bytes
    statsor: bytes
    time: float
    sizes: dict[str, int]
    """Of the files in the run folder."""
