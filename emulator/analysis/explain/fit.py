"""Whether a shape of job would have fitted, at each moment when one was waiting."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from heapq import merge
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from emulator.analysis.history import History, Move, Span
from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import Node
from emulator.cluster.placers import PLACERS, find_placement
from emulator.cluster.shape import UNIT, Shape
from emulator.protocol import NodeDescription

NO_CAPACITY, FRAGMENTATION, PASSED_OVER = "no_capacity", "fragmentation", "passed_over"


class Verdict(NamedTuple):
    cause: str
    resource: str | None = None
    """The one of which least was free, for what it needed."""


@dataclass
class Timeline:
    """Each verdict holds from its time until the next."""

    times: list[float] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)


def judge(ledger: Ledger, shape: Shape, counts: dict[str, int]) -> Verdict:
    needs: Counter[str] = Counter()
    for name, role in shape.roles.items():
        for resource, amount in role.needs + (("gpu", role.gpu_share),) * bool(role.gpu_share):
            needs[resource] += amount * counts[name]
    needs = +needs
    plenty = {resource: _free(ledger, shape, resource) / need for resource, need in needs.items()}
    scarcest = min(plenty, key=lambda resource: plenty[resource], default=None)
    if 1 not in ledger.up or (scarcest and plenty[scarcest] < 1):
        return Verdict(NO_CAPACITY, scarcest)
    placers = list(PLACERS.values())[: 1 if len(counts) == 1 else None]
    if any(find_placement(ledger, shape, placer, counts) is not None for placer in placers):
        return Verdict(PASSED_OVER)
    return Verdict(FRAGMENTATION, scarcest)


def _free(ledger: Ledger, shape: Shape, resource: str) -> int:
    """On all the nodes that the job could use, counting what is left of shared GPUs."""
    pool = ledger.pools[resource]

    def usable(node: int) -> bool:
        return bool(ledger.up[node]) and shape.constraints.admits(ledger.nodes[node])

    free = pool.spare
    if shape.constraints.node_filter:
        free = sum(left for node, left in enumerate(pool.free) if usable(node))
    if resource == "gpu":
        for node in filter(usable, ledger.devices):
            free += sum(UNIT - sum(users.values()) for users in ledger.devices[node].values())
    return free


def timelines(history: History, waits: Mapping[int, list[Span]]) -> dict[int, Timeline]:
    """Replay the run on a ledger of its own. `waits` has the spans to judge for each shape."""
    found: dict[int, Timeline] = defaultdict(Timeline)
    if not any(waits.values()):
        return found
    replay = _Replay(history)
    # Which device a fraction of a GPU lands on depends on all that came before.
    every_step = any(shape.shares_gpus for shape in history.shapes.values())
    waiting: Counter[int] = Counter()
    last = max(end for spans in waits.values() for _, end in spans)
    for time, events in groupby(_events(history, waits), itemgetter(0)):
        if time >= last:
            break
        for _, sort, event in events:
            if sort == "move":
                replay.pending.pop(event.job, None)
                replay.pending[event.job] = event
            elif sort == "node":
                replay.change_node(event)
            else:
                waiting[event] += 1 if sort == "waits" else -1
        waiting = +waiting
        if waiting or every_step:
            replay.book()
        for shape in waiting:
            timeline = found[shape]
            verdict = judge(replay.ledger, history.shapes[shape], history.least_counts(shape))
            if timeline.verdicts[-1:] != [verdict]:
                timeline.times.append(time)
                timeline.verdicts.append(verdict)
    return found


def pieces(timeline: Timeline, span: Span) -> Iterator[tuple[float, float, Verdict]]:
    """A span, cut wherever the verdict changes."""
    first, last = bisect_right(timeline.times, span[0]), bisect_left(timeline.times, span[1])
    edges = pairwise([span[0], *timeline.times[first:last], span[1]])
    for (start, end), verdict in zip(edges, timeline.verdicts[first - 1 : last], strict=True):
        yield start, end, verdict


def _events(history: History, waits: Mapping[int, list[Span]]) -> Iterator[tuple[float, str, Any]]:
    marks = sorted(
        (time, sort, shape)
        for shape, spans in waits.items()
        for span in spans
        for time, sort in zip(span, ("waits", "stops"), strict=True)
    )
    moves = ((move.time, "move", move) for move in history.moves)
    nodes = ((time, "node", node) for time, node in history.node_changes)
    yield from merge(moves, nodes, marks, key=itemgetter(0))


class _Replay:
    def __init__(self, history: History) -> None:
        self._history = history
        self.ledger = Ledger([Node.from_description(node) for node in history.nodes])
        self.pending: dict[str, Move] = {}
        self._booked: dict[str, Move] = {}

    def change_node(self, node: NodeDescription) -> None:
        changed = Node.from_description(node)
        self.ledger.set_health(changed.id, changed.health)
        self.ledger.set_member(changed.id, changed.member)
        self.ledger.hold(node["id"], node["held"])

    def book(self) -> None:
        """All releases, then all grants, as a decision is applied."""
        shapes, placement = self._history.shapes, self._history.placement
        for job in self.pending:
            if old := self._booked.pop(job, None):
                self.ledger.give(job, shapes[old.shape], placement(old.placement, old.shape))
        for job, new in self.pending.items():
            if new.placement:
                self.ledger.take(job, shapes[new.shape], placement(new.placement, new.shape))
                self._booked[job] = new
        self.pending.clear()
