"""How much of the GPUs is left over on devices that jobs share, of no use to a whole-GPU job."""

from collections.abc import Set

from emulator.cluster.shape import UNIT
from emulator.config.schema import Params
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.support.data import Data


class Fragmentation(Service):
    name = "fragmentation"
    order = 50

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._pool = world.ledger.pools["gpu"]
        self._capacity = sum(self._pool.capacity)
        self._state = dict.fromkeys(("left", "since", "area", "most", "closed", "closed_area"), 0.0)

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "gpu_fractions" in fields and any(g.gpu for g in params.cluster.filled_groups())

    def settle(self) -> None:
        world, pool, state = self.world, self._pool, self._state
        if world.now > state["since"]:
            state["area"] += state["left"] * (world.now - state["since"])
            state["most"], state["since"] = max(state["most"], state["left"]), world.now
        # A shared device is not free, and only its pieces count as used.
        free = sum(pool.free) if 0 in pool.up else pool.spare
        state["left"] = (self._capacity - free - pool.used) / UNIT

    def close_slot(self) -> Data:
        self.settle()
        state, now = self._state, self.world.now
        offered = (now - state["closed"]) * self._pool.total / UNIT
        share = (state["area"] - state["closed_area"]) / offered if offered else 0.0
        state["closed"], state["closed_area"] = now, state["area"]
        return {"gpu_fragmentation": round(share, 6)}

    def summary(self) -> Data:
        self.settle()
        mean = self._state["area"] / self.world.now if self.world.now else 0.0
        figures = {
            "avg_gpus": mean,
            "max_gpus": self._state["most"],
            "share": mean * UNIT / (self._pool.total or 1),
        }
        return {"fragmentation": {key: round(value, 6) for key, value in figures.items()}}

    def snapshot(self) -> Data:
        return self._state

    def restore(self, state: Data) -> None:
        self._state = state
