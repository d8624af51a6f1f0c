"""Energy and money, for any run whose nodes have a draw or a price."""

from collections.abc import Set
from typing import Any, NamedTuple

from emulator.cluster.draw import Draw
from emulator.cluster.nodes import DOWN, OFF, Node
from emulator.cluster.shape import UNIT
from emulator.config.cluster import NodeGroup
from emulator.config.power import PowerKeys
from emulator.config.schema import Params
from emulator.engine.abilities import UsesFreeCores
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.services.power.params import EnergyParams
from emulator.support.data import Data
from emulator.support.saved import Saved

HOUR = 3600.0


class Rates(NamedTuple):
    draws: list[list[Any]]
    """Each group's name and watts."""
    rent: float
    """For an hour."""
    price: float
    """Of a kWh that the nodes draw."""


class Power(Service):
    """Draws are constant between events, so the integrals are exact."""

    name = "power"
    order = 90
    saved = Saved(
        joules="_joules",
        began="_began",
        since="_since",
        peak="_peak",
        rent="_rent",
        slot_start="_slot_start",
        slot_joules="_slot_joules",
        energy_money="_energy_money",
        rebuilt="""_groups _settings _draws full_watts _rented _group_of _sharers _node_draw
            _group_draw _node_on _group_on _names""",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        params = world.params
        self._groups = groups = params.cluster.filled_groups()
        self._settings = params.section(EnergyParams)
        self._draws = [_draw(params, index, group) for index, group in enumerate(groups)]
        self.full_watts = sum(d.peak * g.nodes for d, g in zip(self._draws, groups, strict=True))
        """What the cluster would draw at full load, at its first size."""
        self._rented = any(group.node_price is not None for group in groups)
        self._check()
        self._group_of = [index for index, group in enumerate(groups) for _ in range(group.nodes)]
        self._group_of += [len(groups) - 1] * (len(world.nodes) - len(self._group_of))
        self._sharers = [s for s in world.services.values() if isinstance(s, UsesFreeCores)]
        self._label_nodes()

        # Whole microwatts, so that sums neither drift nor depend on the order of changes.
        self._node_draw = [0] * len(world.nodes)
        self._group_draw = [0] * len(groups)
        self._node_on = [False] * len(world.nodes)
        self._group_on = [0] * len(groups)
        self._began = self._since = self._slot_start = 0.0
        self._names = [group.name or str(index) for index, group in enumerate(groups)]
        self._joules = dict.fromkeys(self._names, 0.0)
        self._slot_joules = self._peak = self._rent = self._energy_money = 0.0

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        tables = (params.cluster, *params.cluster.groups)
        return params.has(EnergyParams) or any(
            getattr(table, key) is not None for table in tables for key in PowerKeys.model_fields
        )

    def joules(self) -> float:
        """What the nodes have drawn so far."""
        elapsed = self.world.now - self._since
        return sum(self._joules.values()) + sum(self._group_draw) / UNIT * elapsed

    def start(self) -> None:
        self._began = self._since = self._slot_start = self.world.now
        self._take_stock()

    def residents_changed(self, nodes: list[int]) -> None:
        self._integrate()
        for node in nodes:
            self._measure(node)

    def node_changed(self, node: Node) -> None:
        self.residents_changed([node.id])

    def close_slot(self) -> Fields:
        self._integrate()
        figures = {}
        if self.full_watts:
            joules, length = sum(self._joules.values()), self._since - self._slot_start
            watts = (joules - self._slot_joules) / length if length else 0.0
            figures = {"watts": round(watts, 3), "energy_wh": round(joules / HOUR, 6)}
            self._slot_joules, self._slot_start = joules, self._since
        if self._rented or self._settings.price is not None:
            figures["money"] = round(self._energy_money + self._rent, 6)
        return figures

    def summary(self) -> Fields:
        self._integrate()
        figures: Fields = {}
        if self.full_watts:
            joules, metered = sum(self._joules.values()), self.world.now - self._began
            by_group = {name: round(drawn / HOUR, 6) for name, drawn in self._joules.items()}
            figures = {
                "energy_wh": round(joules / HOUR, 6),
                "energy_wh_by_group": by_group,
                "avg_watts": round(joules / metered, 3) if metered else None,
                "peak_watts": round(self._peak, 3),
            }
        if self._rented or self._settings.price is not None:
            figures = {
                **figures,
                "money": round(self._energy_money + self._rent, 6),
                "money_for_energy": round(self._energy_money, 6),
                "money_for_nodes": round(self._rent, 6),
            }
        return figures

    def snapshot(self) -> Data:
        return {"rates": self._rates(), **super().snapshot()}

    def restore(self, state: Data) -> None:
        super().restore(state)
        self._joules = dict.fromkeys(self._names, 0.0) | self._joules
        self._take_stock()
        if (earlier := Rates(*state["rates"])) != self._rates():
            self._integrate(earlier)  # a branch's draws and prices hold only from now

    def _check(self) -> None:
        if self.full_watts:
            return
        params, lacking = self.world.params, "no node draws power; set cluster.power"
        if any(group.gpu_busy_watts for group in self._groups):
            raise params.error("cluster.gpu_busy_watts", "has no effect, as no such node has GPUs")
        if params.has(EnergyParams):
            raise params.error("energy", f"{lacking}, or the GPUs' idle and busy watts")
        if any(group.sleep_fraction is not None for group in self._groups):
            raise params.error("cluster.sleep_fraction", lacking)

    def _label_nodes(self) -> list[int]:
        """Returns the nodes whose label this changed."""
        labels = [draw._asdict() if draw.peak else {} for draw in self._draws]
        changed = []
        for node, group in zip(self.world.nodes, self._group_of, strict=True):
            if node.labels.get("power", {}) != labels[group]:
                node.labels = {**node.labels, "power": labels[group]}
                changed.append(node.id)
        return changed

    def _rates(self) -> Rates:
        draws = [
            [name, draw / UNIT] for name, draw in zip(self._names, self._group_draw, strict=True)
        ]
        rents = zip(self._groups, self._group_on, strict=True)
        rent = sum([group.node_price * count for group, count in rents if group.node_price])
        return Rates(draws, rent, (self._settings.price or 0.0) * self._settings.pue)

    def _integrate(self, rates: Rates | None = None) -> None:
        elapsed = self.world.now - self._since
        if elapsed <= 0:
            return
        draws, rent, price = rates or self._rates()
        self._since, total = self.world.now, 0.0
        for name, watts in draws:
            self._joules[name] += watts * elapsed
            total += watts
        self._peak = max(self._peak, total)
        self._rent += rent * elapsed / HOUR
        self._energy_money += price * total / 1000 * elapsed / HOUR

    def _take_stock(self) -> None:
        for node in self._label_nodes():  # a branch may have changed a draw
            self.world.publish(node)
        for node in range(len(self.world.nodes)):
            self._measure(node)

    def _measure(self, node: int) -> None:
        group = self._group_of[node]
        on = self.world.nodes[node].state not in (DOWN, OFF)
        draw = round(self._watts(node, self._draws[group]) * UNIT) if on else 0
        self._group_draw[group] += draw - self._node_draw[node]
        self._group_on[group] += on - self._node_on[node]
        self._node_draw[node], self._node_on[node] = draw, on

    def _watts(self, node: int, draw: Draw) -> float:
        world = self.world
        if not world.residents[node]:
            return draw.curve[0] if node in world.ledger.held else draw.empty
        capacity = world.nodes[node].capacity
        cores, gpus = capacity.get("cpu"), capacity.get("gpu")
        busy_gpus = self._busy(node, "gpu") if gpus else 0.0
        load = 0.0 if cores or gpus else 1.0
        if cores:
            wanted = sum([kind.cores_wanted(node) for kind in self._sharers])
            load = (self._busy(node, "cpu") + wanted) / cores
        # Where GPUs have watts of their own, only the cores set the load on the power curve.
        if gpus and not (cores and draw.per_busy_gpu):
            load = max(load, busy_gpus / gpus)
        return draw.watts(load, busy_gpus)

    def _busy(self, node: int, resource: str) -> float:
        """How much of a resource the node's jobs use."""
        ledger = self.world.ledger
        pool = ledger.pools[resource]
        if not pool.free[node]:
            for job in self.world.residents[node].values():
                if job.shape.exclusive:  # it books the whole node, whatever it uses
                    return job.shape.demand_by_node(job.placement, resource)[node]
        held = ledger.held[node].get(resource, 0) if node in ledger.held else 0
        return max(0.0, (pool.capacity[node] - pool.free[node]) / UNIT - held)


def _draw(params: Params, index: int, group: NodeGroup) -> Draw:
    idle, busy = group.gpu_idle_watts, group.gpu_busy_watts
    table = f"cluster.groups.{index}" if params.cluster.groups else "cluster"
    if (idle is None) != (busy is None):
        given, missing = ("busy", "idle") if idle is None else ("idle", "busy")
        raise params.error(f"{table}.gpu_{missing}_watts", f"is required with gpu_{given}_watts")
    if idle is not None and busy is not None and busy <= idle:
        cause = f"should be above gpu_idle_watts, which is {idle:g}"
        raise params.error(f"{table}.gpu_busy_watts", cause)
    gpus, per_busy_gpu = group.gpu or 0, (busy or 0.0) - (idle or 0.0)
    curve = [watts + gpus * (idle or 0.0) for watts in group.power or (0.0, 0.0)]
    sleep = 1.0 if group.sleep_fraction is None else group.sleep_fraction
    return Draw(curve, per_busy_gpu, curve[0] * sleep, curve[-1] + gpus * per_busy_gpu)
