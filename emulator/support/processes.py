"""The pool of processes that sweeps and learning share."""

import os
import re
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

from emulator.support.errors import RunError

Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_SAFE_PATH = "PYTHONSAFEPATH"
"""Set while a process starts, lest a user's `queue.py` in the working folder shadow Python's."""


class WorkerDied(RunError):
    """The process ended in the middle of a task."""


class ProcessPool:
    """Processes that start on first use, and end when this one does.

    A dead worker fails every task of its loky executor, so each has an executor to itself, fed by
    one thread.
    """

    def __init__(self, size: int, scratch: Path | None = None) -> None:
        """The workers remove `scratch` if this process is killed."""
        self._scratch = scratch
        self._threads = ThreadPoolExecutor(size)
        self._executors: dict[int, ProcessPoolExecutor] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._threads.submit(self._call, function, *arguments)

    def close(self) -> None:
        """Stop whatever is still running."""
        with self._lock:
            self._closed = True
            for executor in self._executors.values():
                executor.shutdown(kill_workers=True)
        self._threads.shutdown(cancel_futures=True)

    def _call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        thread = threading.get_ident()
        try:
            with self._lock:
                if self._closed:
                    raise CancelledError
                if thread not in self._executors:
                    self._executors[thread] = self._new_executor()
                future: Future[Result] = self._executors[thread].submit(function, *arguments)
            return future.result()
        except BrokenProcessPool as error:
            with self._lock:
                self._executors.pop(thread).shutdown()
            # loky gives the status only in its message, as in {SIGKILL(-9)}.
            status = re.search(r"\((-?\d+)\)}", str(error))
            cause = f"died with status {status[1]}" if status else f"failed: {error}"
            raise WorkerDied(f"process {cause}") from error

    def _new_executor(self) -> ProcessPoolExecutor:
        # A killed worker cannot flush what it has printed, so it must not buffer.
        environment = _ONE_THREAD | dict(os.environ) | {"PYTHONUNBUFFERED": "1", _SAFE_PATH: "1"}
        # The trackers of loky's semaphores start here, and take their environment from ours.
        with _safe_path():
            resource_tracker.ensure_running()
            executor = ProcessPoolExecutor(
                1, initializer=_prepare, initargs=(os.getpid(), self._scratch), env=environment
            )
        # Ctrl-C is for the parent, and the worker inherits this thread's mask. Starting a tracker
        # clears the mask, so this comes last.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        return executor


@contextmanager
def _safe_path() -> Iterator[None]:
    before = os.environ.get(_SAFE_PATH, "")
    os.environ[_SAFE_PATH] = "1"
    try:
        yield
    finally:
        os.environ[_SAFE_PATH] = before


def _prepare(parent: int, scratch: Path | None) -> None:
    def follow_parent() -> None:
        """loky's workers would outlive a parent that was killed."""
        while os.getppid() == parent:
            time.sleep(0.2)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    del os.environ[_SAFE_PATH]
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
