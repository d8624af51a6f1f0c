"""Keeping track of the user's files that a run reads.

A sweep hashes them, so as to run again what an edit has outdated, and sends them to Dask workers.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_collections: list[list[Path]] = []


def declare_input(path: str | os.PathLike[str]) -> None:
    """Say that the run's results depend on this file.

    `read_text`, `TextFile` and `Model.load` do so themselves. Call it for a file that is opened in
    another way, or whose content comes from a cache.
    """
    for files in _collections:
        files.append(Path(os.path.abspath(path)))


@contextmanager
def collecting_inputs() -> Iterator[list[Path]]:
    """Gives a list that grows by each file that is declared meanwhile, in any thread."""
    _collections.append([])
    try:
        yield _collections[-1]
    finally:
        _collections.pop()
