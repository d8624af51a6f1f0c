"""Where a sweep's runs are done: by default, in processes on this machine."""

import os
import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Protocol

from emulator.analysis.sweep.runner import Runner
from emulator.support.data import Data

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
    def __init__(self, size: int | None = None) -> None:
        self._runners = [Runner() for _ in range(size or usable_cores())]
        self._idle: queue.LifoQueue[Runner] = queue.LifoQueue()
        for runner in self._runners:
            self._idle.put(runner)
        self._threads = ThreadPoolExecutor(len(self._runners))

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, str]]:
        futures = {self._threads.submit(self._run, task): n for n, task in enumerate(tasks)}
        for future in as_completed(futures):
            yield futures[future], future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for runner in self._runners:
            runner.close()
        self._threads.shutdown()

    def _run(self, task: Task) -> str:
        runner = self._idle.get()
        try:
            return runner.run(*task)
        finally:
            self._idle.put(runner)
