"""Letting the commands that follow `emulator run ... &` know that a run is on its way.

The sign is a shared lock on the working directory. It needs no file, so a run whose inputs are bad
has still written nothing, and it dies with its process. This module is imported before all others.
"""

import fcntl
import os
from contextlib import suppress

_held: list[int] = []


def announce_start() -> None:
    with suppress(OSError):
        _held.append(os.open(".", os.O_RDONLY))
        for _ in range(100):  # `some_run_is_starting` holds it for an instant
            with suppress(BlockingIOError):
                fcntl.flock(_held[-1], fcntl.LOCK_SH | fcntl.LOCK_NB)
                return


def announce_started() -> None:
    while _held:
        os.close(_held.pop())


def some_run_is_starting() -> bool:
    try:
        folder = os.open(".", os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        finally:
            os.close(folder)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
