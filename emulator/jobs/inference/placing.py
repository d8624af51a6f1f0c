"""Finding a GPU for a request that has missed the cache."""

import math
from collections.abc import Iterable
from heapq import heappop, heappush

from emulator.jobs.inference.lending import Lending
from emulator.jobs.inference.pods import Pod, Pods
from emulator.jobs.inference.reclaim import cheapest_gpu, holds_gpu, take_gpu


class Ranking:
    """Some of the nodes, by a number and then by index. Outdated entries are skipped."""

    def __init__(self) -> None:
        self.ranks: dict[int, int] = {}
        self._heap: list[tuple[int, int]] = []

    def set(self, node: int, rank: int, member: bool) -> None:
        if not member:
            self.ranks.pop(node, None)
        elif self.ranks.get(node) != rank:
            self.ranks[node] = rank
            heappush(self._heap, (rank, node))
            if len(self._heap) > 64 + 2 * len(self.ranks):
                self._heap = sorted((rank, node) for node, rank in self.ranks.items())

    def best(self) -> int | None:
        heap = self._heap
        while heap and self.ranks.get(heap[0][1]) != heap[0][0]:
            heappop(heap)
        return heap[0][1] if heap else None


class Placing:
    """Frees GPUs for cold starts, and evicts the sleeping pods whose GPUs have been taken."""

    def __init__(self, lending: Lending, pods: Pods) -> None:
        self._lending, self._pods, self._world = lending, pods, lending.world
        self._whole_nodes = lending.settings.lending == "node"
        self._with_empty, self._with_sleeper, self._with_training = Ranking(), Ranking(), Ranking()
        self._changed = set(range(len(self._world.nodes)))
        self.evictions = 0

    def changed(self, nodes: Iterable[int]) -> None:
        """Note nodes whose ranks may be out of date."""
        self._changed.update(nodes)

    def evict_displaced(self, node: int) -> None:
        """The oldest sleepers stay, as far as there is room."""
        if sleepers := self._pods.sleepers_on(node):
            for pod in sleepers[self._lending.room_for_sleepers(node) :]:
                self._evict(pod)

    def free_a_gpu(self) -> int | None:
        """A node that has a GPU for a new pod, once `Lending` hears of the pod; or None."""
        self._rank_changed()
        if self._lending.settings.placement == "random":
            return self._free_at_random()
        if (node := self._with_empty.best()) is not None:
            return node
        if (node := self._with_sleeper.best()) is not None:
            self._evict(min(self._pods.sleepers_on(node), key=lambda pod: pod.gpu_seconds))
            return node
        if self._whole_nodes or not self._with_training.ranks:
            return self._with_training.best()
        world = self._world
        fair_share = math.ceil(world.ledger.capacity("gpu") / (len(world.jobs) + self._pods.idle))
        job, node = cheapest_gpu(self._lending, self._with_training.ranks.keys(), fair_share)
        take_gpu(self._lending, job, node)
        return node

    def _free_at_random(self) -> int | None:
        """Every GPU without a running or protected pod is as likely."""
        lending, random = self._lending, self._world.stream("inference/placement")
        rankings = (self._with_empty, self._with_sleeper, self._with_training)
        nodes = sorted({node for ranking in rankings for node in ranking.ranks})
        if not nodes:
            return None
        gpus = [lending.spare_gpus(node) + lending.training_gpus(node) for node in nodes]
        node, choices = random.choices(list(zip(nodes, gpus, strict=True)), gpus)[0]
        gpu, sleepers = random.randrange(choices), self._pods.sleepers_on(node)
        if gpu < len(sleepers):
            self._evict(sleepers[gpu])
        elif gpu >= lending.spare_gpus(node) and not self._whole_nodes:
            jobs = [job for job in lending.training_on(node) if holds_gpu(job, node)]
            tasks = [sum(count for on, _, count in job.placement if on == node) for job in jobs]
            take_gpu(lending, random.choices(jobs, tasks)[0], node)
        return node

    def _rank_changed(self) -> None:
        lending = self._lending
        for node in self._changed:
            spare = training = sleepers = 0
            if lending.admits_requests(node):
                spare, training = lending.spare_gpus(node), lending.training_gpus(node)
                sleepers = len(self._pods.sleepers_on(node))
            rank = 0 if self._whole_nodes else training
            self._with_empty.set(node, rank, spare > sleepers)
            self._with_sleeper.set(node, rank, sleepers > 0)
            self._with_training.set(node, training, training > 0)
        self._changed.clear()

    def _evict(self, pod: Pod) -> None:
        self._pods.remove(pod)
        self._changed.add(pod.node)
        self.evictions += 1
