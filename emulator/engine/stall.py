"""Telling when a run can get no further, and saying why."""

from emulator.cluster.placers import find_placement
from emulator.cluster.shapes import least_counts
from emulator.engine.job import Job
from emulator.engine.lifecycle import QUEUED, STARTING
from emulator.engine.world import World
from emulator.support.saved import Saved, Stateful
from emulator.support.units import plural

_WAKE_UP_PATIENCE = 100
"""For so many times `stall_slots`, a scheduler that keeps asking to be woken may have a plan."""


class StallWatch(Stateful):
    """Counts the slots in which no job advances and nothing is due."""

    saved = Saved(
        idle_slots="_idle_slots",
        placed_in_slot="placed_in_slot",
        standstill_slots="_standstill_slots",
        round_before_standstill="_round_before_standstill",
        rebuilt="_world _limit _expecting",
    )

    def __init__(self, world: World) -> None:
        self._world = world
        self._limit = world.params.scheduler.stall_slots
        self._expecting = world.hooks("expecting")
        self.placed_in_slot = False
        self._idle_slots = 0
        self._standstill_slots = self._round_before_standstill = 0

    @property
    def stalled(self) -> bool:
        return self._idle_slots >= self._limit

    def start_afresh(self) -> None:
        """A command has come, which may help."""
        self._idle_slots = 0

    def close_slot(
        self, advanced: bool, rounds: int, asked: bool, wake_up: bool, *, all_in: bool = False
    ) -> str | None:
        """Returns why the run must stop, if it has stalled.

        `rounds` is how many there have been, `asked` whether one is open, and `wake_up` whether
        the scheduler has asked for a later one. `all_in` says that an open run awaits no job.
        """
        world = self._world
        world.standstill = (world.closed or (all_in and bool(world.jobs))) and not advanced
        if world.standstill:
            self._standstill_slots += 1
        else:
            self._standstill_slots, self._round_before_standstill = 0, rounds
        if not world.standstill or self._something_is_due(rounds, wake_up):
            self._idle_slots = 0
        elif not asked and (self.placed_in_slot or not world.census.counts[STARTING]):
            self._idle_slots += 1
        self.placed_in_slot = False
        if not self.stalled:
            return None
        return (
            f"no job has advanced for {self._idle_slots} slots (scheduler.stall_slots), with"
            f" {len(world.jobs)} active and nothing due that could help; {_likely_cause(world)}"
        )

    def _something_is_due(self, rounds: int, wake_up: bool) -> bool:
        woken_in_vain = (
            rounds - self._round_before_standstill > self._limit
            and self._standstill_slots > self._limit * _WAKE_UP_PATIENCE
        )
        return (wake_up and not woken_in_vain) or any(due() for due in self._expecting)


def _likely_cause(world: World) -> str:
    """A job that cannot run may block all others, so it is named ahead of one that could."""
    queued = [job for job in world.jobs.values() if job.state is QUEUED]
    first_of_shape: dict[int, Job] = {}
    for job in queued:
        first_of_shape.setdefault(job.shape.id, job)
    for job in first_of_shape.values():
        if obstacle := _obstacle(world, job):
            return f"job {job.id} {obstacle}"
    for job in world.jobs.values():
        if job.state is STARTING:
            return f"job {job.id} is moved again before its restart delay is over"
        if job.placement:
            return f"job {job.id} has a placement on which it cannot advance"
    if queued:
        return f"job {queued[0].id} would fit, but the scheduler does not place it"
    first = next(iter(world.jobs.values()))
    assert first.hold is not None
    return f"job {first.id} is held by {first.hold.by}: {first.hold.reason}"


def _obstacle(world: World, job: Job) -> str | None:
    ledger, as_requested = world.ledger, world.subscription.fixed_sizes
    if too_large := world.shapes.why_unfit(job.shape, ledger.size, as_requested):
        return (
            f"{too_large}, and the scheduler has not resized it; one that never does should say"
            " resizes = false, which rejects such a job"
        )
    counts = least_counts(job.shape, as_requested)
    if world.placed or find_placement(ledger, job.shape, counts=counts) is not None:
        return None
    if out := sum(node.member and not node.up for node in world.nodes):
        return f"does not fit with {plural(out, 'node')} down or draining"
    return "does not fit beside what the cluster itself holds"
