"""What the jobs' measurements say of the types of GPU, and which type each job should run on."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from emulator.policies.elastic.typed_knapsack import Option, choose_options
from emulator.policies.headway.moves import Prospects

_SWEEPS = 5
_STEPS = 1e6
"""The greatest value, in the whole numbers that the knapsack takes."""
_GAP = 0.005
_TIME_LIMIT = 10.0


def strengths(peaks: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """How fast each type is on the whole, from each application's speed on some of them.

    A speed is taken to be the application's own factor times the type's. Their geometric mean is 1.
    """
    logs = [{name: math.log(peak) for name, peak in each.items()} for each in peaks if each]
    effects = {name: 0.0 for each in logs for name in each}
    for _ in range(_SWEEPS):
        own = [fmean(value - effects[name] for name, value in each.items()) for each in logs]
        for name in effects:
            pairs = zip(logs, own, strict=True)
            effects[name] = fmean(each[name] - level for each, level in pairs if name in each)
    return {name: math.exp(value - fmean(effects.values())) for name, value in effects.items()}


def choose_types(
    prospects: Sequence[Prospects], totals: Mapping[str, int], node_gpus: Mapping[str, int]
) -> tuple[list[str], bool]:
    """The type of each job in the sizes of most value, and whether the solver failed.

    Nodes are left out here, so sizes are only those that pack well: part of a node, or whole nodes.
    """
    types = [name for name, total in totals.items() if total]
    if len(types) == 1:
        return types * len(prospects), False
    values = (table.max() for each in prospects for table in each.moved.values())
    scale = -_STEPS / max(*values, *(each.staying for each in prospects))
    options = [_options(each, types, node_gpus, scale) for each in prospects]
    for own, each in zip(options, prospects, strict=True):
        if each.present:
            gpu_type, gpus = each.present.gpu_type, each.present.gpus
            own.insert(0, Option(round(each.staying * scale), types.index(gpu_type), gpus))
    chosen, method = choose_options(options, [totals[name] for name in types], _GAP, _TIME_LIMIT)
    # A job that gets nothing may still find a gap, on the type that suits it best.
    return [
        types[option.gpu_type] if option.gpus else max(types, key=lambda t: each.moved[t][0, 1])
        for option, each in zip(chosen, prospects, strict=True)
    ], method == "fallback"


def _options(
    prospects: Prospects, types: Sequence[str], node_gpus: Mapping[str, int], scale: float
) -> list[Option]:
    options = [Option(round(prospects.idle * scale), 0, 0)]
    for index, name in enumerate(types):
        values = prospects.moved[name].max(axis=0).tolist()
        node = node_gpus[name]
        within = [gpus for gpus in range(1, node) if gpus <= 4 or gpus % 2 == 0]
        for gpus in (*within, *range(node, len(values), node)):
            if gpus < len(values) and values[gpus] > -np.inf:
                options.append(Option(round(values[gpus] * scale), index, gpus))
    return options
