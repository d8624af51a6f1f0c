"""Where a sweep's runs are done: by default, in processes on this machine."""

import json
import os
import pickle
import sys
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from emulator.analysis.results import run
from emulator.analysis.sweep.inputs import digest
from emulator.analysis.sweep.opened import watching_files
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError
from emulator.support.processes import ProcessPool, WorkerDied

_MOST_WORKERS = 4096
OPENED = "opened.json"
"""In a run's folder until the sweep adopts it: the hash of each further file that it read."""


class Task(NamedTuple):
    tables: Data
    """Resolved params."""
    out: Path
    """The run folder to make."""
    files: Sequence[Path] = ()
    """Its known inputs."""
    policy: bytes | None = None
    """A policy that was given as an object, as this program has pickled it."""


class Workers(Protocol):
    @property
    def size(self) -> int:
        """How many there are now."""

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
        self.size = size or usable_cores()
        self._processes = ProcessPool(self.size, scratch)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, str]]:
        indexes = {
            self._processes.submit(
                _run, task._replace(out=task.out.absolute()), self._folder
            ): index
            for index, task in enumerate(tasks)
        }
        for future in as_completed(indexes):
            try:
                error = future.result()
            except WorkerDied as death:
                error = f"the run's {death}"
            yield indexes[future], error

    def close(self) -> None:
        self._processes.close()


def chosen_workers(count: int | None, dask: str | None) -> Workers:
    if dask is None:
        if count is not None and not 1 <= count <= _MOST_WORKERS:
            raise InputError(f"--workers: should be from 1 to {_MOST_WORKERS}, not {count}")
        return Pool(count)
    if count is not None:
        raise InputError("--workers: with --dask, the cluster's own workers do the runs")
    from emulator.analysis.sweep.remote import DaskWorkers

    return DaskWorkers(dask)


def _unpickled(policy: bytes | None, folder: Path) -> Any:
    if policy is None:
        return None
    if str(folder) not in sys.path:  # On Dask, the modules that it imports have been copied there.
        sys.path.append(str(folder))
    return pickle.loads(policy)


def _run(task: Task, folder: Path) -> str:
    """In a worker. Returns why the run failed, or an empty string."""
    os.chdir(folder)
    os.dup2(2, 1)  # What a policy prints must stay out of the sweep's table.
    try:
        with watching_files() as files:
            run(task.tables, out=task.out, policy=_unpickled(task.policy, folder))
        further = {
            str(file): digest(file)
            for file in files
            if file not in task.files and not file.is_relative_to(task.out)
        }
        (task.out / OPENED).write_text(json.dumps(further))
    except (InputError, RunError) as error:
        first, *others = str(error).removeprefix("params: ").splitlines()
        # Of a traceback, only the exception, which follows the last of the indented frames.
        frames = [n for n, line in enumerate(others) if line.startswith('  File "')]
        rest = [line for line in others[frames[-1] if frames else -1 :] if line[:1].strip()]
        return " ".join([first, *rest[:1]])
    except (Exception, SystemExit) as error:
        return traceback.format_exception_only(error)[-1].strip()
    return ""
