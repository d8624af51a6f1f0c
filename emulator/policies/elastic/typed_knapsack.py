"""Choosing one option for each job at the least total cost, with a budget for each type of GPU.

It is a multiple-choice knapsack with a dimension for each type. A dynamic programme over the free
GPUs is exact where it is small. Beyond that HiGHS solves an integer programme, and if that fails
a greedy rule decides.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from emulator.policies.elastic.knapsack import Ints
from emulator.support.kernels import kernel

_MOST_STEPS = 200_000_000
"""States times options, which is about a tenth of a second."""
_MOST_CELLS = 20_000_000
"""States times jobs."""
_TOO_COSTLY = 1 << 30

Method = Literal["exact", "highs", "fallback"]


class Option(NamedTuple):
    cost: int
    gpu_type: int
    """An index into the budgets."""
    gpus: int


def choose_options(
    options: Sequence[Sequence[Option]], budgets: Sequence[int], gap: float, time_limit: float
) -> tuple[list[Option], Method]:
    """Each job lists first what it has, and prefers the earlier of options that are as good.

    The first options must fit together. `gap` and `time_limit` are for HiGHS.
    """
    useful = [_undominated(own, budgets) for own in options]
    chosen = [min(own, key=lambda option: option.cost) for own in useful]
    if min(_left(chosen, budgets), default=0) >= 0:
        return chosen, "exact"
    free = [index for index, own in enumerate(useful) if len(own) > 1]
    left = _left([own[0] for own in useful if len(own) == 1], budgets)
    useful = [useful[index] for index in free]
    method: Method = "exact"
    found = _exact(useful, left)
    if found is None:
        found, method = _highs(useful, left, gap, time_limit), "highs"
    if found is None:
        return _greedy(options, budgets), "fallback"
    for index, option in zip(free, found, strict=True):
        chosen[index] = option
    return chosen, method


def _left(chosen: Sequence[Option], budgets: Sequence[int]) -> list[int]:
    left = list(budgets)
    for _, gpu_type, gpus in chosen:
        left[gpu_type] -= gpus
    return left


def _undominated(options: Sequence[Option], budgets: Sequence[int]) -> list[Option]:
    """Without those that fewer GPUs beat. The first stays if they only equal it."""
    idle = min((option.cost for option in options if not option.gpus), default=_TOO_COSTLY)
    least, beaten = [idle] * len(budgets), set()
    for option in sorted(options, key=lambda each: each.gpus):
        cost, gpu_type, gpus = option
        if gpus and (gpus > budgets[gpu_type] or cost >= least[gpu_type] + (option is options[0])):
            beaten.add(option)
        elif gpus:
            least[gpu_type] = cost
    return [option for option in options if option not in beaten]


def _exact(options: list[list[Option]], budgets: list[int]) -> list[Option] | None:
    """None if the programme would be too large."""
    states, flat = math.prod(n + 1 for n in budgets), [each for own in options for each in own]
    if states * len(flat) > _MOST_STEPS or states * len(options) > _MOST_CELLS:
        return None
    if len(options) * max(abs(option.cost) for option in flat) >= _TOO_COSTLY // 2:
        return None
    starts = np.cumsum([0, *map(len, options)])
    picked = _least_cost(np.array(flat, np.int64), starts, np.array(budgets, np.int64))
    return [flat[index] for index in picked.tolist()]


@kernel()
def _least_cost(options: Ints, starts: Ints, budgets: Ints) -> Ints:
    """A state is the free GPUs of every type, as one number with a digit for each."""
    jobs, strides, states = len(starts) - 1, np.ones(len(budgets), np.int64), 1
    for gpu_type in range(len(budgets)):
        strides[gpu_type], states = states, states * (budgets[gpu_type] + 1)
    # The least cost of each job and all later ones, by state.
    least = np.full((jobs + 1, states), _TOO_COSTLY, np.int32)
    least[jobs] = 0
    for job in range(jobs - 1, -1, -1):
        for index in range(starts[job], starts[job + 1]):
            cost, gpu_type = np.int32(options[index, 0]), options[index, 1]
            shift = options[index, 2] * strides[gpu_type]
            block = strides[gpu_type] * (budgets[gpu_type] + 1) if shift else states
            for start in range(0, states, block):
                # Slices let the compiler use vector instructions, which is five times as fast.
                mine, later = least[job, start + shift : start + block], least[job + 1, start:]
                for at in range(len(mine)):
                    mine[at] = min(mine[at], np.int32(later[at] + cost))
    picked, state = np.zeros(jobs, np.int64), states - 1
    for job in range(jobs):
        for index in range(starts[job], starts[job + 1]):
            cost, gpu_type, gpus = options[index, 0], options[index, 1], options[index, 2]
            after = state - gpus * strides[gpu_type]
            fits = gpus <= state // strides[gpu_type] % (budgets[gpu_type] + 1)
            if fits and least[job + 1, after] + cost == least[job, state]:
                picked[job], state = index, after
                break
    return picked


def _highs(
    options: list[list[Option]], budgets: list[int], gap: float, time_limit: float
) -> list[Option] | None:
    """None unless it reaches the gap. Like jobs share their variables, which spares it ties."""
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import coo_array

    alike: dict[tuple[Option, ...], list[int]] = {}
    for job, own in enumerate(options):
        alike.setdefault(tuple(own), []).append(job)
    flat = [option for kind in alike for option in kind]
    costs, types, gpus = np.array(flat).T
    groups = np.repeat(np.arange(len(alike)), [len(kind) for kind in alike])
    counts, columns = np.array([len(jobs) for jobs in alike.values()]), np.arange(len(flat))
    one_each = coo_array((np.ones(len(flat)), (groups, columns)))
    taken = coo_array((gpus, (types, columns)), shape=(len(budgets), len(flat)))
    found = milp(
        costs,
        constraints=[
            LinearConstraint(one_each, counts, counts),
            LinearConstraint(taken, 0, budgets),
        ],
        integrality=np.ones(len(flat)),
        bounds=Bounds(0, counts[groups]),
        options={"mip_rel_gap": gap, "time_limit": time_limit, "presolve": False},
    )
    if not found.success:
        return None
    chosen = [own[0] for own in options]
    in_turn = (job for jobs in alike.values() for job in jobs)
    for job, index in zip(in_turn, np.repeat(columns, found.x.round().astype(int)), strict=True):
        chosen[job] = flat[index]
    left = _left(chosen, budgets)
    for job, (first, *_) in enumerate(options):
        if first.cost <= chosen[job].cost:
            _swap(chosen, job, [first], left)
    return chosen


def _greedy(options: Sequence[Sequence[Option]], budgets: Sequence[int]) -> list[Option]:
    """From what the jobs have, each in turn takes its cheapest that fits, the waiting first."""
    chosen = [own[0] for own in options]
    left = _left(chosen, budgets)
    for job in sorted(range(len(options)), key=lambda job: chosen[job].gpus > 0):
        _swap(chosen, job, options[job], left)
    return chosen


def _swap(chosen: list[Option], job: int, offers: Sequence[Option], left: list[int]) -> None:
    """Give a job the cheapest of these that fits in place of what it has, if one does."""
    left[chosen[job].gpu_type] += chosen[job].gpus
    fitting = [option for option in offers if option.gpus <= left[option.gpu_type]]
    chosen[job] = min(fitting, key=lambda option: option.cost, default=chosen[job])
    left[chosen[job].gpu_type] -= chosen[job].gpus
