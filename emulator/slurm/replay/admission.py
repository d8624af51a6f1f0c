"""What the controller makes of a submission: its partitions, its size and its time limit.

A job that really ran is excused from whatever it breaks in the site as it was exported, since the
site has evidently changed. It is not excused from what a what-if adds.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from emulator.slurm import values
from emulator.slurm.accounting import Accounts, billing
from emulator.slurm.limits import LimitFinder
from emulator.slurm.replay import requests
from emulator.slurm.replay.requests import Hardware, NodeFilter, Request, Totals
from emulator.slurm.replay.rows import Row
from emulator.slurm.site import Partition, Site
from emulator.slurm.submission import Submission
from emulator.traces.demand import Amounts

NO_FIT = "BadConstraints"
TOO_LONG, TOO_WIDE = "PartitionTimeLimit", "PartitionNodeLimit"

LOST_PARTITION = (
    "name a partition that the site does not have, and use the default or one that fits"
)
LOOSENED = "ran, but fit no node of their partitions as asked; their features or memory are let go"
EXCUSED = "ran in spite of a limit or a rule that the site now has, and are excused from it"
CUT = "ask for more time than the what-if allows, and have their limit cut to that"


class Admitted(NamedTuple):
    request: Request
    partitions: list[str]
    time_limit: float
    """Infinite if it has none."""
    lowered: bool
    """Whether the what-if has made that less than it really was."""
    barred: str | None
    refused: bool
    exempt: list[str]
    remarks: list[str]


class Rules:
    """One site's reasons to keep a job out of a partition."""

    def __init__(self, site: Site) -> None:
        self.site, self.hardware, self.accounts = site, Hardware(site), Accounts(site)
        self._limits = LimitFinder(self.accounts)

    def longest(self, job: Submission, partition: Partition) -> tuple[float, str]:
        """The greatest time limit that the job may have, with the reason for refusing more."""
        options = [(math.inf, TOO_LONG)]
        if partition.max_time and "partitiontimelimit" not in self.accounts.qos(job["qos"]).flags:
            options.append((partition.max_time, TOO_LONG))
        if wall := self._limits.bounds(job, partition).wall:
            options.append((wall.limit, wall.reason))
        return min(options)

    def default_time(self, job: Submission, partition: Partition) -> float:
        return min(partition.default_time or math.inf, self.longest(job, partition)[0])

    def objections(
        self, job: Submission, request: Request, time_limit: float, partition: Partition
    ) -> Iterator[str]:
        """All but that to its time limit."""
        flags, demand = self.accounts.qos(job["qos"]).flags, request.demand
        if not partition.up:
            yield "PartitionDown"
        if (
            demand.min_nodes > (partition.max_nodes or math.inf)
            and "partitionmaxnodes" not in flags
        ):
            yield TOO_WIDE
        if demand.max_nodes < partition.min_nodes and "partitionminnodes" not in flags:
            yield TOO_WIDE
        lineage = self.accounts.lineage(self.accounts.exactly(job["account"]))
        accounts = {job["account"], *(each.account for _, each in lineage)}
        if not _allows(accounts, partition.allow_accounts, partition.deny_accounts):
            yield "AccountNotAllowed"
        if not _allows({job["qos"]}, partition.allow_qos, partition.deny_qos):
            yield "QOSNotAllowed"
        tres = request.tres
        tres["billing"] = int(billing(tres, partition, self.site))
        limit = time_limit if time_limit < math.inf else None
        for rule in self._limits.bounds(job, partition).broken_alone(tres, limit):
            yield rule.reason

    def refuses(self, job: Submission, reason: str) -> bool:
        """Whether `sbatch` fails for this reason, where otherwise the job would wait."""
        if reason in (TOO_LONG, TOO_WIDE):
            return self.site.enforce_part_limits != "no"
        denies = "denyonlimit" in self.accounts.qos(job["qos"]).flags
        return reason == NO_FIT or reason.startswith("AssocMax") or ("QOS" in reason and denies)


def _allows(names: set[str], allowed: tuple[str, ...] | None, denied: tuple[str, ...]) -> bool:
    return names.isdisjoint(denied) if allowed is None else not names.isdisjoint(allowed)


