"""The backfill pass: promise every waiting job whole nodes, and start those that delay none."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from emulator.policies.slurm.capacity import fits
from emulator.policies.slurm.controller import BUSY, STARTED, Controller
from emulator.policies.slurm.jobs import Entry, Job
from emulator.policies.slurm.node_sets import NodeSet, node_set
from emulator.policies.slurm.promises import Promises

BY = "backfill"


class _Slot(NamedTuple):
    start: float
    nodes: NodeSet


class BackfillPass:
    def __init__(self, controller: Controller) -> None:
        self._controller, self._now = controller, controller.now
        self._settings = controller.site.scheduling
        self._promises = Promises()
        self._promised: Counter[Job | tuple[str, str]] = Counter()
        """How many promises each job, each array and each partition has."""
        self._hopeless: set[int] = set()
        """The sorts of entry that cannot start now. Starts and promises only add to them."""
        self._not_before: dict[int, float] = {}
        """For each sort, where the search ended last. The next of that sort goes on from there."""
        self._starts = 0

    def run(self) -> None:
        controller = self._controller
        if not any(
            self._could_start(next(iter(alike))) for alike in controller.queue.sorts.values()
        ):
            return
        entries = self._within_caps()
        last, hopeless, could_start = len(entries) - 1, self._hopeless, self._could_start
        for index, entry in enumerate(entries):
            # The plan is thrown away afterwards, so it matters only while a job could yet start.
            while last >= index and (
                entries[last].sort in hopeless or not could_start(entries[last])
            ):
                last -= 1
            if last < index or 0 < self._settings.bf_max_job_start <= self._starts:
                return
            if entry not in controller.queue.sorts.get(entry.sort, ()):
                continue
            if limit := controller.limit_on(entry):
                controller.reasons.give(entry.job, limit)
            elif whole := entry.job.submission.get("heterogeneous"):
                self._try_together([part.entries[0] for part in controller.queue.together[whole]])
            else:
                self._try(entry)

    def _within_caps(self) -> list[Entry]:
        """The entries that the pass tries, by `bf_max_job_test` and the caps for each group."""
        controller, settings = self._controller, self._settings
        tried: dict[str, int] = defaultdict(int)
        entries, tries = [], settings.bf_max_job_test
        for entry in controller.queue.entries:
            # An array's further tasks are tried only if those before them start.
            if (array := entry.job.array) and tried[array] >= (settings.bf_max_job_array_resv or 1):
                entries.append(entry)
                continue
            for group, cap in entry.caps:
                if tried[group] >= cap:
                    break
            else:
                if entry.bounds.rules and (limit := controller.limit_on(entry)):
                    controller.reasons.give(entry.job, limit)
                    continue
                for group, _ in entry.caps:
                    tried[group] += 1
                if array:
                    tried[array] += 1
                entries.append(entry)
                if not (tries := tries - 1):
                    break
        return entries

    def _usable(self, entry: Entry, start: float) -> NodeSet:
        controller = self._controller
        promised = self._promises.during(start, start + entry.job.limit)
        return controller.up & controller.reservations.open_to(entry, start) & ~promised

    def _could_start(self, entry: Entry) -> bool:
        if entry.sort in self._hopeless:
            return False
        shape = entry.job.shape
        if fits(
            shape, self._controller.outlook(entry).rooms(shape), self._usable(entry, self._now)
        ):
            return True
        self._hopeless.add(entry.sort)
        return False

    def _try(self, entry: Entry) -> None:
        controller = self._controller
        if self._could_start(entry):
            outcome = controller.try_to_start(entry, self._usable(entry, self._now), BY)
            self._starts += outcome == STARTED
            if outcome not in (STARTED, BUSY):
                controller.reasons.give(entry.job, outcome)
            if outcome != BUSY:
                return
        if self._deserves_promise(entry):
            slot = self._first_slot(entry, self._not_before.get(entry.sort, self._now))
            if slot:
                self._promise(entry, slot)

    def _try_together(self, parts: list[Entry]) -> None:
        """The parts of a heterogeneous job are all promised the time at which the last fits."""
        if self._promised[parts[0].job]:
            return
        spaces = [(part, self._usable(part, self._now)) for part in parts]
        if self._controller.start_together(spaces, BY):
            self._starts += 1
            return
        slots = [self._first_slot(part, self._now) for part in parts]
        if all(slots) and self._deserves_promise(parts[0]):
            start = max(slot.start for slot in slots if slot)
            for part in parts:
                if slot := self._first_slot(part, start, remember=False):
                    self._promise(part, slot)

    def _deserves_promise(self, entry: Entry) -> bool:
        settings, promised, job = self._settings, self._promised, entry.job
        array = job.array
        return not (
            (settings.bf_one_resv_per_job and promised[job])
            or (array and promised["array", array] >= settings.bf_max_job_array_resv)
            or 0 < settings.bf_job_part_count_reserve <= promised["partition", entry.partition.name]
            or not self._controller.may_hold_nodes(entry)
        )

    def _first_slot(self, entry: Entry, time: float, *, remember: bool = True) -> _Slot | None:
        """When and where the job is expected to start, if that is within `bf_window`."""
        controller, promises, job = self._controller, self._promises, entry.job
        outlook, horizon = controller.outlook(entry), self._now + self._settings.bf_window
        tried, fit = -1, None
        while time <= horizon:
            if (among := self._usable(entry, time)) != tried:
                tried, fit = among, outlook.first_fit(job.shape, among)
            lapse = promises.next_lapse(entry.nodes, time)
            lapse = min(lapse, controller.reservations.next_opening(entry, time))
            # A job that is past its limit is expected to end in a moment.
            start = max(time, fit[0], self._now + 1) if fit else math.inf
            if fit is None or lapse < start:
                time = lapse
                continue
            if start > horizon:
                break
            nodes = node_set(node for node, _, _ in controller.place(entry, fit[1], among))
            if not nodes & ~self._usable(entry, start):
                if remember:
                    self._not_before[entry.sort] = time
                return _Slot(start, nodes)
            time = start
        if remember:
            self._not_before[entry.sort] = math.inf
        return None

    def _promise(self, entry: Entry, slot: _Slot) -> None:
        resolution, alignment = self._settings.bf_resolution, self._controller.alignment
        start, end = slot.start, slot.start + entry.job.limit
        start, end = (time - (time + alignment) % resolution for time in (start, end))
        self._promises.add(start, end, slot.nodes)
        array = entry.job.array or ""
        self._promised.update([entry.job, ("array", array), ("partition", entry.partition.name)])
