"""Finding the allocation of greatest total value, where each job's value is a table.

A dynamic programme chooses GPU counts as if nodes did not matter, which bounds the total. The
counts are placed, and a local search mends what placing lost. Unless that reaches the bound, the
same is tried with distributed jobs held to whole nodes, and from the present allocation.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from emulator.policies.elastic.knapsack import Floats, Ints, best_sizes
from emulator.support.kernels import kernel

_WORK = 2_000_000
"""Pairs of jobs tried in one local search, times nodes: it bounds the time on a large cluster."""
_MOST_PASSES = 4
_FAR = 1 << 40


class Cluster(NamedTuple):
    capacity: Sequence[int]
    """The GPUs to share out on each node."""
    avoid_interference: bool = True
    """Whether a node may hold only one job that spans several."""
    job_nodes: int = 16
    """The most nodes that a job may span."""


def best_allocation(
    values: Floats,
    staying: Floats,
    present: Sequence[Mapping[int, int]],
    cluster: Cluster,
    shuffled: Floats | None = None,
) -> list[dict[int, int]]:
    """Each job's GPUs by node.

    `values[job, spread, gpus]` is a job's value after a move: to one node with `spread` 0, to
    several with 1. It is finite at 0 GPUs, and `-inf` forbids a size. `staying[job]` is its value
    where it is now. `shuffled` replaces `values` for a job that gains on one node and loses on
    another.
    """
    tables = np.concatenate([values, values if shuffled is None else shuffled], axis=1)
    capacity = np.array(cluster.capacity, np.int64)
    rules = int(cluster.avoid_interference), cluster.job_nodes
    found = _search(tables, staying, as_matrix(present, len(capacity)), capacity, *rules)
    return as_rows(found)


def as_matrix(rows: Sequence[Mapping[int, int]], nodes: int) -> Ints:
    matrix = np.zeros((len(rows), nodes), np.int64)
    for job, row in enumerate(rows):
        for node, gpus in row.items():
            matrix[job, node] = gpus
    return matrix


def as_rows(matrix: Ints) -> list[dict[int, int]]:
    rows: list[dict[int, int]] = [{} for _ in range(len(matrix))]
    jobs, nodes = matrix.nonzero()
    for job, node, gpus in zip(
        jobs.tolist(), nodes.tolist(), matrix[jobs, nodes].tolist(), strict=True
    ):
        rows[job][node] = gpus
    return rows


class _State(NamedTuple):
    tables: Floats
    staying: Floats
    present: Ints
    rows: Ints
    """The allocation being built."""
    worth: Floats
    free: Ints
    spanning: Ints
    """How many distributed jobs each node holds; all 0 unless `avoid`."""
    levels: Ints
    """Scratch: how many nodes have so many GPUs free."""
    avoid: int
    job_nodes: int


@kernel(best_sizes)
def _search(
    tables: Floats, staying: Floats, present: Ints, capacity: Ints, avoid: int, job_nodes: int
) -> Ints:
    jobs, nodes = present.shape
    budget = node_gpus = 0
    for node in range(nodes):
        budget, node_gpus = budget + capacity[node], max(node_gpus, capacity[node])
    best, best_total, bound = present, -np.inf, np.inf
    hoped = np.zeros(jobs)
    for attempt in range(3):
        rows, levels = np.zeros((jobs, nodes), np.int64), np.zeros(node_gpus + 1, np.int64)
        spanning, worth = np.zeros(nodes, np.int64), np.zeros(jobs)
        state = _State(
            tables, staying, present, rows, worth, capacity.copy(), spanning, levels, avoid,
            job_nodes,
        )  # fmt: skip
        by_size = _values_by_size(state, node_gpus if attempt else 1)
        sizes = best_sizes(by_size, budget)
        if attempt == 0:
            bound = 0.0
            for job in range(jobs):
                hoped[job] = by_size[job, sizes[job]]
                bound += hoped[job]
        _build(state, sizes, by_size, attempt == 2)
        total = _improve(state, sizes, hoped)
        if total > best_total + 1e-12 * abs(total):
            best, best_total = rows, total
        if best_total >= bound - 1e-12 * abs(bound):
            break
    return best


@register_jitable
def _values_by_size(state: _State, spread_unit: int) -> Floats:
    """Each job's best value at each GPU count, on an empty cluster."""
    jobs, _, width = state.tables.shape
    by_size = np.zeros((jobs, width))
    for job in range(jobs):
        for gpus in range(width):
            one = state.tables[job, 0, gpus] if gpus < len(state.levels) else -np.inf
            allowed = gpus > 1 and gpus % max(spread_unit, 1) == 0
            by_size[job, gpus] = max(one, state.tables[job, 1, gpus] if allowed else -np.inf)
        held = _room_to_stay(state, job)
        if 0 < held < width:
            by_size[job, held] = max(by_size[job, held], state.staying[job])
    return by_size


@register_jitable
def _build(state: _State, sizes: Ints, by_size: Floats, all_stay: bool) -> None:
    """Place the jobs that stay, then those for one node from the largest, then the rest."""
    jobs, width = by_size.shape
    node_gpus = min(len(state.levels), width) - 1
    placed = np.zeros(jobs, np.int64)
    for job in range(jobs):
        state.worth[job] = state.tables[job, 0, 0]
        held = _room_to_stay(state, job)
        chosen = held == sizes[job] and state.staying[job] == by_size[job, held]
        if held and (chosen or all_stay):
            _set_row(state, job, state.present[job])
            placed[job] = 1
    for turn in range(1, width):
        size = node_gpus + 1 - turn if turn <= node_gpus else turn
        for job in range(jobs):
            if sizes[job] == size and not placed[job]:
                _respond(state, job, size)


