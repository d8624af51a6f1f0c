"""A Slurm site as its files describe it. `site_folder.read_site` makes one.

Lengths of time are seconds, dates are seconds since 1970, and memory is MiB. A limit of None is no
limit. Defaults are those of Slurm 22.05.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from pydantic import TypeAdapter

from emulator.support.data import Data

Tres = dict[str, float]
"""An amount or a weight for each trackable resource, by its name in lower case: `cpu`, `mem`,
`node`, `billing`, `gres/gpu`, `gres/gpu:a100`. Memory is in MiB, or per MiB.
"""
PreemptMode = Literal["off", "requeue", "cancel", "suspend"]
ROOT = "root"


@dataclass(frozen=True, slots=True)
class SiteNode:
    """A node, less what `CoreSpecCount` and `MemSpecLimit` withhold from jobs."""

    name: str
    cpus: int = 1
    cpus_per_core: int = 1
    memory: int = 1
    gpus: dict[str, int] = field(default_factory=dict)
    """By type, in lower case; GPUs of no type are under the empty name."""
    features: tuple[str, ...] = ()
    weight: int = 1
    in_service: bool = True
    """False if the configuration has it down, drained or in the future."""
    shards: int = 0
    """Into how many shards its GPUs are cut, in all."""


@dataclass(frozen=True, slots=True)
class Partition:
    name: str
    nodes: tuple[str, ...] = ()
    """In the order of `Site.nodes`."""
    up: bool = True
    max_time: float | None = None
    default_time: float | None = None
    """`DefaultTime`, or else `MaxTime`."""
    min_nodes: int = 0
    max_nodes: int | None = None
    tier: int = 1
    job_factor: int = 1
    qos: str | None = None
    preempt_mode: PreemptMode = "off"
    """Its own, or else the cluster's."""
    grace_time: float = 0.0
    exclusive: bool = False
    least_loaded: bool = False
    """`LLN`, or the cluster's `CR_LLN`."""
    default_memory_per_cpu: int | None = None
    default_memory_per_node: int | None = None
    """At most one of the two defaults is set: its own, or else the cluster's."""
    max_memory_per_cpu: int | None = None
    billing_weights: Tres = field(default_factory=dict)
    allow_accounts: tuple[str, ...] | None = None
    """None allows all, as for `allow_qos`."""
    deny_accounts: tuple[str, ...] = ()
    allow_qos: tuple[str, ...] | None = None
    deny_qos: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Scheduling:
    """`SchedulerType`, and `SchedulerParameters` under Slurm's names."""

    backfill: bool = True
    batch_sched_delay: float = 3.0
    sched_interval: float | None = 60.0
    """None turns the main pass off."""
    default_queue_depth: int = 100
    defer: bool = False
    assoc_limit_stop: bool = False
    bf_interval: float = 30.0
    bf_resolution: float = 60.0
    bf_window: float = 86400.0
    bf_max_job_test: int = 500
    bf_max_job_array_resv: int = 20
    bf_one_resv_per_job: bool = False
    # For each of the rest, 0 turns it off.
    bf_max_job_start: int = 0
    bf_max_job_user: int = 0
    bf_max_job_part: int = 0
    bf_max_job_assoc: int = 0
    bf_max_job_user_part: int = 0
    bf_min_age_reserve: float = 0.0
    bf_min_prio_reserve: int = 0
    bf_job_part_count_reserve: int = 0


@dataclass(frozen=True, slots=True)
class Selection:
    """`SelectType` and `SelectTypeParameters`."""

    unit: Literal["cpu", "core", "node"] = "core"
    """The least that a job is given."""
    counts_memory: bool = False


@dataclass(frozen=True, slots=True)
class Priorities:
    """The `Priority*` keys."""

    multifactor: bool = False
    weight_age: int = 0
    weight_assoc: int = 0
    weight_fairshare: int = 0
    weight_job_size: int = 0
    weight_partition: int = 0
    weight_qos: int = 0
    weight_tres: Tres = field(default_factory=dict)
    max_age: float = 7 * 86400.0
    calc_period: float = 300.0
    decay_half_life: float = 7 * 86400.0
    """0 is no decay."""
    favor_small: bool = False
    dampening: int = 1
    flags: tuple[str, ...] = ()
    """`PriorityFlags` in upper case, with `NO_NORMAL_ALL` spelled out as the four others."""


