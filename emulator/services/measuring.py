"""The measuring window, which keeps a run's warm-up and its drain out of the summary."""

import math
from collections.abc import Set
from itertools import islice

from emulator.cluster.ledger import UNLIMITED
from emulator.cluster.nodes import RESOURCES
from emulator.config.fields import Length, Section, setting
from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.service import Service
from emulator.engine.workload import Workload
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.support.saved import Saved
from emulator.support.units import duration


class MeasureParams(Section):
    """What the summary's JCT, wait, slowdown, deadlines and utilisation cover."""

    warm_up: Length | None = setting(
        None, 'Measure from this emulated time on: seconds, or a length like "1d"', "s", ge=0
    )
    length: Length | None = setting(
        None, "Measure for so long; with `warm_up` alone, until the last job arrives", "s", gt=0
    )
    slowdown_floor: Length = setting(
        10.0, "For the bounded slowdown, a shorter job counts as this long", "s", gt=0
    )

    @property
    def is_bounded(self) -> bool:
        return self.warm_up is not None or self.length is not None

    @property
    def start(self) -> float:
        return self.warm_up or 0.0

    @property
    def end(self) -> float:
        return self.start + (self.length or math.inf)

    def covers(self, submitted: float) -> bool:
        return self.start <= submitted < self.end


def check_measured(params: Params, workload: Workload) -> None:
    """Refuse a measuring window in which no job arrives."""
    window, last = params.section(MeasureParams), 0.0
    if not window.is_bounded or not workload.count:
        return
    for spec in islice(workload.jobs(), workload.count):
        if window.covers(last := spec["submit"]):
            return
    raise params.error(
        "measure.warm_up" if last < window.start else "measure.length",
        f"no job arrives in the measuring window, which starts at {duration(window.start)};"
        f" the last one arrives at {duration(last)}",
    )


class Measuring(Service):
    """Replaces the summary's utilisation by that within the window, and counts its jobs."""

    name = "measuring"
    order = 110
    saved = Saved(
        since="_since",
        levels="_levels",
        totals="_totals",
        at_last_arrival="_at_last_arrival",
        counts=["_jobs", "_completed"],
        rebuilt="_window _pools",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._window = world.params.section(MeasureParams)
        pools = world.ledger.pools.items()
        self._pools = {r: pool for r, pool in pools if max(pool.capacity) < UNLIMITED}
        self._since = self._window.start
        self._levels = dict.fromkeys(self._pools, (0, 0))
        """What is in use and what is on offer. `_totals` has their integrals up to `_since`."""
        self._totals = dict.fromkeys(self._pools, (0.0, 0.0))
        self._at_last_arrival = self._since, self._totals
        self._jobs = self._completed = 0

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return params.section(MeasureParams).is_bounded

    def record_state(self) -> None:
        self._accrue()
        self._levels = {r: (pool.used - pool.held, pool.total) for r, pool in self._pools.items()}

    def job_submitted(self, job: Job) -> None:
        if job.order < self.world.reported:
            self._accrue()
            self._at_last_arrival = self._since, self._totals

    def job_ended(self, job: Job, status: str) -> None:
        if job.order < self.world.reported and self._window.covers(job.submitted):
            self._jobs += 1
            self._completed += status == COMPLETED

    def summary(self) -> Fields:
        self._accrue()
        start, (end, totals) = self._window.start, self._at_last_arrival
        # Jobs that all arrive at once leave no time between arrivals to measure.
        if self._window.length is not None or end == start:
            end, totals = self._since, self._totals
        shares = {r: round(used / offered, 6) for r, (used, offered) in totals.items() if offered}
        return {
            "utilisation": dict.fromkeys(RESOURCES, 0.0 if end > start else None) | shares,
            "measured": {
                "start": start,
                "end": end,
                "jobs": self._jobs,
                "completed": self._completed,
            },
        }

    def _accrue(self) -> None:
        now = min(self.world.now, self._window.end)
        if (elapsed := now - self._since) > 0:
            self._since = now
            self._totals = {
                r: (self._totals[r][0] + used * elapsed, self._totals[r][1] + offered * elapsed)
                for r, (used, offered) in self._levels.items()
            }
