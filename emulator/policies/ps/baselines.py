"""DL2's five baselines (Peng et al., TPDS 2021), quirks included: published figures rest on them.

Each fills an empty `SlotPlan`, whose `grants` then list what it did, in order.
"""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable
from heapq import heapify, heappop, heapreplace
from operator import mul

from emulator.jobs.ps.analytic import Network
from emulator.policies import Decision, Policy, PolicyOptions, View
from emulator.policies.ps.slot_plan import PAIR, PS, WORKER, SlotPlan, remaining_fraction


class Baseline(Policy):
    triggers = {"slot"}
    resizes = False
    kinds = {"ps"}
    stateless = True
    Options = PolicyOptions

    _plan: SlotPlan | None = None
    _settled: object = None

    @abstractmethod
    def fill(self, plan: SlotPlan) -> None: ...

    def basis(self, view: View) -> object:
        """All that `fill` reads of the jobs, if that seldom changes."""
        return None

    def decide(self, view: View) -> Decision:
        basis, ledger = self.basis(view), view.ledger
        if basis is not None:
            placements = [job.placement for job in view.jobs]
            basis = (basis, placements, bytes(ledger.up), dict(ledger.held), ledger.size)
            if basis == self._settled:
                return Decision()
        if self._plan is None:
            self._plan = SlotPlan(view)
        else:
            self._plan.reset(view)
        self.fill(self._plan)
        decision = self._plan.decision()
        self._settled = None if decision.allocate else basis
        return decision


class DominantResourceFairness(Baseline):
    """Each pair of a server and a worker goes to the job with the smallest dominant share."""

    def basis(self, view: View) -> object:
        return list(view.jobs)

    def fill(self, plan: SlotPlan) -> None:
        pair_shares = [
            max(zip(demands[PAIR].amounts, plan.totals, strict=True), key=_ratio, default=(0, 1))
            for demands in plan.demands
        ]
        queue = [(0.0, job) for job in range(len(plan.jobs))]
        workers, limits, grant = plan.workers, plan.limits, plan.grant
        while queue and grant(job := queue[0][1], PAIR):
            if workers[job] < limits[job]:
                amount, total = pair_shares[job]
                heapreplace(queue, (amount * workers[job] / total, job))
            else:
                heappop(queue)


class Fifo(Baseline):
    """In order of arrival, each job gets all the pairs that it can use."""

    def basis(self, view: View) -> object:
        return list(view.jobs)

    def fill(self, plan: SlotPlan) -> None:
        _fill_in_turn(plan, range(len(plan.jobs)))


class ShortestRemainingFirst(Baseline):
    """The job with the smallest fraction of its epochs left gets all the pairs that it can use."""

    def basis(self, view: View) -> object:
        return sorted(view.jobs, key=remaining_fraction)

    def fill(self, plan: SlotPlan) -> None:
        left = [remaining_fraction(job) for job in plan.jobs]
        _fill_in_turn(plan, sorted(range(len(left)), key=left.__getitem__))


class Tetris(Baseline):
    """Fills node after node with the pairs that score best on packing and on work left."""

    def fill(self, plan: SlotPlan) -> None:
        # Jobs with one demand pack alike, so only the one with the most work left can win.
        lanes: dict[tuple[int, ...], list[tuple[float, int]]] = {}
        for job, seen in enumerate(plan.jobs):
            amounts = plan.demands[job][PAIR].amounts
            size = sum(map(_ratio, zip(amounts, plan.node_size, strict=True)))
            lanes.setdefault(amounts, []).append((-remaining_fraction(seen) * size, job))
        all_work = -sum(work for lane in lanes.values() for work, _ in lane)
        queues = [deque(sorted(lane)) for lane in lanes.values()]
        counts = [len(queue) for queue in queues]
        weights = [
            [amount / size**2 for amount, size in zip(amounts, plan.node_size, strict=True)]
            for amounts in lanes
        ]

        def best_lane(free: tuple[int, ...]) -> int:
            """Or -1, when the node is of no use to anyone."""
            packing = [sum(map(mul, free, weight)) for weight in weights]
            all_packing = sum(map(mul, packing, counts))
            if not any(queues) or (free and not all_packing):
                return -1
            scale = all_packing / all_work if all_work else 0.0
            heads = [(lane, *queue[0]) for lane, queue in enumerate(queues) if queue]
            return min((work * scale - packing[lane], job, lane) for lane, work, job in heads)[2]

        # Cache the winners, since nodes are much alike and a winner changes only at its cap.
        best: dict[int, int] = {}
        spare, workers, limits = plan.spare, plan.workers, plan.limits
        for node in plan.open_nodes:
            while True:
                if (lane := best.get(spare[node])) is None:
                    lane = best[spare[node]] = best_lane(plan.free(node))
                if lane < 0 or not plan.grant_on(job := queues[lane][0][1], PAIR, node):
                    break
                if workers[job] == limits[job]:
                    queues[lane].popleft()
                    best.clear()
        if not plan.grants:  # no node holds the winning pair, which DL2 never meets
            _fill_in_turn(plan, range(len(plan.jobs)))


class MarginalGain(Baseline):
    """Each task goes to the job whose true remaining time it shortens most."""

    oracle = True

    def fill(self, plan: SlotPlan) -> None:
        jobs = range(len(plan.jobs))
        if not all(plan.grant(job, WORKER) and plan.grant(job, PS) for job in jobs):
            return
        left = [(job.fields["epochs"] or job.truth["epochs"]) - job.progress for job in plan.jobs]
        bids = [_bid(plan, job, left[job]) for job in jobs]
        heapify(bids)
        while bids and bids[0][0] < 0:
            _, job, what = bids[0]
            if plan.capped(job, what):
                heappop(bids)
            elif plan.grant(job, what):
                heapreplace(bids, _bid(plan, job, left[job]))
            else:
                break


def _ratio(pair: tuple[int, int]) -> float:
    return pair[0] / pair[1]


def _fill_in_turn(plan: SlotPlan, order: Iterable[int]) -> None:
    for job in order:
        for _ in range(plan.limits[job]):
            if not plan.grant(job, PAIR):
                return


def _bid(plan: SlotPlan, job: int, epochs: float) -> tuple[float, int, int]:
    """The change in the job's remaining time from its better task, the job, and that task."""
    truth, ps, workers = plan.jobs[job].truth, plan.ps[job], plan.workers[job]
    if table := truth.get("speeds"):
        now, more_ps, more_workers = (
            table[ps][workers],
            table[ps + 1][workers],
            table[ps][workers + 1],
        )
    else:
        now, more_ps, more_workers = (_analytic(plan, job, what) for what in (None, PS, WORKER))
    what, speed = (PS, more_ps) if more_ps >= more_workers else (WORKER, more_workers)
    if not speed:
        return 0.0, job, what
    return (epochs / speed - epochs / now if now else -math.inf), job, what


def _analytic(plan: SlotPlan, job: int, added: int | None) -> float:
    """The job's speed with one more task on the node that it would go to."""
    tasks: dict[int, dict[int, int]] = {PS: {}, WORKER: {}}
    granted = [(what, node) for each, what, node in plan.grants if each == job]
    if added is not None and (node := plan.next_node(job, added)) is not None:
        granted.append((added, node))
    for what, node in granted:
        tasks[what][node] = tasks[what].get(node, 0) + 1
    truth, sync = plan.jobs[job].truth, plan.jobs[job].fields["mode"] == "sync"
    steps = Network(*truth["network"]).steps_per_second(tasks[PS], tasks[WORKER], sync)
    return float(steps / truth["epoch_steps"])
