"""A round as arrays: what the networks read.

Every input is a ratio, so that one model serves any number of hosts and any unit of time.
"""

import math
from functools import cached_property

import numpy as np

from emulator.policies import JobView, View
from emulator.policies.shared.hosts import Host, all_hosts
from emulator.support.archive import Array
from emulator.support.data import Data

HISTORY = 5
"""How many intervals a forecaster may look at, the present one included."""
STATE_INPUTS = 6
COST_INPUTS = 6
SELECTOR_HOSTS = 10
SELECTOR_INPUTS = SELECTOR_HOSTS + 2
SELECTOR_LIMIT = 4.0

_LONGEST = 3.0
"""Work beyond so many intervals tells no more about the next one."""
_OVERRUN = 0.25
"""The share of its estimate that a task is expected to need, however far it has come."""


class Situation:
    """The waiting tasks, and the hosts before any of those tasks is placed."""

    def __init__(self, view: View) -> None:
        self.slot = view.slot
        self.tasks = list(view.waiting)
        self.all_hosts = all_hosts(view)
        self.is_open = np.array([host.up for host in self.all_hosts])
        self.hosts = [host for host in self.all_hosts if host.up]
        """Those that can take tasks. A placement is a list of indexes into this."""
        self.task_work = np.array([self._work(_remaining(task)) for task in self.tasks])
        self._remaining = [[_remaining(task) for task in host.tasks] for host in self.all_hosts]
        self.past: list[Array | None] = [None] * (HISTORY - 1)
        """`state` at the start of each earlier interval; None where all hosts were empty."""

    @cached_property
    def cores(self) -> Array:
        return np.array([host.cores for host in self.hosts], dtype=float)

    @cached_property
    def residents(self) -> Array:
        return np.array([len(host.tasks) for host in self.hosts], dtype=float)

    @cached_property
    def resident_work(self) -> Array:
        return np.compress(self.is_open, [sum(map(self._work, left)) for left in self._remaining])

    @cached_property
    def host_types(self) -> Array:
        """Per open host: 1 / cores, its relative speed, and waking's share of its range of draw."""
        rows = []
        for host in self.hosts:
            draw = host.draw
            waking = (draw.curve[0] - draw.empty) / (watt_range(host) or 1.0)
            rows.append((min(1.0, 1 / host.cores), host.speed / host.top_speed, waking))
        return np.array(rows)

    def cost_inputs(self, new_tasks: Array, new_work: Array) -> Array:
        """A row for each open host with so much added to it, under any leading axes."""
        tasks = self.residents + new_tasks
        inputs = np.empty((*tasks.shape, COST_INPUTS))
        inputs[..., :3] = self.host_types
        inputs[..., 3] = tasks / self.cores
        inputs[..., 4] = (self.resident_work + new_work) / self.cores
        inputs[..., 5] = np.tanh(tasks)
        return inputs

    def added(self, placements: Array) -> tuple[Array, Array]:
        """The tasks and the work that each of several placements adds to each open host."""
        shape = (len(placements), len(self.hosts))
        cells = (placements + np.arange(shape[0])[:, None] * shape[1]).ravel()
        work = np.tile(self.task_work, shape[0])
        return (
            np.bincount(cells, minlength=math.prod(shape)).reshape(shape),
            np.bincount(cells, work, math.prod(shape)).reshape(shape),
        )

    @cached_property
    def state(self) -> Array:
        """A forecaster's row for every host, open or not."""
        rows = []
        for host, left in zip(self.all_hosts, self._remaining, strict=True):
            tasks, reach = len(left), host.rate(len(left)) * self.slot
            rows.append(
                (
                    min(1.0, 1 / host.cores),
                    host.speed / host.top_speed,
                    math.log1p(tasks / host.cores),
                    math.log1p(sum(map(self._work, left)) / host.cores),
                    math.tanh(tasks),
                    sum(max(0.0, 1 - work / reach) for work in left) / max(tasks, 1),
                )
            )
        return np.array(rows)

    def states(self) -> Array:
        """Intervals × hosts × inputs, ending with the present."""
        states = np.tile(self.state * (1, 1, 0, 0, 0, 0), (HISTORY, 1, 1))
        for state, known in zip(states, [*self.past, self.state], strict=True):
            if known is not None:
                state[: len(known)] = known  # a branch may have added hosts since
        return states

    def selector_inputs(self) -> Array:
        """Tasks per core: in ten bands of hosts by size, in the batch, and on all hosts."""
        by_size = np.argsort(self.cores, kind="stable")
        loads = np.repeat((self.residents / self.cores)[by_size], SELECTOR_HOSTS)
        cores = self.cores.sum()
        totals = (4 * len(self.tasks) / cores, self.residents.sum() / cores)
        inputs = np.append(loads.reshape(SELECTOR_HOSTS, -1).mean(axis=1), totals)
        return inputs.clip(max=SELECTOR_LIMIT)

    def _work(self, remaining: float) -> float:
        return min(1.0, remaining / (_LONGEST * self.slot * self.all_hosts[0].top_speed))


def watt_range(host: Host) -> float:
    """From empty to all cores busy."""
    return host.draw.curve[-1] - host.draw.empty


def _remaining(task: JobView) -> float:
    estimate = task.estimate or 0.0
    return max(estimate - task.progress, _OVERRUN * estimate)


class RecentSlots:
    """The hosts' state in the first round of each recent interval."""

    def __init__(self) -> None:
        self._states: dict[int, Array] = {}

    def situation(self, view: View) -> Situation:
        """The present situation with its past. It is remembered in turn."""
        situation, interval = Situation(view), math.floor(view.now / view.slot + 1e-9)
        earlier = range(interval - HISTORY + 1, interval)
        situation.past = [self._states.get(number) for number in earlier]
        self._states = {n: state for n, state in self._states.items() if n >= earlier.start}
        self._states.setdefault(interval, situation.state)
        return situation

    def snapshot(self) -> Data:
        return {"states": [[number, state.tolist()] for number, state in self._states.items()]}

    def restore(self, state: Data) -> None:
        self._states = {number: np.array(rows) for number, rows in state["states"]}
