"""How much of the GPUs is left over on devices that jobs share, of no use to a whole-GPU job."""

from collections.abc import Set

from emulator.cluster.shape import UNIT
from emulator.config.schema import Params
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.support.saved import Saved


class Fragmentation(Service):
    name = "fragmentation"
    order = 50
    saved = Saved(
        left="_left",
        since="_since",
        area="_gpu_seconds",
        most="_most",
        closed="_slot_start",
        closed_area="_before_slot",
        rebuilt="_pool _capacity",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._pool = world.ledger.pools["gpu"]
        self._capacity = sum(self._pool.capacity)
        self._left = self._most = 0.0
        """The GPUs that are left over now, and the most that have been."""
        self._gpu_seconds = self._since = 0.0
        """The integral of those, and up to when it is counted."""
        self._before_slot = self._slot_start = 0.0

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "gpu_fractions" in fields and any(g.gpu for g in params.cluster.filled_groups())

    def record_state(self) -> None:
        world, pool = self.world, self._pool
        if world.now > self._since:
            self._gpu_seconds += self._left * (world.now - self._since)
            self._most, self._since = max(self._most, self._left), world.now
        # A shared device is not free, and only its pieces count as used.
        free = sum(pool.free) if 0 in pool.up else pool.spare
        self._left = (self._capacity - free - pool.used) / UNIT

    def close_slot(self) -> Fields:
        self.record_state()
        now = self.world.now
        offered = (now - self._slot_start) * self._pool.total / UNIT
        share = (self._gpu_seconds - self._before_slot) / offered if offered else 0.0
        self._slot_start, self._before_slot = now, self._gpu_seconds
        return {"gpu_fragmentation": round(share, 6)}

    def summary(self) -> Fields:
        self.record_state()
        mean = self._gpu_seconds / self.world.now if self.world.now else 0.0
        figures = {
            "avg_gpus": mean,
            "max_gpus": self._most,
            "share": mean * UNIT / (self._pool.total or 1),
        }
        return {"fragmentation": {key: round(value, 6) for key, value in figures.items()}}
