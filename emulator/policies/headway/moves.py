"""What an elastic job is worth where it is, and wherever it could move, restarts included."""

from typing import NamedTuple

import numpy as np

from emulator.policies import JobView
from emulator.policies.elastic.typed_pools import Holding
from emulator.policies.gpu_types import Row
from emulator.policies.headway.marginal_value import Floats, Outlook, after_restart
from emulator.policies.headway.options import HeadwayOptions

_INERTIA = 1e-6
"""What a free move must gain."""
_TENURE = 0.5
"""The part of its time in one place that a job is expected to stay in the next as well."""
_WEAR = 2.0
"""How much the share of its life that a job has lost to restarts counts against another."""


class Prospects(NamedTuple):
    """What a job's progress would be worth in a second."""

    moved: dict[str, Floats]
    """By type, as `best_allocation` takes it: in row 0 on one node, in row 1 on more."""
    present: Holding | None
    staying: float
    idle: float

    def value(self, gpu_type: str, row: Row) -> float:
        if (gpu_type, row) == self.present:
            return self.staying
        return float(self.moved[gpu_type][int(len(row) > 1), sum(row.values())])


class Moves:
    """One job's, in one round."""

    def __init__(
        self, outlook: Outlook, unit_value: float, now: float, options: HeadwayOptions
    ) -> None:
        self._job, self._left = outlook.job, outlook.left
        self._unit_value, self._now, self._horizon = unit_value, now, options.horizon

    def prospects(
        self, tables: dict[str, Floats], present: Holding | None, crowding: float
    ) -> Prospects:
        """`tables` has its speeds by type, and `crowding` scales that at its present place."""
        staying = idle = 0.0
        if present:
            speed = tables[present.gpu_type][int(len(present.row) > 1), present.gpus] * crowding
            staying = float(self._worth(speed, self._delay_left()))
            # A job that is stopped pays for a restart later.
            idle = min(0.0, float(self._worth(speed, self._job.restart_delay) - staying))
        moved = {}
        for name, table in tables.items():
            worth = self._worth(table, self._delays(table.shape[1]))
            moved[name] = np.where(table > 0, worth, -np.inf)
        found = self._adjusted(Prospects(moved, present, staying, idle))
        for table in found.moved.values():
            table[:, 0] = found.idle
        if present and len(present.row) == 1 and self._job.fields.get("free_moves"):
            found.moved[present.gpu_type][0, present.gpus] = staying * (1 - _INERTIA)
        return found

    def _adjusted(self, prospects: Prospects) -> Prospects:
        return prospects

    def _worth(self, speeds: Floats, delays: Floats | float) -> Floats:
        return self._unit_value * after_restart(speeds, self._left, delays, self._horizon)

    def _delays(self, width: int) -> Floats | float:
        """What a move to each size costs. A job that waits must pay its delay in any case."""
        return _move_delays(self._job, width) if self._job.placement else 0.0

    def _delay_left(self) -> float:
        job = self._job
        if job.observed["progress"][2] or job.placed_at is None:
            return 0.0
        if "ready_at" in job.observed:
            return float(max(0.0, job.observed["ready_at"] - self._now))
        full = job.restart_delay
        delay = job.fields.get("fast_restart", full) if job.restarts else full
        return float(max(0.0, job.placed_at + delay - self._now))


class WaryMoves(Moves):
    """With several types of GPU, some move nearly always looks a little better than staying.

    Long jobs, which yield to every newcomer, would then spend a third of their time restarting.
    """

    def __init__(
        self, outlook: Outlook, unit_value: float, now: float, options: HeadwayOptions
    ) -> None:
        super().__init__(outlook, unit_value, now, options)
        if (placed_at := self._job.placed_at) is not None:
            self._horizon += _TENURE * (now - placed_at)

    def _adjusted(self, prospects: Prospects) -> Prospects:
        """A job that leaves pays for its way back too, and more if it has often restarted."""
        moved, present, staying, idle = prospects
        if not present:
            return prospects
        job = self._job
        wear = 1 + _WEAR * job.restarts * job.restart_delay / (self._now - job.submitted + 1)
        moved = {name: (table + idle) / wear for name, table in moved.items()}
        return Prospects(moved, present, staying, 2 * idle)

    def _delays(self, width: int) -> Floats | float:
        """Counting a start as free would make any waiting job look better than a starting one."""
        return _move_delays(self._job, width) if self._job.placement else self._job.restart_delay

    def _delay_left(self) -> float:
        """None is counted, so that a job is seldom moved before it has begun."""
        return 0.0


def _move_delays(job: JobView, width: int) -> Floats | float:
    """With fast rescaling, only new GPUs start in full."""
    full, fast, held = job.restart_delay, job.fields.get("fast_restart"), job.count()
    if fast is None:
        return full
    sizes = np.maximum(np.arange(width), 1)
    delays: Floats = fast + (full - fast) * np.maximum(sizes - held, 0) / sizes
    delays[held] = full
    return delays
