"""DL2's environment: a slot's allocation is built one task at a time."""

from array import array
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from emulator.config.fields import Origin, Section, setting
from emulator.config.loading import Overrides, ParamsSource
from emulator.config.schema import Params
from emulator.config.validation import validate
from emulator.jobs.ps.catalogue import models_of
from emulator.jobs.ps.params import PsParams
from emulator.learning.dl2.pooling import can_pool, on_nodes, pooled, pooled_decision
from emulator.learning.environment import EmulatorEnv
from emulator.policies import View
from emulator.policies.ps.slot_plan import (
    PAIR,
    PS,
    WORKER,
    SlotPlan,
    declared_epochs,
    remaining_fraction,
)
from emulator.runtime.setup import Setup
from emulator.support.archive import Array
from emulator.support.data import Data

Row = Literal["type", "age", "remaining", "share", "workers", "ps"]
ROWS: tuple[Row, ...] = ("type", "age", "remaining", "share", "workers", "ps")
_TYPE, _AGE, _REMAINING, _SHARE, _WORKERS, _PS = range(6)
_SCALES = (8, 100, 1, 1, 16, 16)
_TYPE_BITS = 4
_FLOAT, _BOOL = np.dtype(np.float32), np.dtype(bool)


class Dl2Settings(Section):
    window: int | None = setting(None, "Jobs in view; left out, `ps.window`", ge=1, le=100_000)
    order: Literal["arrival", "share", "remaining"] = setting("arrival", "Which jobs are in view")
    bundles: bool = setting(True, "Whether a pair is an action")
    first_pair: bool = setting(True, "Whether each job starts a slot with a pair")
    shuffle: bool = setting(False, "Whether each slot has its columns in a new order")
    padding: float = setting(0.0, "What spare columns hold", ge=-1, le=0)
    rows: list[Row] = setting(list(ROWS), "The rows of the observation", min_length=1)
    binary_type: bool = setting(False, "Whether the type is four rows of bits")
    rescale: bool = setting(False, "Whether type, age and counts are divided by 8, 100 and 16")
    job_rewards: bool = setting(False, "Whether a slot's last info credits each of its actions")
    max_slots: int = setting(1000, "Where an episode is truncated", ge=1)


