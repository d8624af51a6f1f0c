"""Replaying a run on a ledger of its own, to see what was free while jobs waited."""

from collections.abc import Iterator, Mapping
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from emulator.analysis.history import History, Move, Span
from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import Node
from emulator.protocol import NodeDescription


class Mark(NamedTuple):
    """One end of a span in which a job waited."""

    begins: bool
    shape: int
    span: int
    """Its position among the spans of that shape."""


class Moment(NamedTuple):
    time: float
    marks: list[Mark]
    ledger: Ledger
    """As it was from this time on. It is up to date only while some job waits."""
    changed: bool
    """Whether the ledger may differ from that of the moment before."""


def moments(history: History, waits: Mapping[int, list[Span]]) -> Iterator[Moment]:
    """Each time at which a span begins or ends, or the cluster changes within one."""
    replay = _Replay(history)
    # Which device or type of GPU a job lands on depends on all that came before.
    every_step = replay.ledger.mixed or any(shape.shares_gpus for shape in history.shapes.values())
    waiting, unfinished, changed = 0, sum(map(len, waits.values())), True
    for time, events in groupby(_events(history, waits), itemgetter(0)):
        if not unfinished:
            return
        marks = []
        for _, sort, event in events:
            if sort == "mark":
                marks.append(event)
                waiting += 1 if event.begins else -1
                unfinished -= not event.begins
            elif sort == "move":
                replay.move(event)
            else:
                replay.change_node(event)
            changed |= sort != "mark"
        if waiting or every_step:
            replay.book()
        if waiting or marks:
            yield Moment(time, marks, replay.ledger, changed)
            changed = not waiting


def _events(history: History, waits: Mapping[int, list[Span]]) -> Iterator[tuple[float, str, Any]]:
    marks = [
        (time, "mark", Mark(begins, shape, position))
        for shape, spans in waits.items()
        for position, span in enumerate(spans)
        for time, begins in zip(span, (True, False), strict=True)
    ]
    moves = ((move.time, "move", move) for move in history.moves)
    nodes = ((time, "node", node) for time, node in history.node_changes)
    return iter(merge(moves, nodes, sorted(marks, key=itemgetter(0)), key=itemgetter(0)))


class _Replay:
    def __init__(self, history: History) -> None:
        self._history = history
        self.ledger = Ledger([Node.from_description(node) for node in history.nodes])
        self._pending: dict[str, Move] = {}
        self._booked: dict[str, Move] = {}

    def move(self, move: Move) -> None:
        self._pending.pop(move.job, None)
        self._pending[move.job] = move

    def change_node(self, node: NodeDescription) -> None:
        changed = Node.from_description(node)
        self.ledger.set_health(changed.id, changed.health)
        self.ledger.set_member(changed.id, changed.member)
        self.ledger.hold(node["id"], node["held"])

    def book(self) -> None:
        """All releases, then all grants, as a decision is applied."""
        shapes, placement = self._history.shapes, self._history.placement
        for job in self._pending:
            if old := self._booked.pop(job, None):
                self.ledger.give(job, shapes[old.shape], placement(old.placement, old.shape))
        for job, new in self._pending.items():
            if new.placement:
                self.ledger.take(job, shapes[new.shape], placement(new.placement, new.shape))
                self._booked[job] = new
        self._pending.clear()