class Admission:
    def __init__(self, site: Site, recorded: Site) -> None:
        self._now = Rules(site)
        self._then = self._now if recorded == site else Rules(recorded)
        self._known: dict[object, Admitted] = {}

    def admit(self, row: Row, job: Submission) -> Admitted:
        """`job` has its owner and its QOS. May raise ValueError for a size that cannot be read."""
        flags = row.flags._replace(dependency="", begin="")
        key = (row.owner, row.size, flags, row.time_limit, row.start is None)
        if key not in self._known:
            self._known[key] = self._admit(row, job)
        return self._known[key]

    def _admit(self, row: Row, job: Submission) -> Admitted:
        now, then, ran = self._now, self._then, row.start is not None
        totals, remarks = requests.totals_of(row, now.hardware), list[str]()
        partitions = self._partitions(row, totals, remarks)
        home = partitions[0]
        request = self._request(row, totals, partitions, remarks)
        limit, real_limit = self._time_limit(row, job, home)
        excused = set[str]()
        if ran:
            excused.update(then.objections(job, request, real_limit, self._as_it_was(home)))
        barred = {
            each.name: reason
            for each in partitions
            for reason in reversed([*now.objections(job, request, limit, each)])
            if reason not in excused
        }
        barred |= {p.name: NO_FIT for p in partitions if not now.hardware.holds(p, request)}
        open_to_it = [each for each in partitions if each.name not in barred]
        limit = self._cut(job, limit, real_limit, open_to_it, ran, remarks)
        for each in open_to_it:
            longest, reason = now.longest(job, each)
            if limit > longest and not (ran and each is home and not self._shortened(job, home)):
                barred[each.name] = reason
        allowed = [each for each in partitions if each.name not in barred]
        reason_barred = None if allowed else barred[home.name]
        if now.site.enforce_part_limits == "all" and not ran:
            reason_barred = next(
                (r for r in barred.values() if r in (TOO_LONG, TOO_WIDE)), reason_barred
            )
        if excused or (allowed and limit > now.longest(job, allowed[0])[0]):
            remarks.append(EXCUSED)
        return Admitted(
            self._within_node_limits(job, request, allowed),
            [each.name for each in allowed or partitions],
            limit,
            limit < real_limit,
            reason_barred,
            reason_barred is not None and now.refuses(job, reason_barred),
            sorted(excused),
            remarks,
        )

    def _as_it_was(self, partition: Partition) -> Partition:
        return self._then.site.partitions.get(partition.name, partition)

    def _partitions(self, row: Row, totals: Totals, remarks: list[str]) -> list[Partition]:
        """Those that it named, with the one that it ran in first."""
        site, hardware = self._now.site, self._now.hardware
        names = [
            completed(name, site.partitions) for name in row.owner.partition.split(",") if name
        ]
        # Where the two disagree, a plug-in or an administrator has moved the job.
        if set(names) <= set(row.flags.partitions):
            names += row.flags.partitions
        if known := [site.partitions[n] for n in dict.fromkeys(names) if n in site.partitions]:
            return known
        if names:
            remarks.append(LOST_PARTITION)
        others = sorted(site.partitions.values(), key=lambda p: p.name != site.default_partition)
        wanted = requests.node_filter(row, totals, hardware)
        for each in others if names or not site.default_partition else ():
            offers = hardware.offers(each, wanted)
            if any(d.fits(offers) for d in requests.demands(row.flags.size, totals, False)):
                return [each]
        return others[:1]

    def _request(
        self, row: Row, totals: Totals, partitions: list[Partition], remarks: list[str]
    ) -> Request:
        """The first reading of the row that fits the site on which it was recorded."""
        home, size = partitions[0], row.flags.size
        was = self._as_it_was(home)
        then = (
            self._then.hardware if home.name in self._then.site.partitions else self._now.hardware
        )
        whole_then = then.gives_whole_nodes(was)
        exclusive = size.exclusive or (
            not whole_then and requests.took_whole_nodes(totals, was, then)
        )
        totals, per_cpu = self._with_defaults(row, totals, home, exclusive or whole_then)
        exclusive |= self._now.hardware.gives_whole_nodes(home)
        wanted = requests.node_filter(row, totals, self._now.hardware)
        readings = [Request(d, wanted, exclusive) for d in requests.demands(size, totals, per_cpu)]
        if fitting := next((each for each in readings if then.holds(was, each)), None):
            return fitting
        for each in _loosened(readings, then, was) if row.start is not None else ():
            if then.holds(was, each):
                remarks.append(LOOSENED)
                return each
        return readings[0]

    def _with_defaults(
        self, row: Row, totals: Totals, home: Partition, whole_nodes: bool
    ) -> tuple[Totals, bool]:
        """With the CPUs and memory that the site gives it, and whether that memory is per CPU."""
        was, memory_per = self._as_it_was(home), row.flags.size.memory_per
        (cpus, memory, gpus), nodes = totals.asked, totals.asked_nodes
        per_cpu = memory_per == "cpu" or dict(row.size).get("reqmem", "").endswith("c")
        if not memory_per and (not memory or memory == _default_memory(was, cpus, nodes)):
            memory = _default_memory(home, cpus, nodes) or memory
            per_cpu = home.default_memory_per_node is None
        elif not memory_per:
            per_cpu |= totals.given_nodes > nodes
        hardware, then = self._now.hardware, self._then.hardware
        grain, most = hardware.grain(home), home.max_memory_per_cpu
        unchanged = home.name in then.site.partitions and then.grain(was) == grain
        if unchanged and was.max_memory_per_cpu == most and row.start and not whole_nodes:
            cpus = max(cpus, totals.given_cpus)
        else:
            cpus = max(cpus, math.ceil(memory / most)) if most else cpus
            cpus = max(math.ceil(cpus / grain), nodes) * grain
        return totals._replace(asked=Amounts(cpus, memory, gpus)), per_cpu

    def _time_limit(self, row: Row, job: Submission, home: Partition) -> tuple[float, float]:
        """What it would ask for now, and what it really had."""
        default = self._then.default_time(job, self._as_it_was(home))
        real = row.time_limit or values.time_limit(row.flags.time) or default
        if real == default and not row.flags.time:
            return self._now.default_time(job, home), real
        return real, real

    def _shortened(self, job: Submission, partition: Partition) -> bool:
        before = self._then.longest(job, self._as_it_was(partition))[0]
        return self._now.longest(job, partition)[0] < before

    def _cut(
        self,
        job: Submission,
        limit: float,
        real_limit: float,
        partitions: list[Partition],
        ran: bool,
        remarks: list[str],
    ) -> float:
        """Its owner would ask for the most that is allowed, rather than wait for ever."""
        longest = max((self._now.longest(job, each)[0] for each in partitions), default=math.inf)
        if limit <= longest or not any(self._shortened(job, each) for each in partitions):
            return limit
        before = max(self._then.longest(job, self._as_it_was(each))[0] for each in partitions)
        if not ran and real_limit > before:
            return limit
        remarks.append(CUT)
        return longest

    def _within_node_limits(
        self, job: Submission, request: Request, partitions: list[Partition]
    ) -> Request:
        """A job that may span any number of nodes spans no more than its partitions allow."""
        demand = request.demand
        most = max((each.max_nodes or demand.max_nodes for each in partitions), default=0)
        if "partitionmaxnodes" in self._now.accounts.qos(job["qos"]).flags:
            return request
        if not demand.min_nodes <= most < demand.max_nodes:
            return request
        narrower = request._replace(demand=demand._replace(max_nodes=most))
        fits = any(self._now.hardware.holds(each, narrower) for each in partitions)
        return narrower if fits else request


def _default_memory(partition: Partition, cpus: float, nodes: int) -> float:
    if partition.default_memory_per_node is not None:
        return partition.default_memory_per_node * nodes
    return (partition.default_memory_per_cpu or 0) * cpus


def _loosened(readings: list[Request], hardware: Hardware, home: Partition) -> Iterator[Request]:
    """Without the features and the types that it named, and then with less memory too."""
    anywhere = [each._replace(nodes=NodeFilter()) for each in readings]
    yield from anywhere
    largest = max((size.memory for size in hardware.offers(home, NodeFilter())), default=0)
    for each in anywhere:
        demand = each.demand
        per_node = demand.per_node._replace(
            memory=min(largest, demand.total.memory / demand.min_nodes)
        )
        per_task = demand.per_task._replace(memory=0)
        yield each._replace(demand=demand._replace(per_node=per_node, per_task=per_task))


def completed(name: str, known: Iterable[str]) -> str:
    """Fixed-width output cuts a name short, and ends it with a plus sign."""
    if not name.endswith("+"):
        return name
    matching = {each for each in known if each.startswith(name[:-1])}
    return matching.pop() if len(matching) == 1 else name
