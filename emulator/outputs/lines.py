"""The fields of a line of `exp-stats.txt`, of `summary.json` and of `run.json`.

Kinds and services add further keys to the first two. `docs/reference/outputs.md` explains each.
"""

from typing import NotRequired, TypedDict

from emulator.support.data import Data


class SlotLine(TypedDict):
    timeslot: int
    time: float
    num_submit_jobs: int
    num_completed_jobs: int
    num_uncompleted_jobs: int
    num_rejected_jobs: int
    num_cancelled_jobs: int
    num_timeout_jobs: int
    arrival: int
    ts_completed: int
    running: int
    backlog: int
    cluster_gpu_util: float
    cluster_cpu_util: float
    cluster_mem_util: float
    cluster_bw_util: float
    avg_completion_time: float
    avg_completion_slot: float
    makespan: float
    tot_num_running_tasks: list[int]
    ps_cpu_usage: list[float]
    worker_cpu_usage: list[float]
    scaling_overhead: float
    testing_overhead: float
    JOB_SCHEDULER: str
    JOB_ARRIVAL: str
    JOB_DISTRIBUTION: str
    runtime: float
    wall_decision: float
    wall_lag: float


class SummaryHead(TypedDict):
    """What comes before the figures of the jobs."""

    format: int
    version: str
    status: str
    reason: str
    policy: str
    scheduler: str | None
    oracle: bool
    seed: int
    trace_hash: str | None


class ClusterFigures(TypedDict):
    utilisation: dict[str, float]
    not_submitted: int | None
    time: float
    slots: int
    node_hours: float
    decisions: int | None
    refused: int | None
    counters: dict[str, float]


class EarlierStage(TypedDict):
    until: float
    params: Data


class Measured(TypedDict):
    """The jobs that are submitted in this time count in the JCT and the wait."""

    start: float
    length: float | None


class About(TypedDict):
    """What is known of a run when it begins."""

    policy: str
    seed: int
    jobs: int
    kinds: list[str]
    arrival: str
    distribution: str
    trace_hash: str | None
    profiles_hash: str | None
    notes: list[str]
    window: NotRequired[list[float]]
    """The start and the end of `trace.window`, in seconds into the trace."""
    measured: NotRequired[Measured]
    site_hash: NotRequired[str]
    """Of the files of `slurm.site` and `slurm.config`, but for the jobs."""
    branch_of: NotRequired[str]
    history: NotRequired[list[EarlierStage]]


class Manifest(About):
    format: int
    version: str
    text_escaped: NotRequired[bool]
    """Whether its CSV files put `'` before text that a spreadsheet would take for a formula."""
