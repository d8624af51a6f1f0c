"""Running episodes side by side."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from emulator.support.errors import RunError
from emulator.support.processes import ProcessPool, WorkerDied

Result = TypeVar("Result")


class Workers:
    """Processes that start on first use. With a count of one, the work is done in this one."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: ProcessPool | None = None

    def map(self, function: Callable[[Any], Result], tasks: Iterable[Any]) -> list[Result]:
        """Results in the order of the tasks. A result must depend on its task alone.

        A worker imports the module of `function`, so keep torch out of that one.
        """
        if self._count == 1:
            return list(map(function, tasks))
        self._pool = self._pool or ProcessPool(self._count)
        futures = [self._pool.submit(function, task) for task in tasks]
        try:
            return [future.result() for future in futures]
        except WorkerDied as death:
            raise RunError(f"a worker {death}; the last checkpoint is kept") from None

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None
