"""The check against history: emulated waits and utilisation beside the recorded ones."""

from bisect import bisect_left
from collections.abc import Iterator, Set
from itertools import accumulate, pairwise
from typing import cast

from emulator.cluster.shape import UNIT
from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.services.measuring import MeasureParams
from emulator.support.data import Data
from emulator.support.saved import Saved
from emulator.support.tally import Tally
from emulator.traces.rigid import RigidSpec, total_of

_RESOURCES = ("gpu", "cpu")
_WAITS = ("avg_wait", "p50_wait", "p95_wait")


class Usage:
    """How much of a resource is in use over time, kept only for the slots in which it changes."""

    def __init__(self, slot: float) -> None:
        self._slot = slot
        self.changes: dict[int, list[float]] = {}
        """Per slot: the change of level, and what the changes add to that slot's own mean."""

    def change(self, time: float, amount: float) -> None:
        slot, into = divmod(time, self._slot)
        totals = self.changes.setdefault(int(slot), [0.0, 0.0])
        totals[0] += amount
        totals[1] += amount * (1 - into / self._slot)

    def means(self, slots: list[int]) -> Iterator[float]:
        """The mean in each of these slots, among which are all that have a change."""
        level = 0.0
        for slot in slots:
            step, part = self.changes.get(slot, (0.0, 0.0))
            yield max(0.0, level + part)
            level += step


class HistoryCheck(Service):
    name = "history"
    order = 60
    columns = ("recorded_start", "recorded_duration")
    saved = Saved(
        in_use="_in_use",
        end="_end",
        by_hand="_recorded _emulated _waits",
        rebuilt="_capacity _measured",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        slot, ledger = world.params.clock.slot, world.ledger
        limited = [r for r in _RESOURCES if 0 < ledger.capacity(r) < float("inf")]
        self._capacity = {r: ledger.capacity(r) for r in limited}
        self._recorded = {r: Usage(slot) for r in limited}
        self._emulated = {r: Usage(slot) for r in limited}
        self._in_use = dict.fromkeys(limited, 0)
        self._waits = {name: Tally() for name in ("recorded", "emulated", "error")}
        self._end = 0.0
        self._measured = world.params.section(MeasureParams)

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "recorded_start" in fields

    def record_state(self) -> None:
        pools = self.world.ledger.pools
        for resource, before in self._in_use.items():
            if (used := pools[resource].used) != before:
                self._emulated[resource].change(self.world.now, (used - before) / UNIT)
                self._in_use[resource] = used

    def job_ended(self, job: Job, status: str) -> Fields | None:
        spec = cast(RigidSpec, job.spec)
        if (start := spec.get("recorded_start")) is None:
            return None
        end = start + spec["duration"]
        self._end = max(self._end, end)
        for resource, usage in self._recorded.items():
            if amount := total_of(spec, resource):
                usage.change(start, amount)
                usage.change(end, -amount)
        if job.started is not None and self._measured.covers(job.submitted):
            self._waits["recorded"].add(start - job.submitted)
            self._waits["emulated"].add(job.started - job.submitted)
            self._waits["error"].add(abs(job.started - start))
        return {"recorded_start": float(start), "recorded_duration": float(spec["duration"])}

    def summary(self) -> Fields:
        self.record_state()
        recorded, emulated = self._wait_figures("recorded"), self._wait_figures("emulated")
        error = _difference(emulated, recorded, 3)
        absolute: Data = {"wait": self._waits["error"].figures("wait")["avg_wait"]}
        for side in (recorded, emulated, error, absolute):
            side["utilisation"] = {}
        for resource in self._capacity:
            weights, real, ours = self._shares(resource)
            if not sum(weights):
                continue
            sides = [_spread(weights, shares) for shares in (real, ours)]
            recorded["utilisation"][resource], emulated["utilisation"][resource] = sides
            error["utilisation"][resource] = _difference(sides[1], sides[0], 6)
            gaps = [abs(one - other) for one, other in zip(real, ours, strict=True)]
            absolute["utilisation"][resource] = _spread(weights, gaps)["avg"]
        check = {"emulated": emulated, "error": error, "mean_absolute_error": absolute}
        return {"recorded": {"jobs": len(self._waits["error"]), **recorded, **check}}

    def _wait_figures(self, side: str) -> Data:
        figures = self._waits[side].figures("wait")
        return {key: figures[key] for key in _WAITS}

    def _shares(self, resource: str) -> tuple[list[int], list[float], list[float]]:
        """Runs of like slots over the recorded span: their lengths, and both sides' shares."""
        world, sides = self.world, (self._recorded[resource], self._emulated[resource])
        slot = world.params.clock.slot
        cut_short = world.jobs or world.submitted < world.reported
        last = min(world.now // slot, -(-self._end // slot)) if cut_short else -(-self._end // slot)
        changing = {number + step for side in sides for number in side.changes for step in (0, 1)}
        slots = sorted(number for number in changing | {0} if number < last)
        weights = [after - before for before, after in pairwise([*slots, int(last)])]
        capacity = self._capacity[resource]
        real, ours = ([mean / capacity for mean in side.means(slots)] for side in sides)
        return weights, real, ours

    def snapshot(self) -> Data:
        return {
            "usage": [list(usage.changes.items()) for usage in self._usages()],
            **super().snapshot(),
            "waits": {name: tally.snapshot() for name, tally in self._waits.items()},
        }

    def restore(self, state: Data) -> None:
        for usage, changes in zip(self._usages(), state["usage"], strict=True):
            usage.changes = dict(changes)
        for name, tally in self._waits.items():
            tally.restore(state["waits"][name])
        super().restore(state)

    def _usages(self) -> list[Usage]:
        return [*self._recorded.values(), *self._emulated.values()]


def _spread(weights: list[int], values: list[float]) -> dict[str, float]:
    ranked = sorted(zip(values, weights, strict=True))
    ends = list(accumulate(weight for _, weight in ranked))
    figures = {"avg": sum(value * weight for value, weight in ranked) / ends[-1]}
    figures |= {f"p{p}": ranked[bisect_left(ends, ends[-1] * p / 100)][0] for p in (50, 95)}
    return {key: round(value, 6) for key, value in figures.items()}


def _difference(one: Data, other: Data, digits: int) -> Data:
    return {k: None if v is None else round(v - other[k], digits) for k, v in one.items()}
