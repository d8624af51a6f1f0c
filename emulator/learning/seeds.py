"""The seeds of training, validation and test runs. The three ranges never meet."""

from emulator.config.schema import Params
from emulator.config.trace_sets import trace_for
from emulator.support.streams import derive_seed

_VALIDATION, _TEST = 1_000_000, 2_000_000
_BLOCK = 1 << 24
TRAINING = range(_BLOCK, _BLOCK * (_BLOCK + 1))


def training_seed(seed: int, episode: int) -> int:
    """Each `seed` has a block of episodes of its own."""
    return TRAINING[derive_seed(seed, "training") % _BLOCK * _BLOCK + episode % _BLOCK]


def validation_seeds(count: int) -> range:
    """The same for every training, so that two can be compared; likewise the test's."""
    return range(_VALIDATION, _VALIDATION + count)


def held_out_seeds(count: int) -> range:
    return range(_TEST, _TEST + count)


def reseeded(params: Params, seed: int) -> Params:
    workload = params.workload
    if workload.traces:
        workload = workload.model_copy(update={"trace": trace_for(workload.traces, seed)})
    return params.model_copy(update={"seed": seed, "workload": workload})
