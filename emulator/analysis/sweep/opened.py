"""In a sweep's worker: noticing the files that a user's code reads without declaring them."""

import os
import site
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from emulator.support.input_files import collecting_inputs, declare_input

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share")
_written: set[str] = set()
"""What a run writes, such as its outputs or a policy's log, is no input even if it is read."""


@contextmanager
def watching_files() -> Iterator[list[Path]]:
    """Gives a list that, at the end, has the user's files that were read meanwhile."""
    _install_hook()
    with collecting_inputs() as files:
        try:
            yield files
        finally:
            files[:] = users_files(file for file in files if str(file) not in _written)


def users_files(files: Iterable[Path]) -> list[Path]:
    """Those that exist and belong neither to Python, nor to a library, nor to the system."""
    package = Path(__file__).parents[2]
    libraries = [*site.getsitepackages(), site.getusersitepackages(), os.path.dirname(os.__file__)]
    others = [str(package), *libraries, *_SYSTEM]
    return [
        file
        for file in dict.fromkeys(files)
        if not any(map(file.is_relative_to, others)) and os.path.isfile(file)
        if not any(part == "__pycache__" or part.endswith(".egg-info") for part in file.parts)
    ]


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so only a worker's process gets it."""

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(path := arguments[0], int):
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                _written.add(os.path.abspath(os.fsdecode(path)))
            else:
                declare_input(os.fsdecode(path))

    sys.addaudithook(on_event)