@dataclass(frozen=True, slots=True)
class Preemption:
    by: Literal["none", "partition", "qos"] = "none"
    mode: PreemptMode = "off"
    exempt_time: float = 0.0
    requeue: bool = True
    """`JobRequeue`: whether a job may be requeued, unless it says otherwise."""
    requeue_delay: float = 121.0
    """From being requeued to being eligible again."""


@dataclass(frozen=True, slots=True)
class Limits:
    """What an association or a QOS itself sets. Nothing here is inherited yet."""

    group_tres: Tres = field(default_factory=dict)
    group_tres_run_minutes: Tres = field(default_factory=dict)
    group_jobs: int | None = None
    group_submit: int | None = None
    tres_per_job: Tres = field(default_factory=dict)
    wall_per_job: float | None = None
    jobs_per_user: int | None = None
    """A QOS's `MaxJobsPU`, or an association's `MaxJobs`; `submit_per_user` is alike."""
    submit_per_user: int | None = None
    tres_per_user: Tres = field(default_factory=dict)
    tres_per_account: Tres = field(default_factory=dict)
    jobs_per_account: int | None = None
    submit_per_account: int | None = None


@dataclass(frozen=True, slots=True)
class Qos:
    name: str
    priority: int = 0
    preempts: tuple[str, ...] = ()
    preempt_mode: PreemptMode | None = None
    """None leaves it to the cluster, as for `preempt_exempt_time`."""
    preempt_exempt_time: float | None = None
    grace_time: float = 0.0
    usage_factor: float = 1.0
    flags: tuple[str, ...] = ()
    """In lower case: `overpartqos`, `denyonlimit`, ..."""
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True, slots=True)
class Association:
    """An account, or a user in an account, perhaps for one partition."""

    account: str
    user: str | None = None
    partition: str | None = None
    parent: str | None = None
    """The account above it, which for a user is `account`. Only root has none."""
    shares: int | None = 1
    """None is `Fairshare=parent`."""
    priority: int | None = None
    """None is inherited, as for `default_qos`."""
    default_qos: str | None = None
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True, slots=True)
class Reservation:
    """One that was changed, or that recurs, has an entry of the same name for each spell."""

    name: str
    start: float
    end: float
    nodes: tuple[str, ...]
    flags: tuple[str, ...] = ()
    """In upper case: `MAINT`, `IGNORE_JOBS`, ..."""


@dataclass(frozen=True, slots=True)
class Outage:
    """A spell in which a node took no jobs. A drain is dated from when the node was empty."""

    node: str
    start: float
    end: float | None
    down: bool = False
    """False for a drain."""


@dataclass(frozen=True, slots=True)
class Usage:
    """The `RawUsage` of an association, in billed seconds."""

    account: str
    user: str | None
    partition: str | None
    amount: float


@dataclass(frozen=True, slots=True)
class UsageSnapshot:
    """One output of `sshare`. That of an export is from the end of its jobs, not their start."""

    time: float | None
    usage: tuple[Usage, ...]


@dataclass(frozen=True, slots=True)
class Site:
    """All that Slurm's scheduler knows but the jobs."""

    name: str = ""
    nodes: tuple[SiteNode, ...] = ()
    """In order of name. A node's index is its id in the emulated cluster."""
    partitions: dict[str, Partition] = field(default_factory=dict)
    default_partition: str | None = None
    scheduling: Scheduling = field(default_factory=Scheduling)
    selection: Selection = field(default_factory=Selection)
    priorities: Priorities = field(default_factory=Priorities)
    preemption: Preemption = field(default_factory=Preemption)
    enforces_limits: bool = False
    """Whether the limits of associations and QOS hold."""
    enforce_part_limits: Literal["no", "any", "all"] = "no"
    qos: dict[str, Qos] = field(default_factory=dict)
    associations: tuple[Association, ...] = ()
    """Root first, and each after its parent. Empty if the site gave no accounts."""
    reservations: tuple[Reservation, ...] = ()
    outages: tuple[Outage, ...] = ()
    usage: tuple[UsageSnapshot, ...] = ()
    boot_time: float | None = None
    """When the controller started, from which priorities are recalculated."""
    window_start: float | None = None
    """From when the export has jobs. It has earlier ones only if they were still there then."""

    def to_data(self) -> Data:
        data: Data = _adapter().dump_python(self, mode="json")
        return data

    @staticmethod
    def from_data(data: Data) -> "Site":
        return _adapter().validate_python(data)


@cache
def _adapter() -> TypeAdapter[Site]:
    return TypeAdapter(Site)
