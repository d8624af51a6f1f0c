"""Pods: a service loaded on one GPU, from its cold start until it is evicted."""

from dataclasses import astuple, dataclass
from itertools import starmap
from typing import Any

from emulator.jobs.inference.lending import Lending
from emulator.support.data import Data
from emulator.support.saved import Converted, Saved, Stateful

RUNNING = "running"
"""Starting or serving."""
PROTECT = "protect"
"""Idle, with its GPU reserved."""
SLEEP = "sleep"
"""Idle and loaded, on a GPU that counts as free."""
GONE = "gone"


@dataclass(slots=True)
class Pod:
    id: int
    service: str
    node: int
    turn: int
    """Its place among the pods with as many hits."""
    state: str = GONE
    request: str | None = None
    requests: int = 0
    """How many it has been given."""
    hits: int = 0
    """Hits while protected, since it last slept."""
    gpu_seconds: float = 0.0
    """Spent starting and serving."""


def _load_pods(saved: list[list[Any]]) -> dict[int, Pod]:
    return {pod.id: pod for pod in starmap(Pod, saved)}


class Pods(Stateful):
    """All pods and their changes of state. It tells `Lending` how many need their GPUs."""

    saved = Saved(
        pods=Converted("by_id", _load_pods, lambda pods: list(map(astuple, pods.values()))),
        started="_started",
        turns="_turns",
        rebuilt="_lending by_request _idle_by_service _idle_by_node protected",
    )

    def __init__(self, lending: Lending) -> None:
        self._lending = lending
        self.by_id: dict[int, Pod] = {}
        self.by_request: dict[str, Pod] = {}
        self._idle_by_service: dict[str, dict[int, Pod]] = {}
        self._idle_by_node: dict[int, dict[int, Pod]] = {}
        self.protected = 0
        self._started = self._turns = 0

    @property
    def idle(self) -> int:
        return len(self.by_id) - len(self.by_request)

    def idle_on(self, node: int) -> list[Pod]:
        """Oldest first."""
        return [pod for _, pod in sorted(self._idle_by_node.get(node, {}).items())]

    def sleepers_on(self, node: int) -> list[Pod]:
        """Oldest first."""
        if not self._idle_by_node.get(node):
            return []
        return [pod for pod in self.idle_on(node) if pod.state == SLEEP]

    def start(self, request: str, service: str, node: int) -> None:
        self._started += 1
        pod = self.by_id[self._started] = Pod(self._started, service, node, self._next_turn())
        self._enter(pod, RUNNING, request)

    def hit(self, request: str, service: str) -> Pod | None:
        """Give the request its service's idle pod with the most hits, if there is one."""
        idle = self._idle_by_service.get(service)
        if not idle:
            return None
        pod = min(idle.values(), key=lambda pod: (-pod.hits, pod.turn))
        if pod.state == PROTECT:
            pod.hits += 1
            pod.turn = self._next_turn()
        self._enter(pod, RUNNING, request)
        return pod

    def protect(self, pod: Pod) -> None:
        self._enter(pod, PROTECT)

    def sleep(self, pod: Pod) -> None:
        if pod.hits:
            # It loses its hits, but keeps its place ahead of the pods that never had any.
            pod.hits, pod.turn = 0, -self._next_turn()
        self._enter(pod, SLEEP)

    def remove(self, pod: Pod) -> None:
        self._enter(pod, GONE)
        del self.by_id[pod.id]

    def _next_turn(self) -> int:
        self._turns += 1
        return self._turns

    def _enter(self, pod: Pod, state: str, request: str | None = None) -> None:
        before = pod.state
        if pod.request is not None:
            del self.by_request[pod.request]
        elif before != GONE:
            del self._idle_by_service[pod.service][pod.id], self._idle_by_node[pod.node][pod.id]
        pod.state, pod.request = state, request
        pod.requests += request is not None
        self._index(pod)
        running = (state == RUNNING) - (before == RUNNING)
        protected = (state == PROTECT) - (before == PROTECT)
        self.protected += protected
        if running or protected:
            self._lending.count_pods(pod.node, running, protected)

    def _index(self, pod: Pod) -> None:
        if pod.request is not None:
            self.by_request[pod.request] = pod
        elif pod.state != GONE:
            self._idle_by_service.setdefault(pod.service, {})[pod.id] = pod
            self._idle_by_node.setdefault(pod.node, {})[pod.id] = pod

    def restore(self, state: Data) -> None:
        super().restore(state)
        for pod in self.by_id.values():
            self._index(pod)
            self.protected += pod.state == PROTECT
