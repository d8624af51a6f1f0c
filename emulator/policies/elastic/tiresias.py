"""Tiresias (Gu et al., NSDI 2019), as Pollux's evaluation has it."""

import math
from bisect import bisect_right
from typing import NamedTuple

from emulator.cluster.placers import emptiest_first
from emulator.cluster.shape import UNIT, Shape, units
from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Plan, Policy, PolicyOptions, View
from emulator.policies.candidates import Candidates
from emulator.policies.elastic.pieces import gpus_on_up_nodes, row
from emulator.policies.indexes import Entry, Ordering, fixed_key
from emulator.policies.lane_index import LaneIndex
from emulator.policies.rivals import Rivals, next_in_turn
from emulator.support.data import Data

_SLACK = 1e-6
"""Sums of many floats must still reach a threshold or a budget that they meet exactly."""
_HIGH, _LOW = 0, 1


class Place(NamedTuple):
    """Where a job stands. The least goes first."""

    queue: int
    round: int
    """That in which it joined the queue."""
    row: tuple[int, int]


class Tiresias(Policy):
    """Requested sizes from two FIFO queues; a job drops to the low one after enough service."""

    class Options(PolicyOptions):
        threshold: float = setting(
            57600.0, "The service at which a job drops to the low queue", "GPU-seconds", ge=0
        )

    kinds = {"elastic", "rigid"}
    resizes = False
    triggers = {"slot"}
    fixed_sizes = True

    def start(self) -> None:
        self._round = 0
        self._places: dict[str, Place] = {}

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        waiting, running = view.waiting_by(self._place), view.ordering(self._place, _is_whole, True)
        self._demote(view)
        for job in view.finished:
            self._places.pop(job.id, None)
        self._round += 1
        # The first decision comes at the end of the first slot.
        if view.now and (waiting.lanes or False in running.lanes):
            admitted, stopped = self._admit(view, plan, waiting, running)
            placed = [plan.place(job, emptiest_first) for job in admitted]
            if not all(placed):
                # Cores, memory or a constraint kept a job out: its share need not stand idle.
                self._fill(plan, waiting.walk(), stopped, set(admitted))
        return plan.decision()

    @fixed_key
    def _place(self, job: JobView) -> Place:
        if job.id not in self._places:
            self._places[job.id] = Place(_HIGH, self._round, row(job))
        return self._places[job.id]

    @fixed_key
    def _demotion_due(self, job: JobView) -> float:
        """A little before its service reaches the threshold, if it is in the high queue."""
        attained, at, gpus = job.fields["attained"]
        lacking = self.options.threshold * (1 - 1e-9) - 2 * _SLACK - attained
        if self._place(job).queue == _LOW or (lacking > 0 and not gpus):
            return math.inf
        return float(at + lacking / gpus if lacking > 0 else -math.inf)

    def _demote(self, view: View) -> None:
        for running in (False, True):
            entries = view.ordering(self._demotion_due, _one_lane, running).lanes.get(None, [])
            for _, _, job in entries[: bisect_right(entries, (view.now + 1,))]:
                if job.attained >= self.options.threshold - _SLACK:
                    self._places[job.id] = Place(_LOW, self._round, row(job))
                    view.reorder(job)

    def _admit(
        self, view: View, plan: Plan, waiting: Ordering, running: Ordering
    ) -> tuple[list[JobView], list[Entry]]:
        """Release the jobs that the budget does not cover. Gives those to place, and these."""
        budget = _free_gpus(view)
        at_risk = self._at_risk(view, waiting.walk(), running, budget)
        budget += sum(gpus_on_up_nodes(view, job) for _, _, job in at_risk)
        admitted, stopped, walk = [], [], waiting.walk()
        affordable = walk.all
        while job := next_in_turn(walk, affordable, at_risk):
            if job.kind not in self.kinds:
                continue
            whole = _is_whole(job)
            cost = gpus_on_up_nodes(view, job) if whole else job.gpus
            if cost <= budget + _SLACK:
                budget -= cost
                if not whole:
                    admitted.append(job)
                    plan.release(job)  # the cluster may have taken some of its GPUs
            elif job.placement:
                stopped.append((self._place(job), job.order, job))
                plan.release(job)
            else:
                affordable &= ~walk.shapes.column(_gpus).above(units(budget + _SLACK))
        return admitted, stopped[::-1]

    def _at_risk(
        self, view: View, walk: LaneIndex, running: Ordering, budget: float
    ) -> list[Entry]:
        """The last running jobs, so many that all jobs ahead of the others can do without them."""
        if False in running.lanes:  # a running job wants more, too
            return [entry for entry in running if entry[2].kind in self.kinds][::-1]
        last_first = reversed(running.lanes.get(True, []))
        rivals, count = Rivals(entry for entry in last_first if entry[2].kind in self.kinds), 0
        while (head := walk.peek(walk.all)) and (rival := rivals.behind(head, count)):
            if head[2].gpus <= budget:
                budget -= head[2].gpus
                walk.next(walk.all)
            else:
                budget += gpus_on_up_nodes(view, rival)
                count += 1
        return rivals.seen[:count]

    def _fill(self, plan: Plan, walk: LaneIndex, stopped: list[Entry], tried: set[JobView]) -> None:
        candidates = Candidates(walk, plan, emptiest_first)
        while job := next_in_turn(walk, candidates.lanes, stopped):
            if job.placement:
                if plan.keep(job) or plan.place(job, emptiest_first):
                    candidates.note_start()
            elif job not in tried and job.kind in self.kinds:
                candidates.place(job)

    def snapshot(self) -> Data:
        places = sorted((p, name) for name, p in self._places.items() if p.round < self._round)
        return {
            "high": [name for place, name in places if place.queue == _HIGH],
            "low": [name for place, name in places if place.queue == _LOW],
        }

    def restore(self, state: Data) -> None:
        self._places = {
            name: Place(queue, -1, (position, 0))
            for queue, names in ((_HIGH, state["high"]), (_LOW, state["low"]))
            for position, name in enumerate(names)
        }


def _is_whole(job: JobView) -> bool:
    return job.count() == sum([role.requested for role in job.roles.values()])


def _one_lane(job: JobView) -> None:
    return None


def _gpus(shape: Shape) -> int:
    return units(shape.gpus)


def _free_gpus(view: View) -> float:
    """Unlike `gpu_budget`, it counts fractions of GPUs, which rigid jobs may ask for."""
    ledger = view.ledger
    gaps = sum(sum(ledger.gaps(node).values()) for node in ledger.devices if ledger.up[node])
    return ledger.free("gpu") + gaps / UNIT
