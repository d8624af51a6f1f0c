"""What the cost networks and forecasters learn from: hosts, and how their next interval went."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from emulator.config.schema import Params
from emulator.learning.evaluation import with_policy
from emulator.policies import Decision, View
from emulator.policies.shared.base import Choice, as_decision
from emulator.policies.shared.learned import WatchfulPolicy
from emulator.policies.shared.networks import cost_weights
from emulator.policies.shared.searches import by_cores
from emulator.policies.shared.simple import greedy
from emulator.policies.shared.situation import Situation, watt_range
from emulator.runtime.emulation import Emulation
from emulator.runtime.setup import load_params
from emulator.support.archive import Array
from emulator.support.streams import stream


class Samples(NamedTuple):
    """One run. The first three have a row for each open host of each round."""

    inputs: Array
    outcomes: Array
    """The share of the host's range of draw, and its delay per core."""
    weights: Array
    """What turns those into cost: see `cost_weights`."""
    states: Array
    """Rounds × intervals × hosts × inputs."""
    surviving: Array
    """Rounds × hosts; NaN for a host that had no task."""


class Explorer(WatchfulPolicy):
    """Places each batch either greedily, or at random in proportion to cores."""

    def start(self) -> None:
        super().start()
        self.rounds: list[tuple[float, Situation, Choice]] = []

    def decide(self, view: View) -> Decision:
        self._now = view.now
        return super().decide(view)

    def place(self, situation: Situation) -> Decision:
        count, random = len(situation.tasks), self.generator()
        if random.random() < 0.5:
            choice = greedy(count, situation.hosts)
        else:
            choice = Choice(by_cores(situation, random, count).tolist())
        self.rounds.append((self._now, situation, choice))
        return as_decision(situation.tasks, situation.hosts, choice)


def exploring(params: Params) -> Emulation:
    return Emulation(with_policy(params, f"{__name__}:{Explorer.__name__}", {}))


def collect(params: Params) -> Samples:
    emulation = exploring(params)
    emulation.finish()
    explorer = emulation.policy
    assert isinstance(explorer, Explorer)
    if not explorer.rounds:
        raise params.error("workload", f"no task is placed in the run with seed {params.seed}")
    departures = defaultdict(list)
    for time, task, *_, placement in emulation.records.allocations:
        if not placement:
            departures[task].append(time)

    def stay(task: str, now: float) -> float:
        """The share of the interval from `now` for which a task keeps its host."""
        later = departures[task][bisect_right(departures[task], now) :]
        return min(1.0, (later[0] - now) / params.clock.slot) if later else 1.0

    rounds = [_label(*placed, stay) for placed in explorer.rounds]
    return Samples(*map(np.concatenate, zip(*rounds, strict=True)))


def _label(
    now: float, situation: Situation, choice: Choice, stay: Callable[[str, float], float]
) -> Samples:
    stays = {host.id: [stay(task.id, now) for task in host.tasks] for host in situation.all_hosts}
    surviving = [sum(shares) / len(shares) if shares else math.nan for shares in stays.values()]
    for task, index in zip(situation.tasks, choice.hosts, strict=True):
        stays[situation.hosts[index].id].append(stay(task.id, now))
    outcomes = [
        (
            (_mean(host.watts, stays[host.id]) - host.draw.empty) / (watt_range(host) or 1.0),
            _mean(host.delay, stays[host.id]) / host.cores,
        )
        for host in situation.hosts
    ]
    return Samples(
        situation.cost_inputs(*situation.added(np.array([choice.hosts])))[0],
        np.array(outcomes),
        cost_weights(situation),
        situation.states()[None],
        np.array([surviving]),
    )


def _mean(of_tasks: Callable[[float], float], stays: Sequence[float]) -> float:
    """The time average of a function of the number of tasks, as they leave one by one."""
    total = since = 0.0
    for gone, until in enumerate([*sorted(stays), 1.0]):
        total += of_tasks(len(stays) - gone) * (until - since)
        since = until
    return total


def on_varied_cluster(params: Params) -> Params:
    """The same workload on three random sorts of host, of about the same capacity in all."""
    random, groups = stream(params.seed, "varied cluster"), params.cluster.filled_groups()
    top_speed = max(group.speed or 1.0 for group in groups)
    capacity = sum(group.nodes * (group.cpu or 0) * (group.speed or 1.0) for group in groups)
    varied = []
    for share in (1.0, random.uniform(0.6, 1), random.uniform(0.3, 1)):
        cores, idle = random.choice((1, 2, 4, 8, 16, 32)), random.uniform(20, 100)
        hardware = {
            "nodes": max(1, round(capacity / 3 / (cores * share * top_speed))),
            "cpu": float(cores),
            "speed": share * top_speed,
            "power": [idle, idle + random.uniform(20, 150)],
            "sleep_fraction": random.choice((0.0, 0.1, 0.5, 1.0)),
        }
        varied.append(groups[0].model_copy(update=hardware))
    cluster = params.cluster.model_copy(update={"nodes": None, "max_nodes": None, "groups": varied})
    # Scripted faults name nodes that this cluster may not have.
    return load_params(params.model_copy(update={"cluster": cluster}), {"faults": None})
