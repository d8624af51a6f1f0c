"""The folder of a training: what it holds, and who may write there."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from emulator.outputs.folder import PARAMS, check_unused
from emulator.support.errors import InputError, RunError

MODEL, CHECKPOINT, RESULT = "model.npz", "checkpoint.npz", "training.json"
CURVE_TABLE, CURVE_PICTURE = "curve.csv", "curve.png"
CANDIDATE = ".candidate.npz"


def stage_model(stage: str) -> str:
    return f"model-{stage}.npz"


def holds_checkpoint(folder: Path, stages: Iterable[str]) -> bool:
    """Refuses a folder in which a training would overwrite anything but its own unfinished work."""
    if os.path.lexists(folder / RESULT):
        raise InputError(f"{folder}: the folder already holds a finished training; choose another")
    if os.path.lexists(folder / CHECKPOINT):
        return True
    for name in (MODEL, CURVE_TABLE, CURVE_PICTURE, PARAMS, *map(stage_model, stages)):
        if os.path.lexists(folder / name):
            raise InputError(f"{folder}: the output folder already holds {name}; choose another")
    check_unused(folder)
    return False


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Create the folder, and keep any other training out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"{folder}: cannot use the output folder: {error.strerror}") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another training is running in this folder") from None
        try:
            yield
        except OSError as error:
            raise RunError(f"{error.filename or folder}: {error.strerror or error}") from None
        finally:
            (folder / CANDIDATE).unlink(missing_ok=True)
    finally:
        os.close(handle)