class Dl2Env(EmulatorEnv):
    """Actions edit a local plan. Only the one that ends the slot reaches the engine."""

    def __init__(
        self,
        params: ParamsSource | Params = "dl2",
        overrides: Overrides = None,
        *,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(params, overrides, "dl2-drf", render_mode=render_mode)
        self.settings = given = validate(Dl2Settings, settings, Origin("emulator/DL2-v0"))
        table = self.params.section(PsParams)
        self._width = width = given.window or max(1, table.window)
        self._sorts = 3 if given.bundles else 2
        self._skip = self._sorts * width
        self._types = {name: number for number, name in enumerate(models_of(self.params), 1)}
        self._nodes = self.setup.new_world().ledger if can_pool(self.setup) else None
        """The real cluster's, if the engine runs it as one."""
        self._as_is = given.rows == list(ROWS) and not (
            given.binary_type or given.rescale or given.padding
        )
        self._places = list(range(width))
        """The column of the first job in view, of the second, and so on."""
        self._info: Data = {}
        self.action_space = spaces.Discrete(self._skip + 1)
        most = (len(self._types), given.max_slots, 1, 1, table.max_tasks, table.max_tasks)
        high = self._shown(np.repeat(np.array(most, np.float32)[:, None], width, axis=1))
        self.observation_space = spaces.Box(given.padding, np.maximum(high, 1), dtype=np.float32)

    def episode(self, params: Params) -> Setup:
        setup = super().episode(params)
        clock = setup.params.clock
        until = min(clock.until or np.inf, self.settings.max_slots * clock.slot)
        limited = setup.params.model_copy(
            update={"clock": clock.model_copy(update={"until": until})}
        )
        setup = replace(setup, params=limited)
        return setup if self._nodes is None else pooled(setup)

    def begin(self) -> None:
        self._plan = SlotPlan(self._planned_view())
        self._open_slot()

    def observe(self) -> Array:
        table: Array = np.ndarray((len(ROWS), self._width), _FLOAT, self._cells[:])
        if self._as_is:
            return table
        shown = self._shown(table)
        shown[:, table[_TYPE] == 0] = self.settings.padding
        return shown

    def observe_cut_short(self) -> Array:
        self.begin()
        return self.observe()

    def allowed(self) -> Array:
        return np.frombuffer(self._flags[:], _BOOL)

    def info(self) -> Data:
        return self._info

    def act(self, action: int) -> float:
        if action == self._skip:
            self._actors.append(-1)
            return self._close_slot(valid=True)
        column, what = divmod(action, self._sorts)
        plan, job = self._plan, self._columns[column]
        if not self._flags[action] or not plan.grant(job, what):
            return self._close_slot(valid=False)
        self._actors.append(job)
        workers, ps, limit = plan.workers[job], plan.ps[job], plan.limits[job]
        if workers >= limit or ps >= limit or self.settings.order == "share":
            self._lay_out()
        else:
            cells, width = self._cells, self._width
            cells[_SHARE * width + column] = self._shares[job][workers][ps]
            cells[_WORKERS * width + column], cells[_PS * width + column] = workers, ps
        self._info = {"slot_ended": False, "valid": True}
        return 0.0

    def _planned_view(self) -> View:
        return self.view if self._nodes is None else on_nodes(self.view, self._nodes)

    def _open_slot(self) -> None:
        view, types = self.view, self._types
        plan = self._plan
        plan.reset(self._planned_view())
        self._ranked = list(range(len(plan.jobs)))
        if self.settings.first_pair:
            for job in self._ranked:
                plan.grant(job, PAIR)
        now, slot = view.now, view.slot
        self._facts = [
            (types[job.fields["model"]], (now - job.submitted) / slot, remaining_fraction(job))
            for job in plan.jobs
        ]
        totals = tuple(plan.totals)
        self._shares = [
            _dominant_shares(demands[WORKER].amounts, demands[PS].amounts, totals, limit)
            for demands, limit in zip(plan.demands, plan.limits, strict=True)
        ]
        if self.settings.order == "remaining":
            self._ranked.sort(key=lambda job: self._facts[job][_REMAINING])
        if self.settings.shuffle:
            self._places = self.np_random.permutation(self._width).tolist()
        self._actors: list[int] = []
        """The job of each valid action of this slot, and -1 for a skip."""
        self._lay_out()

    def _lay_out(self) -> None:
        """Choose the jobs in view, and write the observation and the mask afresh."""
        plan, shares, sorts, width = self._plan, self._shares, self._sorts, self._width
        workers, ps, limits = plan.workers, plan.ps, plan.limits
        ranked = self._ranked
        if self.settings.order == "share":
            ranked = sorted(ranked, key=lambda job: shares[job][workers[job]][ps[job]])
        growing = [job for job in ranked if workers[job] < limits[job] or ps[job] < limits[job]]
        self._columns = columns = [-1] * width
        # Plain buffers take single numbers much faster than numpy's arrays do.
        self._cells = cells = array("f", [0.0]) * (len(ROWS) * width)
        self._flags = flags = bytearray(self._skip) + b"\1"
        facts = self._facts
        for column, job in zip(self._places, growing, strict=False):
            columns[column] = job
            its_workers, its_ps, limit, at = workers[job], ps[job], limits[job], sorts * column
            cells[column], cells[_AGE * width + column], cells[_REMAINING * width + column] = facts[
                job
            ]
            cells[_SHARE * width + column] = shares[job][its_workers][its_ps]
            cells[_WORKERS * width + column], cells[_PS * width + column] = its_workers, its_ps
            flags[at + WORKER], flags[at + PS] = its_workers < limit, its_ps < limit
            if sorts > PAIR:
                flags[at + PAIR] = its_workers < limit and its_ps < limit

    def _close_slot(self, *, valid: bool) -> float:
        plan, emulation = self._plan, self.emulation
        self._info = {"slot_ended": True, "valid": valid}
        self._info["allocation"] = [
            (job.id, facts[_TYPE], workers, ps)
            for job, facts, workers, ps in zip(
                plan.jobs, self._facts, plan.workers, plan.ps, strict=True
            )
        ]
        truths = [emulation.world.jobs[job.id] for job in plan.jobs if self.settings.job_rewards]
        before = [truth.done_at(self.view.now) for truth in truths]
        self.advance(plan.decision() if self._nodes is None else pooled_decision(plan))
        lines, emulation.records.slots = emulation.records.slots, []
        emulation.records.allocations.clear()
        reward = float(sum(line["reward"] for line in lines))
        if lines:
            self._info["jobstats"] = lines[0]["jobstats"]
        if truths:
            gains = [
                (min(truth.done_at(emulation.world.now), truth.work) - done) / declared_epochs(job)
                for job, truth, done in zip(plan.jobs, truths, before, strict=True)
            ]
            running = lines[0]["jobstats"]["running"] if lines else 0
            gains.append(reward / running if running else 0.0)
            self._info["action_rewards"] = [gains[job] for job in self._actors]
        if not self.over:
            self._open_slot()
        return reward

    def _shown(self, table: Array) -> Array:
        rows = []
        for name in self.settings.rows:
            index = ROWS.index(name)
            if index == _TYPE and self.settings.binary_type:
                rows += [table[_TYPE].astype(int) >> bit & 1 for bit in range(_TYPE_BITS)][::-1]
            else:
                rows.append(table[index] / (_SCALES[index] if self.settings.rescale else 1))
        return np.array(rows, np.float32)


@lru_cache(maxsize=256)
def _dominant_shares(
    worker: tuple[int, ...], server: tuple[int, ...], totals: tuple[int, ...], limit: int
) -> list[list[float]]:
    """By workers, then servers. The arguments hold an amount of each resource."""
    counts = np.arange(limit + 1.0)[:, None]
    held = (counts * np.array(worker, float))[:, None] + counts * np.array(server, float)
    shares: list[list[float]] = (held / np.array(totals, float)).max(2, initial=0).tolist()
    return shares
