"""Whether a shape of job would have fitted, at each moment when one was waiting."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress, pairwise
from typing import NamedTuple

from emulator.analysis.explain.moments import moments
from emulator.analysis.history import History, Span
from emulator.cluster.constraints import Constraints
from emulator.cluster.ledger import Ledger
from emulator.cluster.placers import PLACERS, find_placement
from emulator.cluster.shape import Shape
from emulator.protocol import Roles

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


class Supply(NamedTuple):
    """Nodes that are up, and over which one job could be spread."""

    nodes: int
    free: dict[str, int]
    """Millionths of each resource, with what is left of shared GPUs."""


def at_least_size(history: History, shape_id: int) -> Shape:
    """A shape that requests the fewest tasks with which its jobs could have started."""
    shape, counts = history.shapes[shape_id], history.least_counts(shape_id)
    if all(role.requested == counts[name] for name, role in shape.roles.items()):
        return shape
    roles: Roles = {
        name: {**role, "requested": counts[name]} for name, role in shape.description.items()
    }
    return Shape(shape.id, roles, shape.constraints.description, history.resources)


def supplies(ledger: Ledger, shape: Shape) -> list[Supply]:
    """One for each of its alternatives, such as partitions. They follow from its node filter."""
    return [_supply(ledger, each.constraints) for each in shape.alternatives or (shape,)]


def _supply(ledger: Ledger, constraints: Constraints) -> Supply:
    usable = ledger.up
    free = {resource: pool.spare for resource, pool in ledger.pools.items()}
    if constraints.node_filter:
        usable = bytearray(node.up and constraints.admits(node) for node in ledger.nodes)
        free = {name: sum(compress(pool.free, usable)) for name, pool in ledger.pools.items()}
    gaps = {node: sum(ledger.gaps(node).values()) for node in ledger.devices if usable[node]}
    if gaps:
        free["gpu"] += sum(gaps.values())
    if ledger.mixed and constraints.gpu_types:
        for node in filter(usable.__getitem__, ledger.mixed.pieces):
            of_any_type = ledger.pools["gpu"].free[node] + gaps.get(node, 0)
            accepted = sum(ledger.mixed.free(node, constraints.gpu_types).values())
            free["gpu"] -= max(of_any_type - accepted, 0)
    return Supply(usable.count(1), free)


def fits(ledger: Ledger, shape: Shape) -> bool:
    """For one role any placer finds a placement if there is one. For several, each is tried."""
    if len(shape.roles) == 1:
        return find_placement(ledger, shape) is not None
    return any(find_placement(ledger, shape, placer) is not None for placer in PLACERS.values())


def judge(ledger: Ledger, shape: Shape) -> Verdict:
    """Of several supplies, the one that comes nearest to sufficing says what was lacking."""

    def standing(supply: Supply) -> tuple[bool, float, str | None]:
        plenty = {name: supply.free[name] / need for name, need in shape.totals.items() if need}
        scarcest = min(plenty, key=plenty.__getitem__, default=None)
        least = plenty[scarcest] if scarcest else 1
        return least >= 1 and supply.nodes >= shape.constraints.min_nodes, least, scarcest

    suffices, _, scarcest = max(map(standing, supplies(ledger, shape)))
    if not suffices:
        return Verdict(NO_CAPACITY, scarcest)
    return Verdict(PASSED_OVER) if fits(ledger, shape) else Verdict(FRAGMENTATION, scarcest)


def timelines(history: History, waits: Mapping[int, list[Span]]) -> dict[int, Timeline]:
    """`waits` has the spans to judge for each shape. For many shapes, see `totals.py`."""
    found: dict[int, Timeline] = defaultdict(Timeline)
    shapes = {shape: at_least_size(history, shape) for shape in waits}
    waiting: Counter[int] = Counter()
    for time, marks, ledger, changed in moments(history, waits):
        for mark in marks:
            waiting[mark.shape] += 1 if mark.begins else -1
        for shape in +waiting if changed or marks else ():
            timeline, verdict = found[shape], judge(ledger, shapes[shape])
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
