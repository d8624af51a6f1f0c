"""The lock that keeps two processes out of one run folder. It dies with its process."""

import fcntl
import time
from pathlib import Path

from emulator.support.errors import InputError

_LOCK = ".lock"
_ATTEMPTS = 10


class FolderLock:
    def __init__(self, folder: Path) -> None:
        try:
            self._file = (folder / _LOCK).open("ab")
        except OSError as error:
            raise InputError(f"{folder}: cannot use the run folder: {error.strerror}") from None
        for _ in range(_ATTEMPTS):
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.02)  # `is_locked` holds it for an instant
            else:
                return
        self._file.close()
        raise InputError(f"{folder}: another process is writing this run")

    def release(self) -> None:
        self._file.close()


def is_locked(folder: Path) -> bool:
    """Whether some process is writing the run now."""
    try:
        with (folder / _LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
