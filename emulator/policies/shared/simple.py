"""The policies for shared tasks that need no learning."""

from collections.abc import Callable, Sequence
from heapq import heapify, heapreplace

from emulator.policies import JobView, View
from emulator.policies.shared.base import Choice, HostPolicy
from emulator.policies.shared.hosts import Host


def one_by_one(count: int, hosts: Sequence[Host], key: Callable[[Host, int], float]) -> list[int]:
    """Each task in turn takes the first host with the least `key(host, tasks on it)`."""
    heap = [(key(h, len(h.tasks)), index, len(h.tasks)) for index, h in enumerate(hosts)]
    heapify(heap)
    chosen = []
    for _ in range(count):
        _, index, tasks = heap[0]
        chosen.append(index)
        heapreplace(heap, (key(hosts[index], tasks + 1), index, tasks + 1))
    return chosen


def greedy(count: int, hosts: Sequence[Host]) -> Choice:
    chosen = one_by_one(count, hosts, lambda host, tasks: host.score(tasks + 1) - host.score(tasks))
    return Choice(chosen, count * len(hosts))


class RandomHost(HostPolicy):
    """Give each task any host, all equally likely."""

    observe = False

    def choose(self, view: View, tasks: list[JobView], hosts: list[Host]) -> Choice:
        return Choice([self.random.randrange(len(hosts)) for _ in tasks])


class LeastLoaded(HostPolicy):
    """Give each task the host that, with it, has the fewest tasks per core."""

    observe = False

    def choose(self, view: View, tasks: list[JobView], hosts: list[Host]) -> Choice:
        return Choice(one_by_one(len(tasks), hosts, lambda host, tasks: (tasks + 1) / host.cores))


class GreedyEnergy(HostPolicy):
    """Give each task the host where it adds least to the score of energy and delay."""

    observe = False

    def choose(self, view: View, tasks: list[JobView], hosts: list[Host]) -> Choice:
        return greedy(len(tasks), hosts)
