"""Finding a run that is going on, and the addresses at which it listens."""

import time
from pathlib import Path

from emulator.outputs.lock import is_locked
from emulator.support.errors import InputError
from emulator.support.starting import some_run_is_starting

ENDPOINT, COMMAND_ENDPOINT = "endpoint", "command-endpoint"
_GRACE_SECONDS = 1.0
"""A run that was started just before its client may not have said so yet."""


def read_address(folder: Path, name: str) -> str | None:
    try:
        return (folder / name).read_text().strip()
    except OSError:
        return None


def await_start(folder: Path, timeout: float = 30.0) -> None:
    """Wait for a run that is starting from this working directory, if `folder` may be its own.

    Until such a run has checked its inputs, `logs/latest` is still the one before it.
    """
    deadline = time.monotonic() + timeout
    while some_run_is_starting() and time.monotonic() < deadline:
        if folder.name != "latest" and is_locked(folder):
            return
        time.sleep(0.01)


def await_run(folder: Path, timeout: float) -> None:
    """Raises `InputError` unless a run is going on in the folder, or is about to."""
    grace_ends = time.monotonic() + min(_GRACE_SECONDS, timeout)
    await_start(folder, timeout)
    while not is_locked(folder) and time.monotonic() < grace_ends:
        time.sleep(0.01)
        if some_run_is_starting():
            await_start(folder, timeout)
    if is_locked(folder):
        return
    if (folder / "summary.json").exists():
        raise InputError(f"{folder}: the run has ended")
    if (folder / "run.json").exists():
        raise InputError(f"{folder}: the run has died; `emulator resume` takes it up again")
    raise InputError(f"{folder}: no run is going on in this folder")
