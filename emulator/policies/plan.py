"""A decision in the making."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from emulator.cluster.ledger import Ledger
from emulator.cluster.placers import Placer, best_fit, find_placement
from emulator.cluster.shape import Placement, Shares
from emulator.policies.decision import Decision, validate_placement
from emulator.policies.job_view import JobView
from emulator.protocol import Allocate, Entry
from emulator.support.data import Data


class Plan:
    """Places and releases jobs, keeping track of what is free. `View.plan` starts one."""

    __slots__ = (
        "_ending",
        "_extras",
        "_failed",
        "_first_shares",
        "_resize",
        "booked",
        "ledger",
        "switched",
    )

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.booked: dict[JobView, Placement] = {}
        """The planned placement of each job that the plan has touched."""
        self._failed: tuple[int, ...] = ()
        self._first_shares: dict[JobView, Shares] | None = None
        self._extras: dict[str, Data] | None = None
        self._ending: dict[str, str] | None = None
        """For each job that the plan ends, the field of the decision that names it."""
        self._resize: int | None = None
        self.switched: dict[int, bool] | None = None
        """For each node that the plan switches on or off, whether it was in the cluster."""

    def placement(self, job: JobView) -> Placement:
        """Where the job is in this plan; empty if it would wait."""
        return self.booked.get(job, job.placement)

    def free(self, resource: str = "gpu", node: int | None = None) -> float:
        """What the plan leaves free, on one node or on all that are up."""
        return self.ledger.free(resource, node)

    def room(self, node: int, job: JobView, role: str = "worker") -> int:
        """How many more of the job's tasks the node's free capacity holds."""
        return self.ledger.room(node, job.shape, job.shape.roles[role])

    def may_fit(self, job: JobView) -> bool:
        """A quick test, false only when the job certainly does not fit as requested."""
        shape, pools = job.shape, self.ledger.pools
        if not shape.shares_gpus:
            for resource, amount in shape.totals.items():
                if pools[resource].spare < amount:
                    return False
        return shape.id not in self._failed

    def find(
        self, job: JobView, placer: Placer = best_fit, counts: Mapping[str, int] | None = None
    ) -> Placement | None:
        """Where the job would go in what is free, without putting it there."""
        return find_placement(self.ledger, job.shape, placer, counts)

    def place(
        self, job: JobView, placer: Placer = best_fit, counts: Mapping[str, int] | None = None
    ) -> bool:
        """Place a job afresh, as requested or with `counts` tasks of each role.

        If it does not fit, nothing changes and the answer is False.
        """
        ledger, shape = self.ledger, job.shape
        held = self.booked.get(job, job.placement)
        shares = self._give(job, held) if held else None
        placement = find_placement(ledger, shape, placer, counts)
        if placement is None:
            if held:
                ledger.take(job.id, shape, held, shares)
            elif counts is None and shape.id not in self._failed:
                self._failed += (shape.id,)
            return False
        ledger.take(job.id, shape, placement)
        self.booked[job] = placement
        return True

    def assign(self, job: JobView, placement: Iterable[Sequence[Any]]) -> bool:
        """Give a job exactly these `(node, role, count)`, or answer False if they don't fit.

        Nothing fits on a node that the cluster lacks, in a role that the job lacks, or below zero.
        """
        wanted, ledger, held = (
            validate_placement(tuple(placement)),
            self.ledger,
            self.placement(job),
        )
        if wanted == held:
            return True
        for node, role, count in wanted:
            if not (0 <= node < len(ledger.nodes) and role in job.shape.roles and count > 0):
                return False
        unchanged = wanted == job.placement
        if not unchanged and not all(ledger.up[node] for node, _, _ in wanted):
            return False
        shares = self._give(job, held) if held else None
        own_shares = self._first_shares.get(job) if unchanged and self._first_shares else None
        if ledger.take(job.id, job.shape, wanted, own_shares):
            self.booked[job] = wanted
            return True
        ledger.give(job.id, job.shape, wanted)
        ledger.take(job.id, job.shape, held, shares)
        return False

    def put(self, job: JobView, placement: Placement) -> None:
        """`assign` without its checks, for tuples of plain values that are known to fit."""
        if held := self.booked.get(job, job.placement):
            self._give(job, held)
        self.ledger.take(job.id, job.shape, placement)
        self.booked[job] = placement

    def release(self, job: JobView) -> None:
        """Take away all that a job holds."""
        if held := self.placement(job):
            self._give(job, held)
            self.booked[job] = ()

    def kill(self, job: JobView) -> None:
        """End a job as `cancelled`, and free what it holds."""
        self._end(job, "kill")

    def reject(self, job: JobView) -> None:
        """End a job that has never started as `rejected`."""
        self._end(job, "reject")

    def keep(self, job: JobView) -> bool:
        """Give a job back the placement that it has now, if that is still free."""
        return self.assign(job, job.placement)

    def set(self, job: JobView, **fields: Any) -> None:
        """Add what the job's kind allows to its entry, such as `batch_size`."""
        if self._extras is None:
            self._extras = {}
        self._extras.setdefault(job.id, {}).update(fields)
        self.booked.setdefault(job, job.placement)

    def resize(self, nodes: int) -> None:
        """Grow or shrink the cluster. Jobs left on the removed nodes lose their placement."""
        self._resize, self._failed = nodes, ()
        if self.switched is None:
            self.switched = {}
        for node in self.ledger.switched_by_resize(nodes):
            self.switched.setdefault(node, node >= nodes)
            self.ledger.set_member(node, node < nodes)

    def decision(self, wake_at: float | None = None) -> Decision:
        """The plan's changes, for `decide` to return. `wake_at` asks for a round at that time."""
        allocate: Allocate = {}
        extras = self._extras
        for job, placement in self.booked.items():
            if extras and job.id in extras:
                allocate[job.id] = cast(Entry, {**extras[job.id], "placement": placement})
            elif placement != job.placement:
                allocate[job.id] = {"placement": placement}
        decision = Decision(allocate, wake_at, self._resize)
        if self._ending:
            for name in self._ending:
                allocate.pop(name, None)
            decision.kill = [name for name, how in self._ending.items() if how == "kill"]
            decision.reject = [name for name, how in self._ending.items() if how == "reject"]
        return decision

    def undo(self) -> None:
        """Put the ledger back as it is without what is still in `booked`."""
        for job, placement in self.booked.items():
            self.ledger.give(job.id, job.shape, placement)
        for job in self.booked:
            self.ledger.take(job.id, job.shape, job.placement, (self._first_shares or {}).get(job))
        for node, member in (self.switched or {}).items():
            self.ledger.set_member(node, member)
        self.booked, self._failed = {}, ()
        self.switched = self._extras = self._ending = self._resize = None

    def _end(self, job: JobView, how: str) -> None:
        self.release(job)
        if self._ending is None:
            self._ending = {}
        self._ending[job.id] = how

    def _give(self, job: JobView, held: Placement) -> Shares | None:
        self._failed = ()
        shares = self.ledger.give(job.id, job.shape, held)
        if shares and held == job.placement:
            if self._first_shares is None:
                self._first_shares = {}
            self._first_shares.setdefault(job, shares)
        return shares
