"""Ways to choose nodes for a number of tasks. A placer reads the ledger and changes nothing."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate

from emulator.cluster.ledger import TOP_LEVEL, Ledger
from emulator.cluster.shape import UNIT, Placement, Role, Shape
from emulator.config.topology import NODE

Placer = Callable[[Ledger, Shape, Role, int], Placement | None]


def first_fit(ledger: Ledger, shape: Shape, role: Role, count: int) -> Placement | None:
    """A placer that fills nodes in index order.

    Like every placer, it is passed to `Plan.place`. It gives a placement for `count` tasks of one
    role, or None if they do not fit.
    """
    return _fill(ledger, shape, role, count, _by_index(ledger, role))


def emptiest_first(ledger: Ledger, shape: Shape, role: Role, count: int) -> Placement | None:
    """A placer that takes all that fits from the node with the most free, then from the next."""
    return _fill(ledger, shape, role, count, _by_most_free(ledger, role))


def best_fit(ledger: Ledger, shape: Shape, role: Role, count: int) -> Placement | None:
    """A placer that uses the tightest node that holds all tasks.

    If no node does, it fills the emptiest and tries again with the rest.
    """
    node: int | None
    if shape.plain and shape.sole_amount == UNIT and count < TOP_LEVEL and not ledger.taken_whole:
        # In the commonest case a task takes one whole unit, so a node's level says whether all fit.
        # Levels are rounded up, so the exact amount is checked, and a miss takes the long way.
        pool = ledger.pools[shape.sole_resource]
        levels = pool.levels
        for level in range(count, pool.top + 1):
            if (node := levels.find(level)) >= 0:
                if pool.free[node] >= count * UNIT:
                    return ((node, role.name, count),)
                break
    if (node := _tightest(ledger, shape, role, count, ())) is not None:
        return ((node, role.name, count),)
    filled: dict[int, int] = {}
    for node in _by_most_free(ledger, role):
        room = ledger.room(node, shape, role)
        if room >= count:
            last = _tightest(ledger, shape, role, count, filled)
            filled[node if last is None else last] = count
            return tuple([(node, role.name, tasks) for node, tasks in filled.items()])
        if room > 0:
            filled[node] = room
            count -= room
    return None


def spread(ledger: Ledger, shape: Shape, role: Role, count: int) -> Placement | None:
    """A placer that gives each task in turn to the node with room for the most."""
    rooms: list[tuple[int, int]] = []
    for node in _by_most_free(ledger, role):
        if (room := ledger.room(node, shape, role)) > 0:
            rooms.append((-room, node))
            if len(rooms) == count:
                break
    if -sum(room for room, _ in rooms) < count:
        return None
    heapq.heapify(rooms)
    filled: dict[int, int] = {}
    for _ in range(count):
        room, node = rooms[0]
        heapq.heapreplace(rooms, (room + 1, node))
        filled[node] = filled.get(node, 0) + 1
    return tuple([(node, role.name, tasks) for node, tasks in filled.items()])


def topology(ledger: Ledger, shape: Shape, role: Role, count: int) -> Placement | None:
    """A placer that uses the tightest domain, of the lowest level at which one holds all tasks.

    Inside it, this is best fit at each level, as in Kueue. With no `[topology]`, it is so among
    the nodes.
    """
    if shape.plain and shape.sole_amount == UNIT and shape.sole_resource == "gpu":
        # GPUs are free in whole units, so a node's level is its room. Most jobs end here.
        pool = ledger.pools["gpu"]
        if count <= pool.top < TOP_LEVEL:
            node = _tightest(ledger, shape, role, count, ())
            if node is not None:
                return ((node, role.name, count),)
    tasks = ledger.tree.pack(_rooms(ledger, shape, role), count)
    return None if tasks is None else tuple([(n, role.name, each) for n, each in tasks.items()])


PLACERS: dict[str, Placer] = {
    "best-fit": best_fit,
    "first-fit": first_fit,
    "spread": spread,
    "emptiest-first": emptiest_first,
    "topology": topology,
}


def find_placement(
    ledger: Ledger,
    shape: Shape,
    placer: Placer = best_fit,
    counts: Mapping[str, int] | None = None,
) -> Placement | None:
    """Where a job would go with so many tasks of each role (by default as requested), or None."""
    if counts is None and shape.plain and (role := shape.sole_role):
        pool = ledger.pools[shape.sole_resource]
        if pool.spare < shape.sole_amount * role.requested:
            return None
        return placer(ledger, shape, role, role.requested)
    if shape.alternatives:
        return _first_alternative(ledger, shape, placer, counts)
    placement = _place_anywhere(ledger, shape, placer, counts)
    if placement and len(placement) > 1 and not shape.plain:
        return _narrowed(ledger, shape, placer, counts, placement)
    return placement


def _place_anywhere(
    ledger: Ledger, shape: Shape, placer: Placer, counts: Mapping[str, int] | None
) -> Placement | None:
    placement = _place_roles(ledger, shape, placer, counts)
    if placement and not shape.constraints.allows_span(placement):
        fallback = _enough_nodes if shape.constraints.min_nodes > 1 else _fewest_nodes
        placement = _place_roles(ledger, shape, fallback, counts)
        if placement and not shape.constraints.allows_span(placement):
            return None
    return placement


def _narrowed(
    ledger: Ledger, shape: Shape, placer: Placer, counts: Mapping[str, int] | None, found: Placement
) -> Placement | None:
    """What the placer has `found`, unless the job's levels call for a smaller domain.

    The placer then chooses again, within the tightest such domain that holds the job.
    """
    constraints = shape.constraints
    lowest = constraints.preferred or constraints.level
    if placer is topology and (constraints.max_nodes or constraints.min_nodes > 1):
        lowest = NODE  # a limit on its nodes may have overruled the placer
    if lowest is None:
        return found
    tree = ledger.tree
    spanned = tree.level_spanned([node for node, _, _ in found])
    role = shape.roles[found[0][1]]
    count = sum([tasks for _, name, tasks in found if name == role.name])
    rooms: dict[int, int] = {}
    for level in tree.levels[tree.levels.index(lowest) : tree.levels.index(spanned)]:
        if level != NODE or constraints.min_nodes == 1:
            rooms = rooms or _rooms(ledger, shape, role)
            for domain in tree.holding(level, rooms, count):
                within = constraints.confined([ledger.nodes[node] for node in domain.nodes])
                confined = Shape(shape.id, shape.description, within, ledger.resources)
                if placement := _place_anywhere(ledger, confined, placer, counts):
                    return placement
        if level == constraints.level:
            return None
    return found


def _rooms(ledger: Ledger, shape: Shape, role: Role) -> dict[int, int]:
    """For each node that has any, its room for tasks of the role."""
    return {n: room for n in _by_index(ledger, role) if (room := ledger.room(n, shape, role)) > 0}


def _first_alternative(
    ledger: Ledger, shape: Shape, placer: Placer, counts: Mapping[str, int] | None
) -> Placement | None:
    found = (find_placement(ledger, each, placer, counts) for each in shape.alternatives)
    return next((placement for placement in found if placement is not None), None)


def _place_roles(
    ledger: Ledger, shape: Shape, placer: Placer, counts: Mapping[str, int] | None
) -> Placement | None:
    placement: Placement = ()
    for role in shape.roles.values():
        count = role.requested if counts is None else int(counts.get(role.name, 0))
        if not count:
            continue
        for resource, amount in role.needs:
            if ledger.pools[resource].spare < amount * count:
                return None
        if placement:
            # Later roles must see what the earlier ones take. No job has the empty id.
            ledger.take("", shape, placement)
            part = placer(ledger, shape, role, count)
            ledger.give("", shape, placement)
        else:
            part = placer(ledger, shape, role, count)
        if part is None:
            return None
        placement += part
    return placement


def _fewest_nodes(ledger: Ledger, shape: Shape, role: Role, count: int) -> Placement | None:
    nodes = sorted(_by_index(ledger, role), key=lambda node: -ledger.room(node, shape, role))
    whole = [node for node in nodes if ledger.room(node, shape, role) >= count]
    return _fill(ledger, shape, role, count, [min(whole)] if whole else nodes)


def _enough_nodes(ledger: Ledger, shape: Shape, role: Role, count: int) -> Placement | None:
    """Even shares on the tightest `min_nodes` that hold them, or else on the roomiest."""
    least = shape.constraints.min_nodes
    rooms = _rooms(ledger, shape, role)
    if min(len(rooms), count) < least or sum(rooms.values()) < count:
        return None
    even = [node for node, room in rooms.items() if room * least >= count]
    if len(even) >= least:
        nodes = heapq.nsmallest(least, even, key=rooms.__getitem__)
    else:
        nodes = sorted(rooms, key=lambda node: -rooms[node])
        short = sum(total < count for total in accumulate(rooms[node] for node in nodes))
        del nodes[max(least, short + 1) :]
    tasks = {}
    for index, node in enumerate(sorted(nodes, key=rooms.__getitem__)):
        tasks[node] = min(rooms[node], count // (len(nodes) - index))
        count -= tasks[node]
    return tuple([(node, role.name, tasks[node]) for node in sorted(tasks)])


def _fill(
    ledger: Ledger, shape: Shape, role: Role, count: int, nodes: Iterable[int]
) -> Placement | None:
    placement = []
    for node in nodes:
        tasks = min(count, ledger.room(node, shape, role))
        if tasks > 0:
            placement.append((node, role.name, tasks))
            count -= tasks
            if not count:
                return tuple(placement)
    return None


def _by_index(ledger: Ledger, role: Role) -> Iterator[int]:
    candidates = ledger.pools[role.needs[0][0]].open if role.needs else ledger.up
    node = candidates.find(1)
    while node >= 0:
        yield node
        node = candidates.find(1, node + 1)


def _by_most_free(ledger: Ledger, role: Role) -> Iterator[int]:
    if role.gpu_share:
        pool = ledger.pools["gpu"]
        yield from pool.nodes_at(range(pool.top, 0, -1))
        yield from sorted([node for node in _with_gap(ledger, role) if not pool.levels[node]])
    elif role.needs:
        pool = ledger.pools[role.needs[0][0]]
        yield from pool.nodes_at(range(pool.top, 0, -1))
    else:
        yield from _by_index(ledger, role)


def _with_gap(ledger: Ledger, role: Role) -> list[int]:
    """The nodes on which a shared GPU has enough left for a task."""
    return [node for node, gap in ledger.widest_gaps.items() if gap >= role.gpu_share]


def _tightest(
    ledger: Ledger, shape: Shape, role: Role, count: int, excluded: Iterable[int]
) -> int | None:
    if role.gpu_share:
        gaps = sorted(
            (gap, node)
            for node in _with_gap(ledger, role)
            for gap in ledger.gaps(node).values()
            if gap >= role.gpu_share
        )
        for _, node in gaps:
            if node not in excluded and ledger.room(node, shape, role) >= count:
                return node
        resource, amount = "gpu", 1
    elif role.needs:
        resource, amount = role.needs[0]
    else:
        fitting = (n for n in _by_index(ledger, role) if ledger.room(n, shape, role) >= count)
        return next((node for node in fitting if node not in excluded), None)
    pool = ledger.pools[resource]
    find = pool.levels.find
    for level in range(min(TOP_LEVEL, -(-amount * count // UNIT)), pool.top + 1):
        node = find(level)
        while node >= 0:
            if ledger.room(node, shape, role) >= count and node not in excluded:
                return node
            node = find(level, node + 1)
    return None
