"""Where a sweep's runs are done: by default, in processes on this machine."""

import os
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Protocol

from emulator.analysis.results import run
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError
from emulator.support.processes import ProcessPool, WorkerDied

Task = tuple[Data, Path]
"""Resolved params, and the run folder to make."""


class Workers(Protocol):
    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, str]]:
        """As each task ends: its index, and why it failed or an empty string."""

    def close(self) -> None:
        """Stop whatever is still running."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    def __init__(
        self, size: int | None = None, folder: Path = Path(), scratch: Path | None = None
    ) -> None:
        """Runs work in `folder`. `scratch` is removed if this process is killed."""
        self._folder = folder.absolute()
        self._processes = ProcessPool(size or usable_cores(), scratch)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, str]]:
        indexes = {
            self._processes.submit(_run, tables, out.absolute(), self._folder): index
            for index, (tables, out) in enumerate(tasks)
        }
        for future in as_completed(indexes):
            try:
                error = future.result()
            except WorkerDied as death:
                error = f"the run's {death}"
            yield indexes[future], error

    def close(self) -> None:
        self._processes.close()


def _run(tables: Data, out: Path, folder: Path) -> str:
    """In a worker. Returns why the run failed, or an empty string."""
    os.chdir(folder)
    os.dup2(2, 1)  # What a policy prints must stay out of the sweep's table.
    try:
        run(tables, out=out)
    except (InputError, RunError) as error:
        first, *others = str(error).removeprefix("params: ").splitlines()
        return " ".join([first, *others[-1:]])  # of a traceback, only the exception
    except (Exception, SystemExit) as error:
        return traceback.format_exception_only(error)[-1].strip()
    return ""
