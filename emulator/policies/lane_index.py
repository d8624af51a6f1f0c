"""Finding the first job in a set of an ordering's lanes, without looking at each lane."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from emulator.cluster.shape import Shape
from emulator.policies.job_view import JobView
from emulator.policies.shape_index import ShapeIndex
from emulator.support.bit_sets import Column, Groups

Entry = tuple[Any, int, JobView]
"""A job's key, its submission order, and the job."""
Head = tuple[Any, int, JobView, int]
"""The entry at which a lane stands, and the lane's number."""

_FEWEST_IN_BLOCK, _MOST_IN_BLOCK = 12, 48


class Block:
    """Heads that follow one another, and the set of their lanes."""

    def __init__(self, heads: list[Head]) -> None:
        self.heads = heads
        self.lanes = 0
        for head in heads:
            self.lanes |= 1 << head[3]


class Heads:
    """Sorted, in blocks: a search passes over a block with none of the wanted lanes in one step."""

    def __init__(self) -> None:
        self._blocks = [Block([])]
        self._bounds: list[Head] = []
        """Where each block but the first begins."""

    def add(self, head: Head) -> None:
        index = bisect_right(self._bounds, head)
        block = self._blocks[index]
        insort(block.heads, head)
        block.lanes |= 1 << head[3]
        if len(block.heads) > _MOST_IN_BLOCK:
            self._split(index)

    def remove(self, head: Head) -> None:
        index = bisect_right(self._bounds, head)
        block = self._blocks[index]
        del block.heads[bisect_left(block.heads, head)]
        block.lanes ^= 1 << head[3]
        if len(block.heads) < _FEWEST_IN_BLOCK and self._bounds:
            self._join(max(index - 1, 0))

    def first(self, lanes: int) -> Head | None:
        for block in self._blocks:
            if wanted := block.lanes & lanes:
                for head in block.heads:
                    if wanted >> head[3] & 1:
                        return head
        return None

    def _split(self, index: int) -> None:
        block = self._blocks[index]
        heads = block.heads
        half = len(heads) // 2
        self._blocks[index : index + 1] = Block(heads[:half]), Block(heads[half:])
        self._bounds.insert(index, heads[half])

    def _join(self, index: int) -> None:
        """Join a block and the next."""
        block, following = self._blocks[index], self._blocks.pop(index + 1)
        del self._bounds[index]
        block.heads += following.heads
        block.lanes |= following.lanes
        if len(block.heads) > _MOST_IN_BLOCK:
            self._split(index)


class LaneIndex:
    """A walk through an ordering whose lanes each hold jobs of one shape.

    The lanes are numbered, so a set of them is an `int` (`support/bit_sets.py`). Each lane stands
    at a job, at first its first. `Ordering.walk` starts a walk, and ends the one before.
    """

    def __init__(self, lanes: Mapping[Hashable, list[Entry]]) -> None:
        self._lanes = lanes
        self._numbers: dict[Hashable, int] = {}
        """A lane keeps its number when it empties, since it is likely to fill again."""
        self._names: list[Hashable] = []
        self._examples: list[JobView] = []
        self._shapes: list[Shape] = []
        self.shapes = ShapeIndex(self._shapes)
        """Its answers are sets of lanes."""
        self.all = 0
        """The lanes that stand at a job."""
        self.changed: set[Hashable] = set(lanes)
        """The names of the lanes that may not stand at their first job."""
        self._heads = Heads()
        self._head_of: dict[int, Head] = {}
        self._reached: Head | None = None
        self._columns: dict[tuple[object, Hashable], Column] = {}
        self._groups: dict[Hashable, Groups] = {}

    def is_sparse(self) -> bool:
        """Whether so many lanes have emptied that a new index would be quicker."""
        return len(self._names) + len(self.changed) > 3 * len(self._lanes) + 512

    def rewind(self) -> None:
        self._reached = None
        while self.changed:
            name = self.changed.pop()
            if lane := self._lanes.get(name):
                self._stand_at(self._number(name, lane[0][2]), lane[0])
            elif name in self._numbers:
                self._stand_at(self._numbers[name], None)

    def first(self, among: int) -> Head | None:
        """The first of the jobs at which these lanes stand."""
        return self._heads.first(among) if among else None

    def step(self, number: int, past: Head) -> None:
        """Move a lane on to its first job after this one."""
        name = self._names[number]
        lane = self._lanes[name]
        position = bisect_left(lane, (past[0], past[1] + 1))
        self._stand_at(number, lane[position] if position < len(lane) else None)
        self.changed.add(name)

    def peek(self, among: int) -> Head | None:
        """What `next` would find."""
        head, reached = self.first(among), self._reached
        while head is not None and reached is not None and head <= reached:
            self.step(head[3], reached)
            head = self.first(among)
        return head

    def next(self, among: int) -> JobView | None:
        """The first job in these lanes that comes after the one that it gave last."""
        if (head := self.peek(among)) is None:
            return None
        self._reached = head
        return head[2]

    def column(self, measure: Callable[[Any], int], basis: Hashable = None) -> Column:
        """The lanes by a measure of their names. A new `basis` undoes any changes made to it."""
        if (measure, basis) not in self._columns:
            self._columns = {key: each for key, each in self._columns.items() if key[0] != measure}
            self._columns[measure, basis] = Column(self._names, measure)
        return self._columns[measure, basis]

    def groups(self, label: Callable[[JobView], Hashable]) -> Groups:
        """The lanes by a label that is the same for all jobs of a lane, and never changes."""
        if label not in self._groups:
            self._groups[label] = Groups(self._examples, label)
        return self._groups[label]

    def _number(self, name: Hashable, job: JobView) -> int:
        if name not in self._numbers:
            self._numbers[name] = len(self._names)
            self._names.append(name)
            self._examples.append(job)
            self._shapes.append(job.shape)
        return self._numbers[name]

    def _stand_at(self, number: int, entry: Entry | None) -> None:
        before = self._head_of.get(number)
        head = None if entry is None else (entry[0], entry[1], entry[2], number)
        if head == before:
            return
        if before is not None:
            self._heads.remove(self._head_of.pop(number))
        if head is not None:
            self._head_of[number] = head
            self._heads.add(head)
        if before is None or head is None:
            self.all ^= 1 << number