@register_jitable
def _improve(state: _State, sizes: Ints, hoped: Floats) -> float:
    """Re-place single jobs, and pairs of which one has less than it hoped for."""
    jobs, nodes = state.rows.shape
    unlimited = state.tables.shape[2]
    saved = np.zeros((3, nodes), np.int64)
    work = _WORK // nodes
    for turn in range(_MOST_PASSES):
        improved, short = False, 0
        for job in range(jobs):
            improved |= _try_pair(state, job, job, unlimited, saved)
            short += state.worth[job] < hoped[job]
        partners = min(jobs - 1, work // (2 * short + 1))
        for job in range(jobs):
            for step in range(partners):
                if state.worth[job] >= hoped[job]:
                    break
                other = (job + 1 + (turn * partners + step) % (jobs - 1)) % jobs
                work -= 1
                held = 0
                for node in range(nodes):
                    held += state.rows[job, node]
                improved |= _try_pair(state, job, other, max(sizes[job], held), saved)
                improved |= _try_pair(state, job, other, held + 1, saved)
        if not improved:
            break
    total = 0.0
    for job in range(jobs):
        total += state.worth[job]
    return total


@register_jitable
def _try_pair(state: _State, first: int, second: int, most: int, saved: Ints) -> bool:
    """Free two jobs, let the first take its best of up to `most` GPUs, then the second.

    It is undone unless the two gain. `saved` is scratch, whose last row stays empty.
    """
    worth, empty = state.worth, saved[2]
    first_before, second_before = worth[first], worth[second]
    for node in range(len(empty)):
        saved[0, node], saved[1, node] = state.rows[first, node], state.rows[second, node]
    _set_row(state, first, empty)
    _set_row(state, second, empty)
    _respond(state, first, most)
    if second != first:
        _respond(state, second, state.tables.shape[2])
    gain = (worth[first] - first_before) + (worth[second] - second_before)
    if gain > 1e-12 * (abs(first_before) + abs(second_before)):
        return True
    _set_row(state, first, saved[0])
    _set_row(state, second, saved[1])
    return False


@register_jitable
def _respond(state: _State, job: int, most: int) -> None:
    """Give a job that has nothing its best of what is free, up to `most` GPUs."""
    room, levels = 0, state.levels
    levels.fill(0)
    for node in range(len(state.free)):
        room = max(room, state.free[node])
        levels[state.free[node]] += not state.spanning[node]
    reach = used = 0
    for level in range(len(levels) - 1, 0, -1):
        taken = min(levels[level], state.job_nodes - used)
        reach, used = reach + taken * level, used + taken
    table = state.tables[job]
    best, best_gpus, best_spread = -np.inf, 0, 0
    for gpus in range(1, min(most, table.shape[1] - 1, max(room, reach)) + 1):
        for spread in range(2):
            possible = (used > 1 and 1 < gpus <= reach) if spread else gpus <= room
            if possible and table[spread, gpus] > best:
                best, best_gpus, best_spread = table[spread, gpus], gpus, spread
    if 0 < _room_to_stay(state, job) <= most and state.staying[job] >= max(best, table[0, 0]):
        _set_row(state, job, state.present[job])
    elif best >= table[0, 0]:
        _set_row(state, job, _pick_nodes(state, job, best_gpus, best_spread))


@register_jitable
def _pick_nodes(state: _State, job: int, gpus: int, spread: int) -> Ints:
    """The tightest node that holds what is left; failing that, the emptiest, and again."""
    row, left = np.zeros(len(state.free), np.int64), gpus
    while left:
        wanted = left - 1 if spread and left == gpus else left
        chosen, least = -1, _FAR
        for node in range(len(row)):
            free = state.free[node]
            if free and not row[node] and not (spread and state.spanning[node]):
                misfit = free - wanted if free >= wanted else len(state.levels) + wanted - free
                # What a distributed job leaves of a node is of use only to a job on one node.
                unclaimed = free < wanted or not state.spanning[node]
                rank = (unclaimed * 4 * len(state.levels) + misfit) * 2
                rank += not state.present[job, node]
                if rank < least:
                    chosen, least = node, rank
        row[chosen] = min(wanted, state.free[chosen])
        left -= row[chosen]
    return row


@register_jitable
def _room_to_stay(state: _State, job: int) -> int:
    """The job's present GPUs, if it can have just those again; else 0."""
    gpus = span = clashes = 0
    for node in range(len(state.free)):
        held = state.present[job, node]
        if held:
            if held > state.free[node]:
                return 0
            gpus, span, clashes = gpus + held, span + 1, clashes + state.spanning[node]
    return 0 if span > state.job_nodes or (span > 1 and clashes) else gpus


@register_jitable
def _set_row(state: _State, job: int, row: Ints) -> None:
    old, present = state.rows[job], state.present[job]
    old_span = span = gpus = gains = loses = 0
    for node in range(len(row)):
        old_span += old[node] > 0
        span += row[node] > 0
        gpus += row[node]
        gains |= row[node] > present[node]
        loses |= row[node] < present[node]
    leaving, coming = state.avoid * (old_span > 1), state.avoid * (span > 1)
    for node in range(len(row)):
        state.free[node] += old[node] - row[node]
        state.spanning[node] += coming * (row[node] > 0) - leaving * (old[node] > 0)
        old[node] = row[node]
    if gpus and not (gains or loses):
        state.worth[job] = state.staying[job]
    else:
        state.worth[job] = state.tables[job, (span > 1) + 2 * (gains & loses), gpus]
