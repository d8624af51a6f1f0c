"""Running episodes side by side."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from emulator.support.errors import RunError

Result = TypeVar("Result")

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Workers:
    """Processes that start on first use. With a count of one, the work is done in this one."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: ProcessPoolExecutor | None = None

    def map(self, function: Callable[[Any], Result], tasks: Iterable[Any]) -> list[Result]:
        """Results in the order of the tasks. A result must depend on its task alone.

        A worker imports the module of `function`, so keep torch out of that one.
        """
        if self._count == 1:
            return list(map(function, tasks))
        if self._pool is None:
            for name in _THREAD_LIMITS:
                os.environ.setdefault(name, "1")
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._count, context, _follow_parent)
        try:
            # Workers start here, and inherit the mask: Ctrl-C is for the trainer to handle.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                results = self._pool.map(function, tasks)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            return list(results)
        except BrokenProcessPool:
            raise RunError("a worker process died; the last checkpoint is kept") from None

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


def _follow_parent() -> None:
    """A worker must not outlive a trainer that was killed."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        multiprocessing.connection.wait([parent.sentinel])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
