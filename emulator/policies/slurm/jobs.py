"""The controller's records of jobs."""

from dataclasses import dataclass, field
from typing import cast

from emulator.cluster.shape import Placement, Shape
from emulator.policies.job_view import JobView
from emulator.policies.slurm.node_sets import NodeSet, node_set
from emulator.policies.view import View
from emulator.slurm.accounting import GPU, Accounts
from emulator.slurm.demand import MIB_PER_GIB
from emulator.slurm.limits import Bounds, LimitFinder
from emulator.slurm.site import ROOT, Partition, Site, Tres
from emulator.slurm.submission import SERVICE, Submission

NO_LIMIT = 365 * 86400.0
"""How long Slurm expects a job with no time limit to run."""
Order = tuple[int, int, int, int, int, int]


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
    """Those of the partition that suit the job."""
    lane: str
    """What it blocks if it has to wait: its partition, or its reservation."""
    association: int | None
    bounds: Bounds
    sort: int
    """Equal for entries that fit at the same times."""
    fixed_priority: float = 0.0
    """The sum of the parts of its priority that never change."""
    priority: int = 0
    order: Order = (0, 0, 0, 0, 0, 0)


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
        job = Job(seen, seen.shape, submission, limit, submission.get("eligible", seen.submitted))
        job.entries = [self._entry(job, self._site.partitions[n]) for n in submission["partitions"]]
        return job

    def _entry(self, job: Job, partition: Partition) -> Entry:
        submission, constraints = job.submission, job.shape.constraints
        if constraints.node_filter not in self._suitable:
            admitted = (node.id for node in self._view.nodes if constraints.admits(node))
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
        )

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
