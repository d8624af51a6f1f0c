"""The controller's records of jobs."""

from dataclasses import dataclass, field
from sys import intern
from typing import cast

from emulator.cluster.constraints import Constraints
from emulator.cluster.shape import Placement, Shape
from emulator.policies.job_view import JobView
from emulator.policies.slurm.node_sets import NodeSet, node_set
from emulator.policies.view import View
from emulator.slurm.accounting import GPU, Accounts
from emulator.slurm.limits import Bounds, LimitFinder
from emulator.slurm.site import ROOT, Partition, Site, Tres
from emulator.slurm.submission import SERVICE, Submission
from emulator.traces.demand import MIB_PER_GIB

NO_LIMIT = 365 * 86400.0
"""How long Slurm expects a job with no time limit to run."""


@dataclass(slots=True, eq=False)
class Run:
    partition: Partition
    start: float
    placement: Placement
    tres: Tres
    bounds: Bounds
    nodes: NodeSet


@dataclass(slots=True, eq=False)
class Job:
    view: JobView
    shape: Shape
    submission: Submission
    limit: float
    eligible: float
    """From when it may start and gains age. A requeue moves it."""
    array: str | None
    entries: list["Entry"] = field(default_factory=list)
    run: Run | None = None
    reason: str = ""
    """The last that a pass gave for its waiting."""

    @property
    def id(self) -> str:
        return self.view.id

    @property
    def expected_end(self) -> float:
        assert self.run is not None
        return self.run.start + self.limit


@dataclass(slots=True, eq=False)
class Entry:
    """A job in one of its partitions, which is what the queue holds."""

    job: Job
    partition: Partition
    nodes: NodeSet
    """Those of the partition that suit the job, whatever GPUs they have."""
    lane: str
    """What it blocks if it has to wait: its partition, or its reservation."""
    association: int | None
    bounds: Bounds
    sort: int
    """Equal for entries that fit at the same times."""
    caps: tuple[tuple[str, int], ...]
    """The groups of which backfill tries only so many jobs, each with that number."""
    fixed_priority: float = 0.0
    """The sum of the parts of its priority that never change."""
    ages_from: float = 0.0
    priority: int = 0
    order_at_0: int = 0
    """What `order` would be at a priority of 0."""
    order: int = 0
    """The queue is sorted by this."""


class JobMaker:
    def __init__(self, site: Site, accounts: Accounts, view: View) -> None:
        self._site, self._accounts, self._view = site, accounts, view
        self._limits = LimitFinder(accounts)
        self._suitable: dict[object, NodeSet] = {}
        self._sorts: dict[object, int] = {}
        number = {node.name: index for index, node in enumerate(site.nodes)}
        self.partition_nodes = {
            name: node_set(number[node] for node in partition.nodes)
            for name, partition in site.partitions.items()
        }

    def job(self, seen: JobView) -> Job:
        submission = cast(Submission | None, seen.fields.get(SERVICE)) or self._plain(seen)
        limit = seen.limit or seen.estimate or NO_LIMIT
        eligible = submission.get("eligible", seen.submitted)
        job = Job(seen, seen.shape, submission, limit, eligible, submission.get("array"))
        job.entries = [self._entry(job, self._site.partitions[n]) for n in submission["partitions"]]
        return job

    def _entry(self, job: Job, partition: Partition) -> Entry:
        submission, constraints = job.submission, job.shape.constraints
        if constraints.node_filter not in self._suitable:
            any_gpus = Constraints({**constraints.description, "gpu_types": []})
            admitted = (node.id for node in self._view.nodes if any_gpus.admits(node))
            self._suitable[constraints.node_filter] = node_set(admitted)
        bounds = self._limits.bounds(submission, partition)
        exempt = submission.get("exempt", ())
        rules = [rule for rule in bounds.rules if rule.counted != "submitted"]
        rules = [rule for rule in rules if rule.counted != "alone" and rule.reason not in exempt]
        reservation = submission.get("reservation")
        sort = (job.shape.id, job.limit, partition.name, submission["qos"], reservation)
        return Entry(
            job,
            partition,
            self.partition_nodes[partition.name] & self._suitable[constraints.node_filter],
            f"reservation {reservation}" if reservation else partition.name,
            self._accounts.find(submission["account"], submission["user"], partition.name),
            Bounds(tuple(rules), bounds.scopes),
            self._sorts.setdefault(sort, len(self._sorts)),
            self._caps(submission, partition.name),
        )

    def _caps(self, job: Submission, partition: str) -> tuple[tuple[str, int], ...]:
        settings, user = self._site.scheduling, job["user"]
        caps = {
            f"user {user}": settings.bf_max_job_user,
            f"partition {partition}": settings.bf_max_job_part,
            f"association {job['account']} {user}": settings.bf_max_job_assoc,
            f"user in partition {partition} {user}": settings.bf_max_job_user_part,
        }
        return tuple((intern(group), cap) for group, cap in caps.items() if cap)

    def _plain(self, seen: JobView) -> Submission:
        """For a job that did not come from the site's export."""
        shape, site = seen.shape, self._site
        role = shape.roles["worker"]
        tres: Tres = {"node": shape.constraints.min_nodes}
        for name, resource, unit in (
            ("cpu", "cpu", 1),
            ("mem", "mem", MIB_PER_GIB),
            (GPU, "gpu", 1),
        ):
            asked = role.demand.get(resource, 0) * role.requested
            tres[name] = (asked + shape.least_beside_tasks(resource)) * unit
        partitions = sorted(shape.constraints.partitions & site.partitions.keys())
        return Submission(
            partitions=partitions or list(site.partitions),
            qos="normal",
            account=seen.tenant or ROOT,
            user=seen.tenant or ROOT,
            tres=tres,
        )
