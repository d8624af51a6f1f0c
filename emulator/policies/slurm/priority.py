"""A job's priority: by submission, or as a weighted sum of factors."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from emulator.policies.slurm.fair_share import ShareTree
from emulator.policies.slurm.jobs import Entry, Job
from emulator.slurm.accounting import GPU, Accounts
from emulator.slurm.site import Partition, SiteNode

_FIRST_BASIC = 0xFFFEFFFF
"""What `priority/basic` counts down from."""


def _totals(nodes: Iterable[SiteNode]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for node in nodes:
        totals.update({"cpu": node.cpus, "mem": node.memory, "node": 1})
        for name, count in node.gpus.items():
            totals.update({GPU: count, f"{GPU}:{name}": count})
    return totals


def age_factor(age: float, max_age: float) -> float:
    return 0.0 if age <= 0 else 1.0 if age >= max_age else age / max_age


class PriorityRule:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts, site = accounts, accounts.site
        self.settings = site.priorities
        self._tree = ShareTree(accounts)
        self._fair_shares: dict[int | None, float] = defaultdict(float)
        """By association, with the weight applied."""
        self._time = 0.0
        by_name = {node.name: node for node in site.nodes}
        self._cluster = _totals(site.nodes)
        self._partitions = {
            name: _totals(map(by_name.__getitem__, each.nodes))
            for name, each in site.partitions.items()
        }
        self._greatest = {
            "PART": max((each.job_factor for each in site.partitions.values()), default=0),
            "QOS": max((each.priority for each in site.qos.values()), default=0),
            "ASSOC": max((each.priority or 0 for each in site.associations), default=0),
        }

    @property
    def changes(self) -> bool:
        """Whether a waiting job's priority can."""
        settings = self.settings
        return settings.multifactor and bool(settings.weight_age or settings.weight_fairshare)

    def recalculate(self, time: float, usage: Sequence[float]) -> None:
        self._time = time
        if weight := self.settings.weight_fairshare:
            self._fair_shares.update(enumerate([weight * f for f in self._tree.factors(usage)]))

    def fixed(self, entry: Entry) -> float:
        job = entry.job
        if not self.settings.multifactor:
            return _FIRST_BASIC - job.view.order - job.submission.get("nice", 0)
        return sum(self._fixed_parts(entry).values())

    def ages_from(self, job: Job) -> float:
        if "ACCRUE_ALWAYS" in self.settings.flags:
            return job.submission.get("submitted", job.view.submitted)
        return job.eligible

    def update(self, entries: Iterable[Entry]) -> None:
        """Give each entry its priority as of the last calculation."""
        settings, time, shares = self.settings, self._time, self._fair_shares
        if not settings.multifactor:
            for entry in entries:
                entry.priority = int(entry.fixed_priority)
            return
        weight, most = settings.weight_age, settings.max_age
        for entry in entries:
            changing = weight * age_factor(time - entry.ages_from, most) + shares[entry.association]
            entry.priority = total if (total := int(entry.fixed_priority + changing)) > 0 else 1

    def parts(self, entry: Entry) -> dict[str, float]:
        """Under the names of `sprio`'s columns."""
        age = age_factor(self._time - entry.ages_from, self.settings.max_age)
        share = self._fair_shares[entry.association]
        return {"age": self.settings.weight_age * age, "fairshare": share} | self._fixed_parts(
            entry
        )

    def _fixed_parts(self, entry: Entry) -> dict[str, float]:
        settings, accounts, job = self.settings, self._accounts, entry.job.submission
        own = (each.priority for _, each in accounts.lineage(entry.association))
        association = next((priority for priority in own if priority is not None), 0)
        return {
            "assoc": settings.weight_assoc * self._normal("ASSOC", association),
            "jobsize": settings.weight_job_size * self._size(entry),
            "partition": settings.weight_partition
            * self._normal("PART", entry.partition.job_factor),
            "qos": settings.weight_qos * self._normal("QOS", accounts.qos(job["qos"]).priority),
            "tres": self._tres(entry, entry.partition),
            "nice": -job.get("nice", 0),
        }

    def _normal(self, name: str, value: int) -> float:
        if f"NO_NORMAL_{name}" in self.settings.flags:
            return value
        return value / (self._greatest[name] or 1)

    def _size(self, entry: Entry) -> float:
        tres, cluster = entry.job.submission["tres"], self._cluster
        size = tres["cpu"] / cluster["cpu"]
        if "SMALL_RELATIVE_TO_TIME" in self.settings.flags:
            size /= max(1, entry.job.limit / 60)
        else:
            size = (size + tres["node"] / cluster["node"]) / 2
        return 1 - min(size, 1) if self.settings.favor_small else min(size, 1)

    def _tres(self, entry: Entry, partition: Partition) -> float:
        asked, totals = entry.job.submission["tres"], self._partitions[partition.name]
        raw = "NO_NORMAL_TRES" in self.settings.flags
        return sum(
            weight * asked.get(name, 0) / (1 if raw else totals[name])
            for name, weight in self.settings.weight_tres.items()
            if totals[name]
        )
