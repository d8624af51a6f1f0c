"""The main pass: start jobs in order, and let none overtake one that waits for busy nodes."""

from emulator.policies.slurm.capacity import fits
from emulator.policies.slurm.controller import BUSY, STARTED, Controller
from emulator.policies.slurm.jobs import Entry
from emulator.policies.slurm.reasons import NODES_UNAVAILABLE, RESERVATION, RESOURCES

BY = "main"


class MainPass:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._available = controller.up
        self._blocked: set[str] = set()
        self.blockers: list[str] = []
        """The jobs that wait for `Resources`."""

    def run(self, depth: float) -> bool:
        """Returns whether it got through the queue within so many entries."""
        queue, blocked = self._controller.queue, self._blocked
        array = None
        for entry in list(queue.entries):
            if entry.job.run:
                continue
            # The pending tasks of an array are one record to Slurm.
            previous, array = array, entry.job.array
            depth -= array is None or array != previous
            if depth < 0:
                return False
            if entry.lane in blocked or entry not in queue.sorts.get(entry.sort, ()):
                continue
            if self._try(entry):
                array = None
            elif blocked >= queue.lanes.keys():
                break
        return True

    def _try(self, entry: Entry) -> bool:
        controller, job = self._controller, entry.job
        settings = controller.site.scheduling
        whole = job.submission.get("heterogeneous")
        if whole and settings.backfill:  # which alone starts such jobs
            return False
        outcome = controller.limit_on(entry)
        among = self._available & controller.reservations.open_to(entry, controller.now)
        if whole:
            parts = [part.entries[0] for part in controller.queue.together[whole]]
            spaces = [
                self._available & controller.reservations.open_to(p, controller.now) for p in parts
            ]
            together = controller.start_together(list(zip(parts, spaces, strict=True)), BY)
            outcome = STARTED if together else outcome or BUSY
        outcome = outcome or controller.try_to_start(entry, among, BY)
        if outcome == STARTED:
            return True
        if outcome != BUSY:
            controller.reasons.give(job, outcome)
            if settings.assoc_limit_stop and outcome.startswith("Assoc"):
                self._block(entry)
            return False
        left = controller.maker.partition_nodes[entry.partition.name] & self._available
        too_few = left.bit_count() < job.shape.constraints.min_nodes
        if too_few or fits(job.shape, controller.capacity.when_empty(job.shape), among):
            controller.reasons.give(job, RESOURCES)
            self.blockers.append(job.id)
            self._block(entry)
        else:
            reserved = "reservation" in job.submission
            controller.reasons.give(job, RESERVATION if reserved else NODES_UNAVAILABLE)
        return False

    def _block(self, entry: Entry) -> None:
        if self._controller.may_hold_nodes(entry):
            self._blocked.add(entry.lane)
            if "reservation" not in entry.job.submission:
                self._available &= ~self._controller.maker.partition_nodes[entry.partition.name]


def try_at_submission(controller: Controller, entry: Entry) -> None:
    """`srun` and `salloc` start at once, unless a job ahead of them could use their nodes."""
    nodes = controller.maker.partition_nodes
    for other in controller.queue.entries:
        if other is entry:
            break
        shared = nodes[other.partition.name] & nodes[entry.partition.name]
        if shared and other.job is not entry.job and not controller.limit_on(other):
            return
    if not controller.limit_on(entry):
        among = controller.up & controller.reservations.open_to(entry, controller.now)
        controller.try_to_start(entry, among, "submission")
