"""A training's whole state as arrays and JSON, never a pickle."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from emulator.learning.learner import Learner
from emulator.outputs.files import write_atomically
from emulator.support.archive import Array, archive_bytes, read_archive
from emulator.support.data import Data
from emulator.support.errors import InputError

CHECKPOINT_FORMAT = 1
_MOST_BYTES = 8 << 30


def learner_state(learner: Learner) -> Data:
    """A copy of all that the learner's next rounds depend on."""
    saved = {}
    for name in learner.saved:
        part = getattr(learner, name)
        if isinstance(part, np.random.Generator):
            part = part.bit_generator.state
        saved[name] = part.state_dict() if hasattr(part, "state_dict") else part
    return _copied({"saved": saved, "torch": torch.get_rng_state()})


def restore_learner(learner: Learner, state: Data) -> None:
    state = _copied(state)
    torch.set_rng_state(state["torch"])
    for name in learner.saved:
        part, value = getattr(learner, name), state["saved"][name]
        if isinstance(part, np.random.Generator):
            part.bit_generator.state = value
        elif hasattr(part, "load_state_dict"):
            part.load_state_dict(value)
        else:
            setattr(learner, name, value)


def write_checkpoint(path: Path, made_for: Data, state: Data) -> None:
    arrays: dict[str, Array] = {}
    header = {"made_for": made_for, "state": _encode(state, arrays)}
    write_atomically(path, archive_bytes("checkpoint", CHECKPOINT_FORMAT, header, arrays))


def read_checkpoint(path: Path) -> Data:
    header, arrays = read_archive(path, "checkpoint", CHECKPOINT_FORMAT, _MOST_BYTES)
    try:
        return dict(_decode(header["state"], arrays))
    except (LookupError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path}: the checkpoint is damaged: its state is incomplete") from None


def _copied(state: Data) -> Data:
    arrays: dict[str, Array] = {}
    return dict(_decode(_encode(state, arrays), arrays))


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON in which an object is always one tag and its content."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray | torch.Tensor):
        name = str(len(arrays))
        arrays[name] = value if isinstance(value, np.ndarray) else value.detach().numpy()
        return {"array" if isinstance(value, np.ndarray) else "tensor": name}
    if isinstance(value, Mapping):
        return {"map": [[_encode(k, arrays), _encode(item, arrays)] for k, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case {"array": name}:
            return arrays[name].copy()
        case {"tensor": name}:
            return torch.from_numpy(arrays[name].copy())
        case {"map": pairs}:
            return {_decode(key, arrays): _decode(item, arrays) for key, item in pairs}
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"float": text}:
            return float(text)
        case list():
            return [_decode(item, arrays) for item in value]
    return value
