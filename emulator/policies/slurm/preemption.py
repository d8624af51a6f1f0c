"""Which running jobs a waiting one may stop, and which of them it does."""

from collections import defaultdict
from collections.abc import Callable

from emulator.cluster.shape import Placement
from emulator.policies.slurm.capacity import Capacity, Rooms, fits
from emulator.policies.slurm.jobs import Entry, Job
from emulator.policies.slurm.node_sets import NodeSet, node_set
from emulator.slurm.accounting import Accounts
from emulator.slurm.preemption import preempt_mode
from emulator.slurm.site import Partition, PreemptMode

_ROUNDS = 3


class Preemption:
    def __init__(self, accounts: Accounts, capacity: Capacity) -> None:
        self._accounts, self._site, self._capacity = accounts, accounts.site, capacity
        self._by_qos = self._site.preemption.by == "qos"
        self._running: dict[str, dict[Job, None]] = defaultdict(dict)
        """The jobs that can be preempted, by their partition or their QOS."""
        self._victims: dict[str, frozenset[str]] = {}
        self.stops_at: dict[str, float] = {}
        """The jobs that have been chosen, and are in their grace time."""

    def mode(self, job: Job) -> PreemptMode:
        """A job that cannot be requeued is cancelled."""
        assert job.run is not None
        mode = preempt_mode(self._site, job.submission["qos"], job.run.partition)
        requeues = job.submission.get("requeue", self._site.preemption.requeue)
        return "cancel" if mode == "requeue" and not requeues else mode

    def grace_time(self, job: Job) -> float:
        assert job.run is not None
        own = self._accounts.qos(job.submission["qos"]) if self._by_qos else job.run.partition
        return 0.0 if self.mode(job) == "suspend" else own.grace_time

    def started(self, job: Job) -> None:
        assert job.run is not None
        if self.mode(job) != "off":
            self._running[self._class(job, job.run.partition)][job] = None

    def stopped(self, job: Job) -> None:
        assert job.run is not None
        self._running[self._class(job, job.run.partition)].pop(job, None)
        self.stops_at.pop(job.id, None)

    def victims_of(self, entry: Entry) -> frozenset[str]:
        """The partitions or the QOS whose jobs it may preempt."""
        own = self._class(entry.job, entry.partition)
        if own not in self._victims:
            site = self._site
            if self._by_qos:
                self._victims[own] = frozenset(self._accounts.qos(own).preempts) - {own}
            else:
                self._victims[own] = frozenset(
                    each.name
                    for each in site.partitions.values()
                    if site.preemption.by == "partition" and each.preempt_mode != "off"
                    if each.tier < entry.partition.tier
                    if not set(each.nodes).isdisjoint(entry.partition.nodes)
                )
        return self._victims[own]

    def candidates(self, victims: frozenset[str], now: float) -> list[Job]:
        return [
            job
            for name in victims
            for job in self._running[name]
            if job.run and job.run.start + self._exempt_time(job) <= now
        ]

    def choose(
        self, entry: Entry, among: NodeSet, now: float, place: Callable[[Rooms], Placement]
    ) -> list[Job]:
        """The jobs to stop. The job must fit once all its candidates are gone."""
        capacity, shape = self._capacity, entry.job.shape
        order = [job for job in self.candidates(self.victims_of(entry), now) if _on(job) & among]
        order.sort(key=self._preference)
        for _ in range(_ROUNDS):
            free, removed = capacity.free(), []
            for job in order:
                free = free + capacity.held_by(job)
                removed.append(job)
                if fits(shape, rooms := capacity.rooms(shape, free), among):
                    break
            chosen = node_set(node for node, _, _ in place(rooms))
            if len(removed) == 1:
                break
            earlier = sorted(removed[:-1], key=lambda job: -(_on(job) & chosen).bit_count())
            order = [removed[-1], *earlier, *order[len(removed) :]]
        return [job for job in removed if _on(job) & chosen]

    def _preference(self, job: Job) -> tuple[bool, int, int, int]:
        assert job.run is not None
        qos = self._accounts.qos(job.submission["qos"])
        standing = qos.priority if self._by_qos else job.run.partition.tier
        return job.id not in self.stops_at, standing, len(job.run.placement), job.view.order

    def _class(self, job: Job, partition: Partition) -> str:
        return job.submission["qos"] if self._by_qos else partition.name

    def _exempt_time(self, job: Job) -> float:
        assert job.run is not None
        for name in (job.run.partition.qos, job.submission["qos"]):
            if name and (seconds := self._accounts.qos(name).preempt_exempt_time) is not None:
                return seconds
        return self._site.preemption.exempt_time


def _on(job: Job) -> NodeSet:
    return job.run.nodes if job.run else 0
