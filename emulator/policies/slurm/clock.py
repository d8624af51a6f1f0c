"""When the passes run. One that nothing has changed for since the last is left out."""

import math
from random import Random

from emulator.slurm.site import Scheduling
from emulator.support.saved import Saved, Stateful

_STEPS_A_SECOND = 64
"""Phases are multiples of a power of two, so that times add up exactly."""
NEVER = 1e18


def random_phase(random: Random, period: float) -> float:
    return random.randrange(max(1, int(period * _STEPS_A_SECOND))) / _STEPS_A_SECOND


def next_tick(after: float, phase: float, period: float) -> float:
    return phase + (math.floor((after - phase) / period) + 1) * period


class PassClock(Stateful):
    saved = Saved(
        phases=["_main_phase", "_backfill_phase"],
        last_main="_last_main",
        due=["asked_at", "full_at", "backfill_at"],
        rebuilt="_settings",
    )

    def __init__(self, settings: Scheduling, random: Random) -> None:
        self._settings = settings
        self._main_phase = random_phase(random, settings.sched_interval or 1)
        self._backfill_phase = random_phase(random, settings.bf_interval)
        # The controller was at work before the window, so the first pass may have to wait too.
        delay = int(settings.batch_sched_delay)
        self._last_main = self._main_phase % 1 - 1 - random.randrange(max(1, delay))
        self.asked_at = NEVER
        """The time of the main pass that a submission or an end has asked for."""
        self.full_at = self.backfill_at = NEVER
        """The times of the next periodic passes that have anything new to see."""

    @property
    def next_pass(self) -> float:
        return min(self.asked_at, self.full_at, self.backfill_at)

    def ask(self, now: float) -> None:
        """The controller's loop wakes each second, and grants a pass once the delay is over."""
        interval = self._settings.sched_interval
        if interval is None or self.asked_at < NEVER:
            return
        last_periodic = next_tick(now, self._main_phase, interval) - interval
        ready = max(self._last_main, last_periodic) + self._settings.batch_sched_delay
        self.asked_at = max(ready, next_tick(now, self._main_phase, 1))

    def changed(self, now: float) -> None:
        settings = self._settings
        if settings.sched_interval is not None:
            self.full_at = min(
                self.full_at, next_tick(now, self._main_phase, settings.sched_interval)
            )
        if settings.backfill:
            tick = next_tick(now, self._backfill_phase, settings.bf_interval)
            self.backfill_at = min(self.backfill_at, tick)

    def main_ran(self, now: float, *, saw_all: bool) -> None:
        self._last_main, self.asked_at = now, NEVER
        if saw_all:
            self.full_at = NEVER

    def backfill_ran(self) -> None:
        self.backfill_at = NEVER

    def rest(self) -> None:
        """No job is in the queue."""
        self.full_at = self.backfill_at = NEVER
